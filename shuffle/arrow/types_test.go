package arrow_test

import (
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/shuffle"
	arrowshuffle "github.com/sortshuffle/sortshuffle/shuffle/arrow"
)

func dictionaryOf(index, value arrow.DataType) arrow.DataType {
	return &arrow.DictionaryType{IndexType: index, ValueType: value}
}

func TestSlicesOfEveryTypeComeBackInTheirPartitionsAndOrder(t *testing.T) {
	whole := everyType(t)
	spelled := spell(whole)
	for seed, c := range []struct {
		config                shuffle.Config
		partitions, batchRows int
	}{
		{shuffle.Config{}, 1, 0},
		{shuffle.Config{}, 400, 1},
		{shuffle.Config{MemoryLimit: 1 << 20}, 3, 77},
		{shuffle.Config{SpillRecords: 500, NoFastMerge: true, EncryptionKey: make([]byte, 16)}, 5, 300},
	} {
		rng := rand.New(rand.NewPCG(uint64(seed), 1))
		h := register(t, newManager(t, c.config), arrowshuffle.Dependency{Schema: whole.Schema(), Partitions: c.partitions, BatchRows: c.batchRows})
		w, err := h.NewWriter(t.Context(), 0)
		require.NoError(t, err)
		want := make([][]string, c.partitions)
		for range 40 {
			from := rng.Int64N(whole.NumRows())
			slice := whole.NewSlice(from, from+rng.Int64N(whole.NumRows()-from+1))
			partitions := make([]int32, slice.NumRows())
			for i := range partitions {
				partitions[i] = rng.Int32N(int32(c.partitions))
				want[partitions[i]] = append(want[partitions[i]], spelled[int(from)+i])
			}
			require.NoError(t, w.WritePartitioned(slice, partitions))
			slice.Release()
		}
		status, err := w.Commit()
		require.NoError(t, err)
		for p, got := range readEach(t, h, status) {
			require.True(t, slices.Equal(want[p], got), "seed %d, partition %d", seed, p)
		}
	}
}

func TestParquetFileOfAnotherImplementationGoesThrough(t *testing.T) {
	file, err := os.Open("testdata/types.parquet")
	require.NoError(t, err)
	defer file.Close()
	table, err := pqarrow.ReadTable(t.Context(), file, nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	require.NoError(t, err)
	h := register(t, newManager(t, shuffle.Config{}), arrowshuffle.Dependency{Schema: table.Schema(), Partitions: 4, Keys: []string{"string", "int8"}})
	var want []string
	var statuses []shuffle.MapStatus
	for batches := array.NewTableReader(table, 33); batches.Next(); {
		want = append(want, spell(batches.RecordBatch())...)
		statuses = append(statuses, writeMap(t, h, len(statuses), batches.RecordBatch()))
	}
	require.Len(t, want, 120)
	assert.ElementsMatch(t, want, slices.Concat(readEach(t, h, statuses...)...))
}

func TestEveryTypeIsAKeyThatKeepsEqualValuesTogether(t *testing.T) {
	whole, m := everyType(t), newManager(t, shuffle.Config{})
	for _, column := range whole.Columns() {
		batch := batchOf(column)
		slice := batch.NewSlice(37, 120)
		h := register(t, m, arrowshuffle.Dependency{Schema: batch.Schema(), Partitions: 7, Keys: []string{"v"}})
		partitions, homes := readEach(t, h, writeMap(t, h, 0, batch), writeMap(t, h, 1, slice)), map[string]int{}
		for p, rows := range partitions {
			for _, row := range rows {
				if home, seen := homes[row]; seen {
					require.Equal(t, home, p, "%s of %s", row, column.DataType())
				}
				homes[row] = p
			}
		}
		assert.ElementsMatch(t, spell(batch, slice), slices.Concat(partitions...), column.DataType())
		slice.Release()
		batch.Release()
	}
}

func TestPartitionDoesNotDependOnHowAColumnIsEncoded(t *testing.T) {
	const values = `["b", null, "a", "more than twelve bytes", "b", "", "c", "d"]`
	text, m := arrow.BinaryTypes.String, newManager(t, shuffle.Config{})
	plain := fromJSON(t, text, values)
	entries := fromJSON(t, text, `["unused", "d", "c", "", null, "b", "more than twelve bytes", "a", "b"]`).Column(0)
	indices := fromJSON(t, arrow.PrimitiveTypes.Uint8, `[5, 4, 7, 6, 8, 3, 2, 1]`).Column(0)
	reference := register(t, m, arrowshuffle.Dependency{Schema: plain.Schema(), Partitions: 64, Keys: []string{"v"}})
	want := writeMap(t, reference, 0, plain)
	for _, batch := range []arrow.RecordBatch{
		fromJSON(t, arrow.BinaryTypes.LargeString, values), fromJSON(t, arrow.BinaryTypes.StringView, values),
		fromJSON(t, dictionaryOf(arrow.PrimitiveTypes.Int32, text), values),
		batchOf(array.NewDictionaryArray(dictionaryOf(indices.DataType(), text), indices, entries)),
	} {
		h := register(t, m, arrowshuffle.Dependency{Schema: batch.Schema(), Partitions: 64, Keys: []string{"v"}})
		assert.Equal(t, readEach(t, reference, want), readEach(t, h, writeMap(t, h, 0, batch)), batch.Schema())
		assert.Equal(t, want, writeMap(t, reference, 0, batch), "a retry may have the other encoding")
	}
}

func TestWhatANullRowHoldsChangesNeitherItsPartitionNorTheDigest(t *testing.T) {
	for dataType, values := range map[arrow.DataType][2]string{
		arrow.PrimitiveTypes.Int64:                                              {`[1, 2]`, `[1, 3]`},
		arrow.BinaryTypes.String:                                                {`["a", "b"]`, `["a", "longer than any text that is interned"]`},
		arrow.ListOf(arrow.PrimitiveTypes.Int8):                                 {`[[1], [2]]`, `[[1], [3, 4]]`},
		arrow.StructOf(arrow.Field{Name: "x", Type: arrow.PrimitiveTypes.Int8}): {`[{"x": 1}, {"x": 2}]`, `[{"x": 1}, {"x": 3}]`},
	} {
		h := register(t, newManager(t, shuffle.Config{}), arrowshuffle.Dependency{
			Schema: fromJSON(t, dataType, "[]").Schema(), Partitions: 64, Keys: []string{"v"},
		})
		var digests [2]uint64
		for i := range values {
			data := fromJSON(t, dataType, values[i]).Column(0).Data()
			buffers := append([]*memory.Buffer{memory.NewBufferBytes([]byte{1})}, data.Buffers()[1:]...)
			digests[i] = writeMap(t, h, i, batchOf(array.MakeFromData(array.NewData(dataType, 2, buffers, data.Children(), 1, 0)))).Digest
		}
		assert.Equal(t, digests[0], digests[1], dataType)
	}
}

func TestEqualFloatsShareAPartitionAndKeepTheirBits(t *testing.T) {
	bits := []uint64{0, 1 << 63, math.Float64bits(math.NaN()), math.MaxUint64, math.Float64bits(math.Inf(1))}
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(bits))}
	batch := batchOf(array.MakeFromData(array.NewData(arrow.PrimitiveTypes.Float64, len(bits), buffers, nil, 0, 0)))
	h := register(t, newManager(t, shuffle.Config{}), arrowshuffle.Dependency{Schema: batch.Schema(), Partitions: 1000, Keys: []string{"v"}})
	statuses := []shuffle.MapStatus{writeMap(t, h, 0, batch)}
	var got [][]uint64
	for p := range statuses[0].Sizes.All() {
		require.NoError(t, h.Read(t.Context(), statuses, p, p+1, func(batch arrow.RecordBatch) error {
			got = append(got, slices.Clone(arrow.GetValues[uint64](batch.Column(0).Data(), 1)))
			return nil
		}))
	}
	assert.ElementsMatch(t, [][]uint64{bits[:2], bits[2:4], bits[4:]}, got)
}

func TestBatchEndsBeforeItsDictionaryOutgrowsTheIndices(t *testing.T) {
	var batches []arrow.RecordBatch
	for i := range 5 {
		var values []string
		for j := range 100 {
			values = append(values, strconv.Quote(strconv.Itoa(100*i+j)))
		}
		batches = append(batches, fromJSON(t, dictionaryOf(arrow.PrimitiveTypes.Int8, arrow.BinaryTypes.String), "["+strings.Join(values, ",")+"]"))
	}
	h := register(t, newManager(t, shuffle.Config{}), arrowshuffle.Dependency{Schema: batches[0].Schema(), Partitions: 1, RoundRobin: true})
	assert.Equal(t, [][]string{spell(batches...)}, readEach(t, h, writeMap(t, h, 0, batches...)))
}

func TestDictionaryThatStandsForFarMoreThanTheBudgetKeepsToIt(t *testing.T) {
	const rows, size = 400, 300_000
	entries := fromJSON(t, arrow.BinaryTypes.String, `["`+strings.Repeat("x", size)+`"]`).Column(0)
	indices := fromJSON(t, arrow.PrimitiveTypes.Int8, "[0"+strings.Repeat(",0", rows-1)+"]").Column(0)
	batch := batchOf(array.NewDictionaryArray(dictionaryOf(indices.DataType(), entries.DataType()), indices, entries))
	m := newManager(t, shuffle.Config{MemoryLimit: 8 << 20})
	h := register(t, m, arrowshuffle.Dependency{Schema: batchOf(entries).Schema(), Partitions: 1, RoundRobin: true})
	var lengths []int64
	require.NoError(t, h.Read(t.Context(), []shuffle.MapStatus{writeMap(t, h, 0, batch)}, 0, 1, func(batch arrow.RecordBatch) error {
		lengths = append(lengths, batch.NumRows())
		assert.Equal(t, entries.ValueStr(0), batch.Column(0).ValueStr(int(batch.NumRows())-1))
		return nil
	}))
	assert.Equal(t, []int64{shuffle.MaxBatchBytes/size + 1, rows - shuffle.MaxBatchBytes/size - 1}, lengths)
	assert.Less(t, m.Stats().MemoryPeak, int64(8<<20))
}

func TestOtherTypesAreRefusedByName(t *testing.T) {
	m, number := newManager(t, shuffle.Config{}), arrow.PrimitiveTypes.Int32
	union := arrow.SparseUnionOf([]arrow.Field{{Name: "a", Type: number}}, []arrow.UnionTypeCode{0})
	for name, dataType := range map[string]arrow.DataType{
		"sparse_union":        arrow.ListOf(union),
		"list_view":           arrow.ListViewOf(number),
		"run_end_encoded":     arrow.RunEndEncodedOf(number, number),
		"order would be lost": &arrow.DictionaryType{IndexType: number, ValueType: number, Ordered: true},
	} {
		_, err := arrowshuffle.Register(m, arrowshuffle.Dependency{Schema: arrow.NewSchema([]arrow.Field{{Name: "odd", Type: dataType}}, nil), Partitions: 1})
		assert.ErrorContains(t, err, `field "odd"`)
		assert.ErrorContains(t, err, name)
	}
}
