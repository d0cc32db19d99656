package shuffle_test

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/merge"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// noisy returns records for partitions 0 and 1 in turn, whose values do not compress.
func noisy(n, size int) []pair {
	rng, records := rand.NewChaCha8([32]byte{}), make([]pair, n)
	for i := range records {
		value := make([]byte, size)
		_, _ = rng.Read(value)
		records[i] = pair{Key: strconv.Itoa(i % 2), Value: string(value)}
	}
	return records
}

func sortedByKey(records []pair) []pair {
	return slices.SortedStableFunc(slices.Values(records), func(a, b pair) int { return strings.Compare(a.Key, b.Key) })
}

func TestEveryMergeStrategyRunsWhenItShouldAndGivesTheSameRecords(t *testing.T) {
	kernelCopy := merge.BufferedCopy
	if runtime.GOOS == "linux" {
		kernelCopy = merge.KernelCopy
	}
	small, large := noisy(10, 10), noisy(10, 100<<10)
	for name, c := range map[string]struct {
		config  shuffle.Config
		records []pair
		want    merge.Strategy
		spills  int
	}{
		"no records":            {shuffle.Config{}, nil, merge.Empty, 0},
		"nothing spilled":       {shuffle.Config{}, large, merge.Direct, 0},
		"one spill holds all":   {shuffle.Config{SpillRecords: 10}, large, merge.Rename, 1},
		"one spill, and a rest": {shuffle.Config{SpillRecords: 9}, small, merge.BufferedCopy, 1},
		"large segments":        {shuffle.Config{SpillRecords: 4}, large, kernelCopy, 2},
		"small segments":        {shuffle.Config{SpillRecords: 4}, small, merge.BufferedCopy, 2},
		"kernel copy off":       {shuffle.Config{SpillRecords: 4, NoKernelCopy: true}, large, merge.BufferedCopy, 2},
		"fast merge off":        {shuffle.Config{SpillRecords: 4, NoFastMerge: true}, large, merge.Recompress, 2},
		"several passes":        {shuffle.Config{SpillRecords: 1, MemoryLimit: 1 << 20}, noisy(100, 10), merge.BufferedCopy, 100},
	} {
		t.Run(name, func(t *testing.T) {
			forEachWriter(t, c.config, byNumber(2), func(t *testing.T, h *shuffle.Handle[string, string]) {
				w := openWriter(t, h, 0, c.records)
				status, err := w.Commit()
				require.NoError(t, err)
				assert.Equal(t, c.want, w.Metrics().Merge)
				assert.Equal(t, c.spills, w.Metrics().Spills)
				assertSameSequence(t, sortedByKey(c.records), readAll(t, h, status))
			})
		})
	}
}

func TestLastRecordsGoFromMemoryToTheOutputBehindTheSpilledOnes(t *testing.T) {
	var records []pair
	for _, partition := range []int{1, 2, 4, 7, 2, 0, 2, 3} { // each side has partitions that the other lacks
		records = append(records, pair{Key: strconv.Itoa(partition), Value: strconv.Itoa(len(records))})
	}
	records = append(records, pair{Key: "5", Value: noisy(1, 1<<20)[0].Value})
	c := shuffle.Config{SpillRecords: 5, DiskQuota: 3 << 19} // too little to write the last one twice
	forEachWriter(t, c, byNumber(8), func(t *testing.T, h *shuffle.Handle[string, string]) {
		assertSameSequence(t, sortedByKey(records), readAll(t, h, writeMap(t, h, 0, records)))
	})
}

func TestCombiningWriterCombinesAgainWhileMerging(t *testing.T) {
	d := pairs(2)
	d.Combine = concat
	h := register(t, newManager(t, shuffle.Config{SpillRecords: 3}), d)
	w := openWriter(t, h, 0, numbered("", 8, 2))
	status, err := w.Commit()
	require.NoError(t, err)
	assert.Equal(t, merge.ByKey, w.Metrics().Merge)
	assert.EqualValues(t, 8, w.Metrics().Records)
	assert.EqualValues(t, 2, status.Records)
	assert.Equal(t, []pair{{Key: "key-000000", Value: "0;2;4;6;"}, {Key: "key-000001", Value: "1;3;5;7;"}}, readAll(t, h, status))
}

func TestMetricsCountSpillsApartFromOutput(t *testing.T) {
	const size = 1000
	forEachWriter(t, shuffle.Config{SpillRecords: 40}, byNumber(2), func(t *testing.T, h *shuffle.Handle[string, string]) {
		w := openWriter(t, h, 0, noisy(100, size))
		before := w.Metrics()
		status, err := w.Commit()
		require.NoError(t, err)
		m := w.Metrics()
		assert.EqualValues(t, 100, m.Records)
		assert.Equal(t, [2]int{2, 2}, [2]int{m.Spills, m.ForcedSpills})
		assert.InEpsilon(t, 80*size, m.SpilledDiskBytes, 0.05, "the last batch is output")
		assert.GreaterOrEqual(t, m.SpilledMemoryBytes, int64(80*size))
		assert.GreaterOrEqual(t, m.PeakMemory, int64(40*size))
		assert.InEpsilon(t, 100*size, m.BytesWritten, 0.05)
		assert.Equal(t, status.Bytes, m.BytesWritten)
		assert.Zero(t, before.BytesWritten)
		assert.GreaterOrEqual(t, m.WriteTime, before.WriteTime)
		assert.Positive(t, m.WriteTime)
	})
}

func TestMetricsTellSpillsForMemoryFromForcedOnes(t *testing.T) {
	records := noisy(4000, 1000)
	forEachWriter(t, shuffle.Config{MemoryLimit: 1 << 20, SpillRecords: 1 << 20}, byNumber(2), func(t *testing.T, h *shuffle.Handle[string, string]) {
		m := openWriter(t, h, 0, records).Metrics()
		assert.GreaterOrEqual(t, m.Spills, 3)
		assert.LessOrEqual(t, m.Spills, 16)
		assert.Zero(t, m.ForcedSpills)
	})
}

func TestReduceSideSpillsWhenItCombines(t *testing.T) {
	for name, c := range map[string]shuffle.Config{"forced": {SpillRecords: 1000}, "for memory": {MemoryLimit: 1 << 20}} {
		t.Run(name, func(t *testing.T) {
			d := pairs(3)
			d.Combine = concat
			h := register(t, newManager(t, c), d)
			first, second := numbered(strings.Repeat("a", 200), 4000, 4000), numbered("b", 4000, 4000)
			statuses := writeMaps(t, h, first, second)
			r, err := h.Open(t.Context(), statuses, 0, 3)
			require.NoError(t, err)
			got, err := pullAll(r)
			require.NoError(t, err)
			for i := range first {
				first[i].Value += second[i].Value
			}
			assertSameSequence(t, first, got)

			m := r.Metrics()
			assert.EqualValues(t, 4000, m.Records)
			assert.Equal(t, statuses[0].Bytes+statuses[1].Bytes, m.BytesRead)
			assert.Positive(t, m.Spills)
			assert.Positive(t, m.SpilledDiskBytes)
			assert.Positive(t, m.SpilledMemoryBytes)
			assert.Equal(t, c.SpillRecords > 0, m.ForcedSpills > 0)
		})
	}
}
