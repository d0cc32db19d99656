package shuffle_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// Blocks and pages may allocate now and then, so these tests allow that once in a hundred records.
const (
	steadyRecords     = 20_000
	steadyAllocations = steadyRecords / 100
)

func assertSteadyWrites[V any](t *testing.T, kind shuffle.WriterKind, d shuffle.Dependency[string, V], value V) {
	t.Helper()
	h, records := register(t, newManager(t, shuffle.Config{}), d), numbered("", steadyRecords, steadyRecords/4)
	require.Equal(t, kind, h.Kind())
	w := openWriter(t, h, 0, nil)
	allocations := testing.AllocsPerRun(3, func() {
		for _, r := range records {
			if err := w.Write(r.Key, value); err != nil {
				t.Fatal(err)
			}
		}
	})
	assert.Less(t, int(allocations), steadyAllocations, "%s values on the %s writer", d.Value.Name(), kind)
}

func assertSteadyOnEachWriter[V any](t *testing.T, serializer codec.Serializer[V], value V) {
	t.Helper()
	for kind, partitions := range map[shuffle.WriterKind]int{shuffle.Bypass: 8, shuffle.Serialized: 1000, shuffle.Base: 1<<24 + 1} {
		assertSteadyWrites(t, kind, shuffle.Dependency[string, V]{Key: codec.String, Value: serializer, Partitioner: partitioner.Hash[string](partitions)}, value)
	}
}

func TestWritingAllocatesNothingForARecord(t *testing.T) {
	needsManyRecords(t)
	assertSteadyOnEachWriter(t, codec.Int64, 1<<40)
	assertSteadyOnEachWriter(t, codec.Float64, 0.5)
	assertSteadyOnEachWriter(t, codec.String, "some text")
	assertSteadyOnEachWriter(t, codec.Bytes, []byte("some bytes"))
	assertSteadyOnEachWriter(t, codec.Time, time.Unix(1e9, 0).UTC())
	assertSteadyOnEachWriter(t, codec.Struct[compositeKey](), compositeKey{"name", 3})
}

func TestCombiningNumbersAllocatesNothingForARecord(t *testing.T) {
	assertSteadyWrites(t, shuffle.Base, shuffle.Dependency[string, int64]{
		Key: codec.String, Value: codec.Int64, Partitioner: partitioner.Hash[string](8), Combine: func(a, b int64) int64 { return a + b },
	}, 1)
}

func TestRawReadsAllocateNothingForARecord(t *testing.T) {
	for _, sorted := range []bool{false, true} {
		d := pairs(8)
		d.Sorted = sorted
		h := register(t, newManager(t, shuffle.Config{}), d)
		statuses := writeMaps(t, h, numbered("v", steadyRecords, steadyRecords))
		allocations := testing.AllocsPerRun(3, func() {
			require.NoError(t, h.ReadRaw(t.Context(), statuses, 0, 8, func(_, _ []byte) error { return nil }))
		})
		assert.Less(t, int(allocations), steadyAllocations, "sorted: %t", sorted)
	}
}
