package main

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// writeAs returns the folder of a job whose index claims that a serializer of that name wrote a record's key and value.
func writeAs(t *testing.T, name, encoded string) string {
	t.Helper()
	d := shuffle.Dependency[string, string]{Key: codec.String, Value: codec.String, Partitioner: partitioner.Hash[string](1)}
	record := shuffle.Record[string, string]{Key: encoded, Value: encoded}
	j := write(t, shuffle.Config{}, d, []shuffle.Record[string, string]{record, record})
	path := j.path(0, index.IndexSuffix)
	info, err := j.Store().ReadInfo(path)
	require.NoError(t, err)
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	tail := len(content) - 16
	info.Key, info.Value = name, name
	content, err = index.AppendInfo(content[:tail-int(binary.BigEndian.Uint32(content[tail:]))], info)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return j.dirs[0]
}

func TestAMalformedNameGivesBytesAndANote(t *testing.T) {
	for _, name := range []string{
		"struct(", "struct()", "struct({A int)", "struct({A int}))", "struct({A \x1b[2J})", "struct([-1]int)",
		"struct([99999999999999999999]int)", "struct(#0)", "struct({A #1})", "struct({A #9223372036854775807})", "struct(binary(((",
		"struct(" + strings.Repeat("*", 100_000) + "int)",
	} {
		result := shufflectl(t, "cat", writeAs(t, name, "a"))
		require.NoError(t, result.Err)
		assert.Equal(t, strings.Repeat(`[{"base64":"YQ=="},{"base64":"YQ=="}]`+"\n", 2), result.Stdout)
		assert.Contains(t, result.Stderr, "is shown as bytes: the name ")
		assert.NotContains(t, result.Stderr, "\x1b")
		assert.Less(t, len(result.Stderr), 1000)
	}
}

func TestAnAbsurdTypeIsAnErrorOfCatAndNoneOfInspect(t *testing.T) {
	doubling := "{}"
	for level := 50; level > 0; level-- {
		doubling = fmt.Sprintf("{A %s; B #%d}", doubling, level)
	}
	for name, encoded := range map[string]string{
		"[2000000000]uint8": "a",
		"[2000000000]{}":    "",
		"[]{}":              "\xff\x7f\xff\xff\xff\xff\xff\xff\xff",
		"map[{}]{}":         "\xff\xff\xff\xff\xff\xff\xff\xff\xff",
		"{A #0}":            "",
		"*#0":               strings.Repeat("\x02", 1<<20),
		"map[#0]{}":         strings.Repeat("\x02", 100) + "\x00",
		"{F func}":          "",
		doubling:            "",
	} {
		dir := writeAs(t, "struct("+name+")", encoded)
		assert.ErrorIs(t, shufflectl(t, "cat", dir).Err, errMisfit, name)
		assert.NotEmpty(t, succeed(t, "cat", "-schema", "bytes,bytes", dir))
		assert.Contains(t, inspectJSON(t, dir).FrequentKeys[0].Key, "base64")
	}
}

func TestStoredFieldNamesAreEscaped(t *testing.T) {
	dir := writeAs(t, "struct({\x1b[2J\u009b\" bool})", "\x01")
	assert.Contains(t, succeed(t, "cat", dir), `{"\u001b[2J\u009b\"":true}`)
	assert.NotRegexp(t, "[\x1b\u009b]", succeed(t, "inspect", dir)+succeed(t, "inspect", "-json", dir))
}

func TestADamagedNameOrRecordGivesAnErrorOrValidJSON(t *testing.T) {
	type sample struct {
		Root     tree
		From, To point
		IDs      map[uuid]*float32
		Rank     [2]string `shuffle:"desc"`
	}
	serializer := codec.Struct[sample]()
	sound, err := serializer.Append(nil, sample{Root: tree{"a", []tree{{}}}, IDs: map[uuid]*float32{{}: new(float32(1))}})
	require.NoError(t, err)
	const alphabet = "{}[]*#; 012\x00\x01\x02\x80\xff"
	random, fitting := rand.New(rand.NewPCG(1, 2)), 0
	for range 5000 {
		name, encoded := []byte(serializer.Name()), append([]byte(nil), sound...)
		victim := [][]byte{name, encoded}[random.IntN(2)]
		victim[random.IntN(len(victim))] = alphabet[random.IntN(len(alphabet))]
		parsed, err := parseType(string(name))
		if err != nil {
			continue
		}
		if text, err := parsed.appendJSON(nil, encoded); err == nil {
			fitting++
			require.True(t, json.Valid(text), "%q as %s: %s", encoded, name, text)
		}
	}
	assert.Greater(t, fitting, 100)
}
