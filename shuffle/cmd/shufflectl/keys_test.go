package main

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/cli/clitest"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

func times(n int, key string) []pair { return slices.Repeat([]pair{{Key: key}}, n) }

func TestInspectCountsTheFrequentKeysOfAllOutputs(t *testing.T) {
	dir := write(t, shuffle.Config{}, byLength(), slices.Concat(times(4, "apple"), times(3, "lemon")), slices.Concat(times(2, "apple"), times(1, "melon"))).dirs[0]
	assert.Equal(t, []frequentKey{{5, `"apple"`, 6, 0.6, false}, {5, `"lemon"`, 3, 0.3, false}}, inspectJSON(t, dir).FrequentKeys)
	assert.Regexp(t, `partition 5 +6 +60\.0%  "apple"\n`, succeed(t, "inspect", dir))
}

func TestInspectFindsAKeyWhoseRecordsCompressToLittle(t *testing.T) {
	records, random := times(20_000, "apple"), rand.New(rand.NewPCG(1, 2))
	for i := range 4000 {
		records = append(records, pair{Key: strings.Repeat("x", 1+i%4), Value: random.Int64()})
	}
	got := inspectJSON(t, write(t, shuffle.Config{}, byLength(), records).dirs[0])
	require.NotContains(t, largest(got.PartitionBytes), 5)
	assert.Contains(t, got.FrequentKeys, frequentKey{5, `"apple"`, 20_000, 1, false})
}

func TestInspectEstimatesFromASampleOfALargePartition(t *testing.T) {
	d := shuffle.Dependency[string, []byte]{Key: codec.String, Value: codec.Bytes, Partitioner: partitioner.Hash[string](1), Compression: codec.None}
	value := make([]byte, 1000)
	tasks := make([][]shuffle.Record[string, []byte], 41)
	for i := range 2 * keySample / len(value) {
		task, key := max(i%80-39, 0), fmt.Sprint(i) // the first has half of the records, and the others little
		if task == 0 {
			key = "hot"
		}
		tasks[task] = append(tasks[task], shuffle.Record[string, []byte]{Key: key, Value: value})
	}
	dir := write(t, shuffle.Config{}, d, tasks...).dirs[0]
	keys := inspectJSON(t, dir).FrequentKeys
	require.Len(t, keys, 1)
	assert.InEpsilon(t, len(tasks[0]), keys[0].Records, 0.1)
	assert.InDelta(t, 0.5, keys[0].Share, 0.05)
	assert.Regexp(t, `~\d+ .*"hot"\n  ~ marks an estimate`, succeed(t, "inspect", dir))
}

func TestKeyCounterBoundsItsMemoryAndTheTrueCounts(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	zipf := rand.NewZipf(random, 1.1, 1, 1<<30)
	counter, model := newKeyCounter(), map[string]float64{}
	for i := range 100_000 {
		key := binary.AppendUvarint(nil, zipf.Uint64()+uint64(i/50_000)<<40) // the second half has other keys
		counter.add(key, 1)
		model[string(key)]++
		require.LessOrEqual(t, len(counter.counts), maxCounted)
	}
	for key, count := range model {
		if held := counter.counts[key]; held != nil {
			require.True(t, held.count <= count && count <= held.most())
		} else {
			require.LessOrEqual(t, count, counter.floor)
		}
	}
	top := counter.top(2)
	assert.ElementsMatch(t, []string{"\x00", string(binary.AppendUvarint(nil, 1<<40))}, []string{top[0].key, top[1].key})

	long := make([]byte, maxCountedBytes/8)
	for i := range 20 {
		long[0] = byte(i)
		counter.add(long, 1)
		require.LessOrEqual(t, counter.keyBytes, maxCountedBytes+len(long))
	}
}

func TestInspectSharesTheStoredBytesAmongTheColumns(t *testing.T) {
	type event struct {
		Constant string
		Detail   struct{ Noise, Dice int64 }
	}
	random, events := rand.New(rand.NewPCG(1, 2)), make([]event, 20_000)
	for i := range events {
		events[i].Constant = "eighteen letters.."
		events[i].Detail.Noise, events[i].Detail.Dice = int64(random.Uint64()), random.Int64N(256)
	}
	got := inspectJSON(t, writeValues(t, codec.Struct[event](), events...))
	require.Len(t, got.Columns, 3)
	for i, want := range []struct {
		name        string
		stored, raw float64 // for each record
	}{{"value.Constant", 0, 20}, {"value.Detail.Noise", 8, 9}, {"value.Detail.Dice", 1, 1.5}} {
		assert.Equal(t, want.name, got.Columns[i].Name)
		assert.InDelta(t, want.stored, float64(got.Columns[i].Bytes)/float64(len(events)), 0.2, want.name)
		assert.InDelta(t, want.raw, float64(got.Columns[i].RawBytes)/float64(len(events)), 0.2, want.name)
	}
}

func TestInspectShowsKeysOfEncryptedOutputOnlyWithItsKey(t *testing.T) {
	const key = "0123456789abcdef"
	dir := write(t, shuffle.Config{EncryptionKey: []byte(key)}, byLength(), times(2, "apple")).dirs[0]
	assert.Contains(t, succeed(t, "inspect", dir), "Keys and columns are not shown: they are encrypted")
	assert.Contains(t, succeed(t, "inspect", "-key-file", clitest.File(t, "key", key), dir), `"apple"`)
}

func TestInspectOfDamagedDataFailsAndStillSumsUpTheIndexes(t *testing.T) {
	j, _ := writeFruit(t, shuffle.Config{}, 1)
	flip(t, j.path(0, index.DataSuffix), 0)
	result := shufflectl(t, "inspect", j.dirs[0])
	assert.ErrorContains(t, result.Err, "found faults")
	assert.Contains(t, result.Stderr, "checksum does not match")
	assert.Contains(t, result.Stdout, "records      2\n")
}
