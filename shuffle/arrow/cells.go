package arrow

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/sortshuffle/sortshuffle/shuffle"
)

// Cells turn runs of rows into bytes and back: a list's elements, or one value of a dictionary. Equal rows give equal bytes.
//
// A cell of no rows is empty. Any other is the number of its rows, as a uvarint, and then for each column:
//
//	flag    a byte, 1 if any row is null
//	nulls   a byte for each row, if so
//	values  of the rows that are not null: a number's low bytes, little-endian, or a uvarint length and that many bytes
type cells struct {
	columns []shuffle.Column
	widths  []int
}

// newCells returns cells with no rows.
func newCells(widths []int) cells {
	c := cells{make([]shuffle.Column, len(widths)), widths}
	for i, width := range widths {
		if width == variable {
			c.columns[i].Offsets = []int32{0}
		}
	}
	return c
}

// bytes returns the size of the columns' Bytes.
func (c cells) bytes() (size int) {
	for _, column := range c.columns {
		if n := len(column.Offsets); n > 0 {
			size += int(column.Offsets[n-1] - column.Offsets[0])
		}
	}
	return size
}

// append appends the cell of the rows from one up to another.
func (c cells) append(dst []byte, from, to int) []byte {
	if from == to {
		return dst
	}
	dst = binary.AppendUvarint(dst, uint64(to-from))
	for i, width := range c.widths {
		column := &c.columns[i]
		dst = appendNulls(dst, column.Nulls, from, to)
		for row := from; row < to; row++ {
			switch {
			case isNull(column.Nulls, row):
			case width == variable:
				value := column.Bytes[column.Offsets[row]:column.Offsets[row+1]]
				dst = append(binary.AppendUvarint(dst, uint64(len(value))), value...)
			default:
				dst = binary.LittleEndian.AppendUint64(dst, uint64(column.Numbers[row]))[:len(dst)+width]
			}
		}
	}
	return dst
}

func appendNulls(dst []byte, nulls []bool, from, to int) []byte {
	if len(nulls) == 0 || !slices.Contains(nulls[from:to], true) {
		return append(dst, 0)
	}
	dst = append(dst, 1)
	for _, isNull := range nulls[from:to] {
		if isNull {
			dst = append(dst, 1)
		} else {
			dst = append(dst, 0)
		}
	}
	return dst
}

var errMalformed = fmt.Errorf("%w: a value does not fit the schema", shuffle.ErrCorrupt)

// add appends a cell's rows to so many, and returns how many there are then.
func (c cells) add(rows int, cell []byte) (int, error) {
	if len(cell) == 0 {
		return rows, nil
	}
	in := input{rest: cell}
	n := in.uvarint(shuffle.MaxRecordSize / 8)
	for i := 0; i < len(c.widths) && !in.failed; i++ {
		column, width := &c.columns[i], c.widths[i]
		var nulls []byte
		if in.uvarint(1) == 1 {
			nulls = in.take(n)
		}
		if len(nulls) > 0 || len(column.Nulls) > 0 {
			column.Nulls = append(column.Nulls, make([]bool, rows+n-len(column.Nulls))...)
		}
		for row := 0; row < n && !in.failed; row++ {
			present := len(nulls) == 0 || nulls[row] == 0
			if !present {
				column.Nulls[rows+row] = true
			}
			in.appendValue(column, width, present)
		}
	}
	if in.failed || len(in.rest) > 0 {
		return 0, errMalformed
	}
	return rows + n, nil
}

// addNulls appends n null rows to so many, and returns how many there are then.
func (c cells) addNulls(rows, n int) int {
	for i, width := range c.widths {
		column := &c.columns[i]
		column.Nulls = append(column.Nulls, make([]bool, rows+n-len(column.Nulls))...)
		fill(column.Nulls[rows:], true)
		for range n {
			new(input).appendValue(column, width, false)
		}
	}
	return rows + n
}

// An input is what is left of a cell. Once it has failed it gives nothing.
type input struct {
	rest   []byte
	failed bool
}

func (in *input) uvarint(most int) int {
	v, n := binary.Uvarint(in.rest)
	in.failed = in.failed || n <= 0 || v > uint64(most)
	if in.failed {
		return 0
	}
	in.rest = in.rest[n:]
	return int(v)
}

func (in *input) take(n int) (taken []byte) {
	in.failed = in.failed || n > len(in.rest)
	if !in.failed {
		taken, in.rest = in.rest[:n], in.rest[n:]
	}
	return taken
}

// appendValue adds a row to a column: the next value if it is present, and otherwise zero or no bytes.
func (in *input) appendValue(column *shuffle.Column, width int, present bool) {
	if width == variable {
		if present {
			column.Bytes = append(column.Bytes, in.take(in.uvarint(len(in.rest)))...)
		}
		column.Offsets = append(column.Offsets, int32(len(column.Bytes)))
		return
	}
	var word [8]byte
	if present {
		copy(word[:], in.take(width))
	}
	column.Numbers = append(column.Numbers, int64(binary.LittleEndian.Uint64(word[:])))
}
