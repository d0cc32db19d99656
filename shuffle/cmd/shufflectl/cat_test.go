package main

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/cli/clitest"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

func TestCatPrintsRecordsByOutputAndPartition(t *testing.T) {
	j, lines := writeFruit(t, shuffle.Config{}, 2)
	assert.Equal(t, lines, succeed(t, "cat", j.dirs[0]))
	assert.Equal(t, lines, succeed(t, "cat", "-schema", "String, long", j.dirs[0]))
	assert.Equal(t, "[\"fig\",0]\n[\"fig\",-1]\n", succeed(t, "cat", "-partition", "3", j.dirs[0]))
	assert.Empty(t, succeed(t, "cat", "-partition", "0", j.dirs[0]))
	assert.Contains(t, succeed(t, "cat", "-schema", "bytes,long", j.dirs[0]), `[{"base64":"Zmln"},0]`)
}

// writeValues returns the folder of a job that has some values, without keys.
func writeValues[V any](t *testing.T, serializer codec.Serializer[V], values ...V) string {
	t.Helper()
	records := make([]shuffle.Record[struct{}, V], len(values))
	for i, v := range values {
		records[i].Value = v
	}
	d := shuffle.Dependency[struct{}, V]{Key: codec.Empty, Value: serializer, Partitioner: partitioner.Hash[struct{}](1)}
	return write(t, shuffle.Config{}, d, records).dirs[0]
}

// shown returns how cat prints some values, with spaces between them.
func shown[V any](t *testing.T, serializer codec.Serializer[V], values ...V) string {
	t.Helper()
	var fields []string
	for line := range strings.Lines(succeed(t, "cat", writeValues(t, serializer, values...))) {
		assert.True(t, json.Valid([]byte(line)), line)
		fields = append(fields, strings.TrimSuffix(strings.TrimPrefix(line, "[null,"), "]\n"))
	}
	return strings.Join(fields, " ")
}

func TestCatLosesNothingAndEscapesControls(t *testing.T) {
	for _, c := range [][2]string{
		{"-9223372036854775808 9007199254740993", shown(t, codec.Int64, math.MinInt64, 1<<53+1)},
		{"18446744073709551615", shown(t, codec.Uint64, math.MaxUint64)},
		{"-300", shown(t, codec.Integer[int16](), -300)},
		{`"NaN" "Infinity" "-Infinity" -0 5e-324`, shown(t, codec.Float64, math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1), 5e-324)},
		{"0.1", shown(t, codec.Float32, 0.1)},
		{"true", shown(t, codec.Bool, true)},
		{`"2024-02-29T01:02:03.000000004+01:00"`, shown(t, codec.Time, time.Date(2024, 2, 29, 1, 2, 3, 4, time.FixedZone("", 3600)))},
		{`"" "é<\"\\\n" {"base64":"Yf8="}`, shown(t, codec.String, "", "é<\"\\\n", "a\xff")},
		{`"\u001b\u007f\u009b\u202e\udb40\udc01"`, shown(t, codec.String, "\x1b\x7f\u009b\u202e\U000e0001")},
		{`{"base64":""} {"base64":"AP8="}`, shown(t, codec.Bytes, nil, []byte{0, 255})},
		{`"1900-01-01T00:00:00Z"`, shown(t, codec.Time, time.Date(1900, 1, 1, 0, 9, 21, 0, time.FixedZone("", 561)))},
		{`{"base64":"AQ=="}`, shown(t, codec.Funcs("mine", codec.Bool.Append, codec.Bool.Decode), true)},
	} {
		assert.Equal(t, c[0], c[1])
	}
}

func TestEveryCompressionIsReadUnderItsKey(t *testing.T) {
	const key = "0123456789abcdef"
	right, wrong := clitest.File(t, "key", key), clitest.File(t, "key", strings.ToUpper(key))
	for _, compression := range compressions {
		d := byLength()
		d.Compression = compression
		dir := write(t, shuffle.Config{EncryptionKey: []byte(key)}, d, make([]pair, 1000)).dirs[0]
		assert.Equal(t, strings.Repeat("[\"\",0]\n", 1000), succeed(t, "cat", "-key-file", right, dir))
		assert.Contains(t, succeed(t, "verify", "-key-file", right, dir), "ok: 1 output")
		assert.Contains(t, succeed(t, "inspect", dir), "records      1000")
		assert.ErrorIs(t, shufflectl(t, "cat", dir).Err, shuffle.ErrKey)
		assert.ErrorIs(t, shufflectl(t, "verify", "-key-file", wrong, dir).Err, shuffle.ErrKey)
	}
}
