package shuffle_test

import (
	"context"
	"io"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

func TestLargeRecordIsForgottenOnceItHasPassed(t *testing.T) {
	needsManyRecords(t)
	const limit = 8 << 20
	records := append([]pair{{Key: "large", Value: strings.Repeat("x", limit)}}, noise(1, 60_000, 60_000, 100)...)
	forEachWriterRecipe(t, func(t *testing.T, recipe writerRecipe) {
		c, d := recipe.apply(shuffle.Config{MemoryLimit: limit}, 1)
		d.Sorted = true
		m := newManager(t, c)
		h := register(t, m, d)
		status := writeMap(t, h, 0, records)
		written := m.Stats().Spills
		assert.Less(t, written, int64(8), "spills of the writer")
		readAll(t, h, status)
		assert.Less(t, m.Stats().Spills-written, int64(8), "spills of the reader")
	})
}

// requireLiveWithin writes n records, and requires the live heap to stay near the budget throughout.
func requireLiveWithin[K, V any](t *testing.T, limit int64, h writable[K, V], n int, record func(i int) (K, V)) *shuffle.Writer[K, V] {
	before, w := liveHeap(), openWriter(t, h, 0, nil)
	for i := range n {
		require.NoError(t, w.Write(record(i)))
		if i%(n/8) == n/8-1 {
			require.Less(t, liveHeap()-before, limit*5/4, "after %d records", i)
		}
	}
	return w
}

func TestAccumulatorThatIsPartOfItsValueWeighsAsMuchAsThatValue(t *testing.T) {
	const limit = 4 << 20
	h, err := shuffle.RegisterAggregate(newManager(t, shuffle.Config{MemoryLimit: limit}), pairs(4), shuffle.Aggregator[string, string]{
		Serializer: codec.String, MapSide: true,
		Create: func(v string) string { return v[:7] },
		Add:    func(a, _ string) string { return a },
		Merge:  func(a, _ string) string { return a },
	})
	require.NoError(t, err)
	value := strings.Repeat("v", 8000)
	requireLiveWithin(t, limit, h, 3000, func(i int) (string, string) { return strconv.Itoa(i), value })
}

func TestWhatValuesShareIsNotTheirWeight(t *testing.T) {
	type counted struct {
		n     int64
		table *[]string
	}
	table := slices.Repeat([]string{strings.Repeat("t", 100)}, 100_000)
	h := register(t, newManager(t, shuffle.Config{MemoryLimit: 4 << 20}), shuffle.Dependency[int, counted]{
		Key: codec.Int, Partitioner: partitioner.Hash[int](4),
		Value: codec.Funcs("counted",
			func(dst []byte, v counted) ([]byte, error) { return codec.Int64.Append(dst, v.n) },
			func(src []byte) (counted, error) {
				n, err := codec.Int64.Decode(src)
				return counted{n, &table}, err
			}),
		Combine: func(a, b counted) counted { return counted{a.n + b.n, a.table} },
	})
	w := openWriter(t, h, 0, nil)
	for i := range 20_000 {
		require.NoError(t, w.Write(i%2000, counted{1, &table}))
	}
	assert.Zero(t, w.Metrics().Spills)
}

func TestKeysThatAMergeDecodesCountAgainstTheBudget(t *testing.T) {
	needsManyRecords(t)
	const limit, records = 16 << 20, 160
	d := pairs(1)
	d.Compare = strings.Compare
	before, padding := liveHeap(), strings.Repeat("k", 1<<20)
	h := register(t, newManager(t, shuffle.Config{MemoryLimit: limit}), d)
	w := openWriter(t, h, 0, nil)
	for i := range records {
		require.NoError(t, w.Write(strconv.Itoa(i*7919%records)+padding, ""))
	}
	status, err := w.Commit()
	require.NoError(t, err)
	read := 0
	require.NoError(t, h.Read(t.Context(), []shuffle.MapStatus{status}, 0, 1, func(string, string) error {
		if read++; read == records/2 {
			assert.Less(t, liveHeap()-before, int64(limit*5/4))
		}
		return nil
	}))
	assert.Equal(t, records, read)
}

func TestKeysThatAreDecodedForAComparisonCountAgainstTheBudget(t *testing.T) {
	needsManyRecords(t)
	const limit, records = 4 << 20, 12_000
	var comparisons, most int64
	before := liveHeap()
	h := register(t, newManager(t, shuffle.Config{MemoryLimit: limit}), shuffle.Dependency[[]int, struct{}]{
		Key: codec.Struct[[]int](), Value: codec.Empty, Partitioner: partitioner.Hash[[]int](1),
		Compare: func(a, b []int) int {
			if comparisons++; comparisons%20_000 == 0 {
				most = max(most, liveHeap()-before)
			}
			return slices.Compare(a, b)
		},
	})
	w, key := openWriter(t, h, 0, nil), make([]int, 100) // 100 bytes encoded, and 800 decoded
	for i := range records {
		key[0] = i * 7919 % records
		require.NoError(t, w.Write(key, struct{}{}))
	}
	status, err := w.Commit()
	require.NoError(t, err)
	require.NoError(t, h.ReadRaw(t.Context(), []shuffle.MapStatus{status}, 0, 1, func(_, _ []byte) error { return nil }))
	assert.Positive(t, most)
	assert.Less(t, most, int64(limit*5/4))
}

func TestCompressorsCountAgainstTheBudgetWhateverTheCores(t *testing.T) {
	needsManyRecords(t)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(16))
	const limit = 32 << 20
	d, records := pairs(1), noise(1, 300, 300, 1000)
	d.Maps, d.Compression = 16, codec.ZstdLevel(7) // of which each compressor takes 5 MiB
	before := liveHeap()
	h := register(t, newManager(t, shuffle.Config{MemoryLimit: limit}), d)
	_, err := h.RunMaps(t.Context(), shuffle.Tasks[string, string]{
		Parallelism: d.Maps,
		Map: func(_ context.Context, _ int, w *shuffle.Writer[string, string]) error {
			return writeRecords(w, records)
		},
	})
	require.NoError(t, err)
	assert.Less(t, liveHeap()-before, int64(limit))
}

func TestSpillsForceNoCollection(t *testing.T) {
	needsManyRecords(t)
	forced := func() uint32 {
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return stats.NumForcedGC
	}
	before, records := forced(), noise(1, 4000, 4000, 1000)
	forEachWriterRecipe(t, func(t *testing.T, recipe writerRecipe) {
		r := rigFor(t, recipe, shuffle.Config{}, 4)
		r.requireAnswer(writeMaps(t, r, records), records)
		r.close()
	})
	assert.Equal(t, before, forced())
}

func TestSortedReadThatSpillsKeepsAFullBufferOffTheDisk(t *testing.T) {
	needsManyRecords(t)
	const limit, size = 4 << 20, 1000
	d := pairs(2)
	d.Sorted = true
	h := register(t, newManager(t, shuffle.Config{MemoryLimit: limit}), d)
	for mapID, count := range []int{10_000, 11_000, 12_000} {
		statuses := []shuffle.MapStatus{writeMap(t, h, mapID, noise(1, count, count, size))}
		r, err := h.Open(t.Context(), statuses, 0, 1)
		require.NoError(t, err)
		for last := ""; err == nil; {
			var key string
			key, _, err = r.Next()
			require.True(t, err != nil || key > last)
			last = key
		}
		require.ErrorIs(t, err, io.EOF)
		m := r.Metrics()
		assert.Greater(t, m.Records*size-m.SpilledDiskBytes, int64(limit/3), "bytes that stayed in memory, of %d records", count)
	}
}
