package shuffle_test

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// asRows hides a serializer's fields, so that its values are stored as they are encoded.
func asRows[T any](s codec.Serializer[T]) codec.Serializer[T] {
	return codec.Funcs("rows", s.Append, s.Decode).DeclareCanonical()
}

func TestStructsComeBackThroughEachWriterAndKindOfRead(t *testing.T) {
	records := trips(6000)
	for _, c := range []shuffle.Config{{}, {BypassThreshold: -1, SpillRecords: 1700, EncryptionKey: rigKey}, {MemoryLimit: 1 << 20, NoFastMerge: true}} {
		m, d := newManager(t, c), tripsDependency(1)
		h := register(t, m, d)
		statuses := writeMaps(t, h, records)
		require.Equal(t, records, readAll(t, h, statuses...))

		reader, err := h.Open(t.Context(), statuses, 0, 1)
		require.NoError(t, err)
		for i, want := range records { // typed and raw calls, by turns
			if i%200 < 150 {
				key, value, err := reader.Next()
				require.NoError(t, err)
				require.Equal(t, want, shuffle.Record[tripKey, trip]{Key: key, Value: value})
				continue
			}
			_, value, err := reader.NextRaw()
			require.NoError(t, err)
			encoded, _ := d.Value.Append(nil, want.Value)
			require.Equal(t, encoded, value)
		}
		require.NoError(t, reader.Close())

		var grouped []shuffle.Record[tripKey, trip]
		require.NoError(t, h.ReadGroups(t.Context(), statuses, 0, 1, func(_ tripKey, group shuffle.Group[tripKey, trip]) error {
			for r, err := range group.Records() {
				require.NoError(t, err)
				grouped = append(grouped, r)
			}
			return nil
		}))
		require.Equal(t, slices.SortedStableFunc(slices.Values(records), func(a, b shuffle.Record[tripKey, trip]) int {
			return cmp.Or(strings.Compare(a.Key.City, b.Key.City), cmp.Compare(b.Key.Day, a.Key.Day))
		}), grouped)
	}
}

// storedBytes returns the size of an output of n values, and of the same with their fields hidden.
func storedBytes[V any](t *testing.T, n, partitions int, value func(i int) V) (plain, hidden int64) {
	records := make([]shuffle.Record[int, V], n)
	for i := range records {
		records[i] = shuffle.Record[int, V]{Key: i % 300, Value: value(i)}
	}
	m := newManager(t, shuffle.Config{})
	d := shuffle.Dependency[int, V]{Key: codec.Int, Value: codec.Struct[V](), Partitioner: partitioner.Hash[int](partitions)}
	plain = writeMap(t, register(t, m, d), 0, records).Bytes
	d.ID, d.Key, d.Value = 1, asRows(d.Key), asRows(d.Value)
	return plain, writeMap(t, register(t, m, d), 0, records).Bytes
}

func TestColumnsAreUsedOnlyWhereTheyAreSmaller(t *testing.T) {
	type reading struct {
		Sensor, Level int64
		State         string
	}
	rng := rand.New(rand.NewPCG(1, 2))
	drawn := func(int) reading {
		return reading{1e9 + rng.Int64N(1000), rng.Int64N(16), oneOf(rng, "running", "stopped")}
	}
	plain, hidden := storedBytes(t, 20_000, 1, drawn)
	assert.Less(t, plain, hidden*2/3)

	plain, hidden = storedBytes(t, 600, 200, drawn)
	assert.LessOrEqual(t, plain, hidden, "blocks of a few rows")

	var repeated [300][8]uint64 // too many for a dictionary, and few enough for a compressor to find
	for i := range repeated {
		for j := range repeated[i] {
			repeated[i][j] = rng.Uint64()
		}
	}
	plain, hidden = storedBytes(t, 20_000, 1, func(i int) [8]uint64 { return repeated[i%len(repeated)] })
	assert.Less(t, plain, hidden*11/10, "rows that repeat as a whole")
}

func TestRawRecordThatItsSerializerCannotReadIsKeptAndFailsOnlyItself(t *testing.T) {
	for name, odd := range map[string][]byte{"too wide": {0xfc, 1, 0, 0, 0, 0}, "not the shortest form": {0xf8, 1}, "cut short": {0xfa}} {
		h := register(t, newManager(t, shuffle.Config{}), shuffle.Dependency[int, int32]{Key: codec.Int, Value: codec.Int32, Partitioner: partitioner.Hash[int](1)})
		w := openWriter(t, h, 0, nil)
		for i := range 1000 {
			require.NoError(t, w.Write(i*1000, int32(i)))
			if i == 700 {
				require.NoError(t, w.WriteRaw(0, []byte{0x80}, odd))
			}
		}
		status, err := w.Commit()
		require.NoError(t, err)
		got, err := tryRead(t.Context(), h, []shuffle.MapStatus{status}, 0, 1)
		require.ErrorContains(t, err, "decoding a value", name)
		assert.Len(t, got, 701, name)

		var values [][]byte
		require.NoError(t, h.ReadRaw(t.Context(), []shuffle.MapStatus{status}, 0, 1, func(_, value []byte) error {
			values = append(values, bytes.Clone(value))
			return nil
		}))
		assert.Equal(t, odd, values[701], name)
	}
}

func TestByteSlicesThatRepeatDoNotShareMemory(t *testing.T) {
	h := register(t, newManager(t, shuffle.Config{}), shuffle.Dependency[int, []byte]{Key: codec.Int, Value: codec.Bytes, Partitioner: partitioner.Hash[int](1)})
	records := make([]shuffle.Record[int, []byte], 1000)
	for i := range records {
		records[i] = shuffle.Record[int, []byte]{Key: i, Value: [][]byte{[]byte("yes"), []byte("no"), nil}[i%3]}
	}
	for i, r := range readAll(t, h, writeMap(t, h, 0, records)) {
		require.Equal(t, records[i], r)
		clear(r.Value[:cap(r.Value)])
	}
}

func TestTypedReadOfStructsAllocatesForBatchesAndNotForStrings(t *testing.T) {
	type row struct{ Name, Kind string }
	records := make([]shuffle.Record[int, row], 20_000)
	for i := range records {
		records[i] = shuffle.Record[int, row]{Key: i, Value: row{fmt.Sprint("name ", i), fmt.Sprint("kind ", i%4)}}
	}
	for _, sorted := range []bool{false, true} {
		h := register(t, newManager(t, shuffle.Config{}), shuffle.Dependency[int, row]{
			Key: codec.Int, Value: codec.Struct[row](), Partitioner: partitioner.Hash[int](1), Sorted: sorted,
		})
		statuses := writeMaps(t, h, records)
		allocations := testing.AllocsPerRun(1, func() {
			require.NoError(t, h.Read(t.Context(), statuses, 0, 1, func(int, row) error { return nil }))
		})
		assert.Less(t, int(allocations), len(records)/10)
	}
}
