package shuffle_test

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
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

// A columnShape draws the values of one column.
type columnShape struct {
	kind   shuffle.ColumnKind
	nulls  float64 // the chance of each
	spread int     // which of the ways below gives its values
}

func (s columnShape) draw(rng *rand.Rand, rows int) (c shuffle.Column) {
	if s.kind == shuffle.BytesColumn {
		c.Offsets, c.Bytes = []int32{3}, []byte("...")
	}
	for range rows {
		c.Nulls = append(c.Nulls, rng.Float64() < s.nulls)
		n := [...]int64{7, rng.Int64N(5), rng.Int64N(300) - 150, int64(rng.Uint64()), math.MinInt64 * rng.Int64N(2)}[s.spread]
		if s.kind == shuffle.NumberColumn {
			c.Numbers = append(c.Numbers, n)
			continue
		}
		text := strings.Repeat("\x00"+strconv.FormatInt(n, 36), int(n&3))
		if s.spread == 4 && rng.IntN(1500) == 0 {
			text = strings.Repeat("large", rng.IntN(30_000))
		}
		c.Bytes = append(c.Bytes, text...)
		c.Offsets = append(c.Offsets, int32(len(c.Bytes)))
	}
	if !slices.Contains(c.Nulls, true) {
		c.Nulls = nil
	}
	return c
}

func spellRows(columns []shuffle.Column, rows int) []string {
	spelled := make([]string, rows)
	for row := range spelled {
		var text []byte
		for _, c := range columns {
			switch text = append(text, '|'); {
			case len(c.Nulls) > 0 && c.Nulls[row]:
				text = append(text, "null"...)
			case len(c.Offsets) > 0:
				text = append(text, c.Bytes[c.Offsets[row]:c.Offsets[row+1]]...)
			default:
				text = strconv.AppendInt(text, c.Numbers[row], 10)
			}
		}
		spelled[row] = string(text)
	}
	return spelled
}

func registerColumns(t *testing.T, m *shuffle.Manager, d shuffle.ColumnDependency) *shuffle.ColumnHandle {
	t.Helper()
	h, err := shuffle.RegisterColumns(m, d)
	require.NoError(t, err)
	return h
}

func openColumnWriter(t *testing.T, h *shuffle.ColumnHandle, mapID int) *shuffle.ColumnWriter {
	t.Helper()
	w, err := h.NewWriter(t.Context(), mapID)
	require.NoError(t, err)
	t.Cleanup(w.Abort)
	return w
}

// readColumns spells a part's rows, which must come in batches of the size asked for.
func readColumns(t *testing.T, h *shuffle.ColumnHandle, statuses []shuffle.MapStatus, part shuffle.Part, width, batchRows int) (rows []string) {
	t.Helper()
	r, err := h.OpenPart(t.Context(), statuses, part)
	require.NoError(t, err)
	defer r.Close()
	columns := make([]shuffle.Column, width)
	n, err := r.Read(columns, batchRows)
	for ; err == nil; n, err = r.Read(columns, batchRows) {
		require.Zero(t, len(rows)%batchRows, "only the last batch is short")
		rows = append(rows, spellRows(columns, n)...)
	}
	require.Equal(t, io.EOF, err)
	require.Equal(t, int64(len(rows)), r.Metrics().Records)
	return rows
}

func TestColumnsComeBackAsWrittenUnderAnyShapeAndSettings(t *testing.T) {
	for seed := range uint64(60 / stride()) {
		rng := rand.New(rand.NewPCG(seed, 16))
		pick := func(choices ...int) int { return choices[rng.IntN(len(choices))] }
		shapes := make([]columnShape, pick(1, 3, 3, 12, 12, 600))
		d := shuffle.ColumnDependency{Partitions: pick(1, 2, 9, 300, 100_000), Temporary: pick(0, 0, 1) == 1}
		d.Compression = []codec.Compression{codec.LZ4, codec.LZ4, codec.None, codec.Snappy}[rng.IntN(4)]
		for i := range shapes {
			shapes[i] = columnShape{shuffle.ColumnKind(rng.IntN(2)), []float64{0, 0, 0.0005, 0.3, 1}[rng.IntN(5)], rng.IntN(5)}
			d.Values.Kinds = append(d.Values.Kinds, shapes[i].kind)
		}
		c := shuffle.Config{MemoryLimit: int64(pick(1, 4, 64)) << 20, SpillRecords: int64(pick(0, 0, 1500)), NoFastMerge: pick(0, 0, 1) == 1}
		if pick(0, 0, 1) == 1 {
			c.EncryptionKey = make([]byte, 16)
		}
		m := newManager(t, c)
		h, roomy := registerColumns(t, m, d), registerColumns(t, newManager(t, shuffle.Config{EncryptionKey: c.EncryptionKey}), d)
		w, other, want := openColumnWriter(t, h, 0), openColumnWriter(t, roomy, 0), make([][]string, d.Partitions)
		for left := 150_000 / (len(shapes) + 4); left > 0; {
			rows := min(pick(0, 1, 40, 1000, 9000), left)
			columns, partitions := make([]shuffle.Column, len(shapes)), make([]int32, rows)
			for i := range columns {
				columns[i] = shapes[i].draw(rng, rows)
			}
			for i, row := range spellRows(columns, rows) {
				partitions[i] = rng.Int32N(1 + rng.Int32N(int32(d.Partitions)))
				want[partitions[i]] = append(want[partitions[i]], row)
			}
			require.NoError(t, w.WritePartitioned(columns, partitions))
			require.NoError(t, other.WritePartitioned(columns, partitions))
			left -= rows
		}
		status, err := w.Commit()
		require.NoError(t, err)
		otherStatus, err := other.Commit()
		require.NoError(t, err)
		assert.False(t, status.Differs(otherStatus), "seed %d", seed)

		cut, statuses := rng.IntN(d.Partitions), []shuffle.MapStatus{status}
		for _, part := range []shuffle.Part{{To: cut}, {From: cut, To: d.Partitions}} {
			got := readColumns(t, h, statuses, part, len(shapes), pick(1, 100, 8192))
			require.True(t, slices.Equal(slices.Concat(want[part.From:part.To]...), got), "seed %d", seed)
		}
		if len(shapes) < 100 { // a wider row is nearly as large as the least budget
			assert.LessOrEqual(t, m.Stats().MemoryPeak, c.MemoryLimit*5/4, "seed %d", seed)
		}
	}
}

var numberAndBytes = []shuffle.ColumnKind{shuffle.NumberColumn, shuffle.BytesColumn}

// A key's partition is stored, so it must never change.
func TestKeyOfColumnsHasThePartitionOfAStructOfPointers(t *testing.T) {
	type key struct {
		Number *int64
		Bytes  *[]byte
	}
	const rows, partitions = 500, 10
	rng := rand.New(rand.NewPCG(1, 2))
	columns := []shuffle.Column{columnShape{shuffle.NumberColumn, 0.2, 2}.draw(rng, rows), columnShape{shuffle.BytesColumn, 0.2, 2}.draw(rng, rows)}
	h := registerColumns(t, newManager(t, shuffle.Config{}), shuffle.ColumnDependency{Partitions: partitions, Keys: shuffle.ColumnTypes{Kinds: numberAndBytes}})
	w := openColumnWriter(t, h, 0)
	require.NoError(t, w.Write(columns))
	status, err := w.Commit()
	require.NoError(t, err)

	want := make([][]string, partitions)
	for i, row := range spellRows(columns, rows) {
		var k key
		if !columns[0].Nulls[i] {
			k.Number = &columns[0].Numbers[i]
		}
		if c := columns[1]; !c.Nulls[i] {
			k.Bytes = new(c.Bytes[c.Offsets[i]:c.Offsets[i+1]])
		}
		encoded, err := codec.Struct[key]().Append(nil, k)
		require.NoError(t, err)
		p := partitioner.Hash[key](partitions).Partition(k, encoded)
		want[p] = append(want[p], row)
	}
	for p := range want {
		assert.Equal(t, want[p], readColumns(t, h, []shuffle.MapStatus{status}, shuffle.Part{From: p, To: p + 1}, 2, 64))
	}
}

func TestRetryOfColumnsIsToldFromOneWithOtherRows(t *testing.T) {
	h := registerColumns(t, newManager(t, shuffle.Config{}), shuffle.ColumnDependency{Partitions: 1, RoundRobin: true, Values: shuffle.ColumnTypes{Kinds: numberAndBytes}})
	commit := func(numbers []int64, nulls []bool, text string, middle int32) error {
		w := openColumnWriter(t, h, 0)
		require.NoError(t, w.Write([]shuffle.Column{{Numbers: numbers, Nulls: nulls}, {Offsets: []int32{0, middle, 2}, Bytes: []byte(text)}}))
		_, err := w.Commit()
		return err
	}
	require.NoError(t, commit([]int64{0, 1}, nil, "ab", 1))
	assert.NoError(t, commit([]int64{1, 0}, []bool{false, false}, "ba", 1), "the same rows in another order")
	assert.ErrorIs(t, commit([]int64{1, 0}, nil, "ab", 1), shuffle.ErrChanged)
	assert.ErrorIs(t, commit([]int64{0, 1}, []bool{true, false}, "ab", 1), shuffle.ErrChanged)
	assert.ErrorIs(t, commit([]int64{0, 1}, nil, "ab", 2), shuffle.ErrChanged)
}

func TestColumnsThatDoNotFitTheShuffleAreRefused(t *testing.T) {
	m := newManager(t, shuffle.Config{})
	h := registerColumns(t, m, shuffle.ColumnDependency{Partitions: 2, RoundRobin: true, Values: shuffle.ColumnTypes{Kinds: numberAndBytes}})
	numbers, bytes := shuffle.Column{Numbers: []int64{1, 2}}, shuffle.Column{Offsets: []int32{0, 1, 2}, Bytes: []byte("ab")}
	for i, c := range []struct {
		columns []shuffle.Column
		want    string
	}{
		{[]shuffle.Column{numbers}, "has 1 columns"},
		{[]shuffle.Column{numbers, {Offsets: []int32{0, 1, 1 + shuffle.MaxRecordSize}, Bytes: make([]byte, 1+shuffle.MaxRecordSize)}}, "over the limit"},
		{[]shuffle.Column{bytes, bytes}, "column 0 of a batch of 2 rows is a NumberColumn"},
		{[]shuffle.Column{numbers, numbers}, "column 1 of a batch of 2 rows is a BytesColumn"},
		{[]shuffle.Column{numbers, bytes.Slice(0, 1)}, "has 2 Offsets"},
		{[]shuffle.Column{{Numbers: numbers.Numbers, Nulls: []bool{true}}, bytes}, "has 1 Nulls"},
		{[]shuffle.Column{numbers, {Offsets: []int32{0, 1, 3}, Bytes: bytes.Bytes}}, "do not rise within"},
		{[]shuffle.Column{numbers, {Offsets: []int32{0, 9, 2}, Bytes: bytes.Bytes}}, "do not rise within"},
		{[]shuffle.Column{numbers, {Offsets: []int32{-1, 1, 2}, Bytes: bytes.Bytes}}, "do not rise within"},
	} {
		w := openColumnWriter(t, h, i)
		assert.ErrorContains(t, w.Write(c.columns), c.want)
		_, err := w.Commit()
		assert.ErrorContains(t, err, fmt.Sprint("map ", i))
	}
	r, err := h.Open(t.Context(), nil, 0, 1)
	require.NoError(t, err)
	_, err = r.Read(make([]shuffle.Column, 1), 10)
	assert.ErrorContains(t, err, "the shuffle has 2 columns")
	_, err = shuffle.RegisterColumns(m, shuffle.ColumnDependency{ID: 1, Partitions: 1, Keys: shuffle.ColumnTypes{Kinds: []shuffle.ColumnKind{2}}})
	assert.ErrorContains(t, err, "not a ColumnKind")
}
