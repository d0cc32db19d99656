package arrow_test

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/shuffle"
	arrowshuffle "github.com/sortshuffle/sortshuffle/shuffle/arrow"
)

// numbers returns a batch of n values, of which value spells each.
func numbers(t *testing.T, n int, value func(i int) string) arrow.RecordBatch {
	values := make([]string, n)
	for i := range values {
		values[i] = value(i)
	}
	return fromJSON(t, arrow.PrimitiveTypes.Int64, "["+strings.Join(values, ",")+"]")
}

func TestRecordReaderGivesBatchesOfTheChosenSizeThatOutliveIt(t *testing.T) {
	batch := numbers(t, 2500, strconv.Itoa)
	h := register(t, newManager(t, shuffle.Config{MemoryLimit: 1 << 20}), arrowshuffle.Dependency{
		Schema: batch.Schema(), Partitions: 1, RoundRobin: true, BatchRows: 2000,
	})
	var r array.RecordReader
	r, err := h.Open(t.Context(), []shuffle.MapStatus{writeMap(t, h, 1, batch), writeMap(t, h, 0, batch)}, 0, 1)
	require.NoError(t, err)
	var kept []arrow.RecordBatch
	var lengths []int64
	for r.Retain(); r.Next(); {
		r.RecordBatch().Retain()
		defer r.RecordBatch().Release()
		kept, lengths = append(kept, r.RecordBatch()), append(lengths, r.RecordBatch().NumRows())
	}
	r.Release()
	require.NoError(t, r.Err())
	r.Release()
	assert.False(t, r.Next())
	assert.Equal(t, []int64{2000, 2000, 1000}, lengths)
	assert.Equal(t, spell(batch, batch), spell(kept...))
}

func TestDefaultAllocatorGivesLargeBatchesThatShareNoMemory(t *testing.T) {
	batch := fromJSON(t, arrow.BinaryTypes.String, `["first"`+strings.Repeat(`, "some", "texts", null`, 7000)+`]`)
	h, err := arrowshuffle.Register(newManager(t, shuffle.Config{}), arrowshuffle.Dependency{Schema: batch.Schema(), Partitions: 1, RoundRobin: true})
	require.NoError(t, err)
	var kept []arrow.RecordBatch
	require.NoError(t, h.Read(t.Context(), []shuffle.MapStatus{writeMap(t, h, 0, batch)}, 0, 1, func(batch arrow.RecordBatch) error {
		batch.Retain()
		kept = append(kept, batch)
		return array.ValidateRecordFull(batch)
	}))
	require.Len(t, kept, 3)
	assert.Equal(t, spell(batch), spell(kept...))
}

func TestReaderReportsDamageAndAnEarlyRelease(t *testing.T) {
	m, batch := newManager(t, shuffle.Config{}), numbers(t, 5000, strconv.Itoa)
	h := register(t, m, arrowshuffle.Dependency{Schema: batch.Schema(), Partitions: 1, RoundRobin: true, BatchRows: 100})
	statuses := []shuffle.MapStatus{writeMap(t, h, 0, batch)}
	r, err := h.Open(t.Context(), statuses, 0, 1)
	require.NoError(t, err)
	require.True(t, r.Next())
	r.Release()
	assert.False(t, r.Next())
	assert.ErrorIs(t, r.Err(), shuffle.ErrClosed)

	path := m.Store().Path(statuses[0].Ref().ID, "data")
	stored, err := os.ReadFile(path)
	require.NoError(t, err)
	stored[len(stored)-1]++
	require.NoError(t, os.WriteFile(path, stored, 0o600))
	assert.ErrorIs(t, h.Read(t.Context(), statuses, 0, 1, func(arrow.RecordBatch) error { return nil }), shuffle.ErrCorrupt)
}

func TestWriterFailsForGoodOnABatchThatDoesNotFit(t *testing.T) {
	m, batch := newManager(t, shuffle.Config{}), numbers(t, 2, strconv.Itoa)
	renamed := array.NewRecordBatch(arrow.NewSchema([]arrow.Field{{Name: "w", Type: arrow.PrimitiveTypes.Int64}}, nil), batch.Columns(), 2)
	entries := numbers(t, 1, strconv.Itoa).Column(0)
	outside := batchOf(array.NewDictionaryArray(dictionaryOf(entries.DataType(), entries.DataType()), batch.Column(0), entries))
	manual := register(t, m, arrowshuffle.Dependency{Schema: batch.Schema(), Partitions: 2})
	hashed := register(t, m, arrowshuffle.Dependency{Schema: batch.Schema(), Partitions: 2, Keys: []string{"v"}})
	for want, c := range map[string]struct {
		handle     *arrowshuffle.Handle
		batch      arrow.RecordBatch
		partitions []int32
	}{
		"the batch is nil":            {hashed, nil, nil},
		`{"w" int64}`:                 {hashed, renamed, nil},
		`{"v" float64}`:               {hashed, fromJSON(t, arrow.PrimitiveTypes.Float64, "[1]"), nil},
		"index 1 is outside":          {hashed, outside, nil},
		"call Write":                  {hashed, batch, []int32{0, 1}},
		"call WritePartitioned":       {manual, batch, nil},
		"3 partitions are given":      {manual, batch, []int32{0, 1, 0}},
		"partition 2 is out of range": {manual, batch, []int32{0, 2}},
	} {
		w, err := c.handle.NewWriter(t.Context(), 0)
		require.NoError(t, err)
		if c.partitions == nil {
			assert.ErrorContains(t, w.Write(c.batch), want)
		} else {
			assert.ErrorContains(t, w.WritePartitioned(c.batch, c.partitions), want)
		}
		_, err = w.Commit()
		assert.ErrorContains(t, err, want)
	}
}

func TestRegisterRefusesWhatCannotBePartitioned(t *testing.T) {
	m, schema := newManager(t, shuffle.Config{}), numbers(t, 0, nil).Schema()
	for want, d := range map[string]arrowshuffle.Dependency{
		"Schema is not set":     {Partitions: 1},
		"Partitions is 0":       {Schema: schema},
		`has 0 named "V"`:       {Schema: schema, Partitions: 1, Keys: []string{"V"}},
		"Keys must not be set":  {Schema: schema, Partitions: 1, Keys: []string{"v"}, RoundRobin: true},
		"BatchRows is negative": {Schema: schema, Partitions: 1, BatchRows: -1},
		"there are no columns":  {Schema: arrow.NewSchema(nil, nil), Partitions: 1},
	} {
		_, err := arrowshuffle.Register(m, d)
		assert.ErrorContains(t, err, want)
	}
}

// The hot key is null, which in SQL matches nothing. So a part that repeated the left side would repeat rows of the result.
func TestPlannedLeftJoinSplitsAHotKeyAndGivesSQLsAnswer(t *testing.T) {
	m := newManager(t, shuffle.Config{})
	left := numbers(t, 2000, func(i int) string {
		if i%10 > 0 {
			return "null"
		}
		return strconv.Itoa(i)
	})
	right := fromJSON(t, dictionaryOf(arrow.PrimitiveTypes.Int8, arrow.PrimitiveTypes.Int64), "[10, 10, null, 20, 21]")
	leftHandle := register(t, m, arrowshuffle.Dependency{Schema: left.Schema(), Partitions: 16, Keys: []string{"v"}})
	rightHandle := register(t, m, arrowshuffle.Dependency{Schema: right.Schema(), Partitions: 16, Keys: []string{"v"}})
	var leftStatuses []shuffle.MapStatus
	for id := range 8 {
		leftStatuses = append(leftStatuses, writeMap(t, leftHandle, id, left))
	}
	rightStatuses := []shuffle.MapStatus{writeMap(t, rightHandle, 0, right)}
	leftJoin := func(left, right []string) (rows []string) {
		for _, key := range left {
			before := len(rows)
			for _, other := range right {
				if key == other && key != array.NullValueStr {
					rows = append(rows, key+" matches")
				}
			}
			if len(rows) == before {
				rows = append(rows, key)
			}
		}
		return rows
	}

	pairs, err := shuffle.PlanJoin(t.Context(), leftHandle.Side(leftStatuses), rightHandle.Side(rightStatuses), shuffle.LeftOuter, 20_000)
	require.NoError(t, err)
	var got []string
	for _, pair := range pairs {
		rows := readPart(t, leftHandle, pair.Left, leftStatuses...)
		assert.Less(t, len(rows), 2500)
		got = append(got, leftJoin(rows, readPart(t, rightHandle, pair.Right, rightStatuses...))...)
	}
	want := leftJoin(slices.Repeat(spell(left), 8), spell(right))
	assert.Equal(t, slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got)))

	other := register(t, m, arrowshuffle.Dependency{Schema: fromJSON(t, arrow.FixedWidthTypes.Date64, "[]").Schema(), Partitions: 16, Keys: []string{"v"}})
	_, err = shuffle.PlanJoin(t.Context(), leftHandle.Side(leftStatuses), other.Side(nil), shuffle.Inner, 1)
	assert.ErrorContains(t, err, "date64")
}
