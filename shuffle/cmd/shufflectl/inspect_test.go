package main

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

func inspectJSON(t *testing.T, args ...string) summary {
	t.Helper()
	var report struct{ Shuffles []summary }
	require.NoError(t, json.Unmarshal([]byte(succeed(t, append([]string{"inspect", "-json"}, args...)...)), &report))
	require.Len(t, report.Shuffles, 1)
	return report.Shuffles[0]
}

func TestInspectAgreesWithTheMapStatuses(t *testing.T) {
	j := write(t, shuffle.Config{}, byLength(), slices.Repeat([]pair{{Key: "apple"}}, 1000), []pair{{Key: "fig"}}, nil)
	apples, fig := j.statuses[0], j.statuses[1]
	got := inspectJSON(t, j.dirs[0])
	assert.Equal(t, amounts{1001, apples.Bytes + fig.Bytes, apples.RawBytes + fig.RawBytes}, got.amounts)
	assert.Equal(t, []int64{0, 0, 0, fig.Bytes, 0, apples.Bytes}, got.PartitionBytes)
	assert.InEpsilon(t, float64(got.RawBytes)/float64(got.Bytes), got.Ratio, 1e-9)
	assert.Len(t, got.Outputs, 3)

	text := succeed(t, "inspect", j.dirs[0])
	assert.Contains(t, text, "  outputs      3\n  records      1001\n")
	assert.Regexp(t, `empty +4 █{40}\n`, text)
	assert.Regexp(t, `over median\n +5 .*\n +3 .* 1\.0x\n\n`, text)
}

func TestInspectTakesAShuffleWithNoRecords(t *testing.T) {
	dir := write(t, shuffle.Config{}, byLength(), nil).dirs[0]
	assert.Contains(t, succeed(t, "inspect", dir), "0 B stored")
	assert.Zero(t, inspectJSON(t, dir).Ratio)
}

func TestInspectEscapesStoredNames(t *testing.T) {
	d := byLength()
	d.Partitioner = partitioner.Func("\x1b[2J\u009b", 1, func(string) int { return 0 })
	dir := write(t, shuffle.Config{}, d, nil).dirs[0]
	assert.NotRegexp(t, "[\x1b\u009b]", succeed(t, "inspect", dir)+succeed(t, "inspect", "-json", dir))
	assert.Equal(t, d.Partitioner.Fingerprint(), inspectJSON(t, dir).Partitioner)
}

func TestHistogramBucketsGrowByAFactor(t *testing.T) {
	assert.Equal(t, []bucket{{0, 2}, {20, 2}, {40, 1}, {80, 0}, {160, 0}, {320, 0}, {640, 0}, {1280, 0}, {2560, 1}},
		histogram([]partitionSize{{0, 2560}, {1, 21}, {2, 20}, {3, 10}}, 6))
	assert.Equal(t, []bucket{{7, 2}}, histogram([]partitionSize{{0, 7}, {1, 7}}, 2))
}

func TestHistogramFitsANarrowTerminalAndShowsALonePartition(t *testing.T) {
	var screen strings.Builder
	printHistogram(&screen, []bucket{{10, 1_000_000}, {20, 1}}, 40)
	for line := range strings.Lines(screen.String()) {
		assert.LessOrEqual(t, utf8.RuneCountInString(line), 40)
	}
	assert.Contains(t, screen.String(), " 1 █\n")
}
