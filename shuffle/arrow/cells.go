package arrow

import (
	"bytes"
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

// newCells returns cells with no rows, and room for so many.
func newCells(widths []int, room int) cells {
	c := cells{make([]shuffle.Column, len(widths)), widths}
	for i, width := range widths {
		if width == variable {
			c.columns[i].Offsets = make([]int32, 1, room+1)
		} else {
			c.columns[i].Numbers = make([]int64, 0, room)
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
		var nulls []bool
		if len(column.Nulls) > 0 && slices.Contains(column.Nulls[from:to], true) {
			nulls = column.Nulls[from:to]
		}
		dst = appendNulls(dst, nulls)
		if width != variable {
			dst = appendNumbers(dst, column.Numbers[from:to], nulls, width)
			continue
		}
		for row := range to - from {
			if !isNull(nulls, row) {
				value := valueAt(column, from+row)
				dst = append(binary.AppendUvarint(dst, uint64(len(value))), value...)
			}
		}
	}
	return dst
}

func appendNulls(dst []byte, nulls []bool) []byte {
	dst = append(dst, byteOf(len(nulls) > 0))
	for _, isNull := range nulls {
		dst = append(dst, byteOf(isNull))
	}
	return dst
}

func byteOf(flag bool) byte {
	if flag {
		return 1
	}
	return 0
}

// appendNumbers stores each as a whole word, of which the next one overwrites the rest.
func appendNumbers(dst []byte, numbers []int64, nulls []bool, width int) []byte {
	end := len(dst)
	dst = slices.Grow(dst, len(numbers)*width+8)
	dst = dst[:cap(dst)]
	for i, v := range numbers {
		binary.LittleEndian.PutUint64(dst[end:], uint64(v))
		if !isNull(nulls, i) {
			end += width
		}
	}
	return dst[:end]
}

var errMalformed = fmt.Errorf("%w: a value does not fit the schema", shuffle.ErrCorrupt)

// add appends a cell's rows to so many, and returns how many there are then.
func (c cells) add(rows int, cell []byte) (int, error) {
	if len(cell) == 0 {
		return rows, nil
	}
	in := input{rest: cell}
	n := in.uvarint(roomForOneRow / 8)
	for i := 0; i < len(c.widths) && !in.failed; i++ {
		column, width := &c.columns[i], c.widths[i]
		var nulls []byte
		if in.uvarint(1) == 1 {
			nulls = in.take(n)
		}
		if len(nulls) > 0 || len(column.Nulls) > 0 {
			column.Nulls = append(column.Nulls, make([]bool, rows+n-len(column.Nulls))...)
		}
		for row, flag := range nulls {
			column.Nulls[rows+row] = flag != 0
		}
		in.appendValues(column, width, n, nulls)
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
		new(input).appendValues(column, width, n, bytes.Repeat([]byte{1}, n))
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

// appendValues adds n rows to a column. Those that have a flag in nulls get zero, or no bytes.
func (in *input) appendValues(column *shuffle.Column, width, n int, nulls []byte) {
	if width != variable {
		values := in.take(width * (n - len(nulls) + bytes.Count(nulls, []byte{0})))
		if !in.failed {
			column.Numbers = appendWords(column.Numbers, values, width, n, nulls)
		}
		return
	}
	for row := 0; row < n && !in.failed; row++ {
		if len(nulls) == 0 || nulls[row] == 0 {
			column.Bytes = append(column.Bytes, in.take(in.uvarint(len(in.rest)))...)
		}
		column.Offsets = append(column.Offsets, int32(len(column.Bytes)))
	}
}

func appendWords(dst []int64, values []byte, width, n int, nulls []byte) []int64 {
	for row := range n {
		var v int64
		if len(nulls) == 0 || nulls[row] == 0 {
			v, values = wordAt(values, width), values[width:]
		}
		dst = append(dst, v)
	}
	return dst
}

func wordAt(values []byte, width int) int64 {
	switch width {
	case 8:
		return int64(binary.LittleEndian.Uint64(values))
	case 4:
		return int64(binary.LittleEndian.Uint32(values))
	case 2:
		return int64(binary.LittleEndian.Uint16(values))
	case 1:
		return int64(values[0])
	}
	return 0
}
