package arrow

import (
	"errors"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/sortshuffle/sortshuffle/shuffle"
)

// A selection is some rows of an array: n of them from the first on, or else those that are listed.
type selection struct {
	first, n int
	listed   []int // in which null stands for a row that is null whatever the array holds
}

const null = -1

func (s selection) at(i int) int {
	if s.listed == nil {
		return s.first + i
	}
	return s.listed[i]
}

// A flattener turns arrays into columns. Those borrow an array's own buffers where they can, and else the flattener's.
type flattener struct {
	columns []shuffle.Column
	// canonical gives equal floats the same bits.
	canonical bool
	// room is how many more bytes it may copy. A dictionary or a view can stand for far more than it takes.
	room int

	numbers arena[int64]
	offsets arena[int32]
	nulls   arena[bool]
	rows    arena[int]
	bytes   arena[byte]
}

var errNoRoom = errors.New("a row is over the limit of 512 MiB")

// reset drops the columns.
func (f *flattener) reset(room int) {
	clear(f.columns)
	f.columns, f.room = f.columns[:0], room
	f.numbers.reset()
	f.offsets.reset()
	f.nulls.reset()
	f.rows.reset()
	f.bytes.reset()
}

// spend reports whether there is room for n items of a size, and takes it.
func (f *flattener) spend(n, size int) bool {
	if n > f.room/size {
		return false
	}
	f.room -= n * size
	return true
}

// add appends the columns of some rows of an array. After errNoRoom, fewer rows may fit.
func (f *flattener) add(data arrow.ArrayData, rows selection) error {
	t := storageOf(data.DataType())
	if !f.spend(rows.n, max(sizeOf(t), 8)) {
		return errNoRoom
	}
	rows = f.shift(rows, data.Offset())
	nulls := f.nullsOf(data, rows)
	switch layoutOf(t) {
	case nothing:
		f.addZeros(rows.n, fill(f.nulls.take(rows.n), true))
	case boolean:
		f.addBits(bufferOf[byte](data, 1), rows, nulls)
	case words:
		f.addWords(t, data, rows, nulls)
	case dictionary:
		return f.addEntries(data.Dictionary(), f.word(indexTypeOf(t), data, rows, 0), nulls)
	case structure:
		return f.addStruct(data, rows, nulls)
	case list32, list64, fixedList:
		return f.addLists(data.Children()[0], rows, nulls, boundsOf(t, data))
	default:
		return f.addBinaries(t, data, rows, nulls)
	}
	return nil
}

// bufferOf returns one of an array's buffers, which an empty array may lack.
func bufferOf[T arrow.FixedWidthType | arrow.ViewHeader](data arrow.ArrayData, i int) []T {
	if buffer := data.Buffers()[i]; buffer != nil {
		return arrow.GetData[T](buffer.Bytes())
	}
	return nil
}

// shift turns an array's rows into their positions in its buffers.
func (f *flattener) shift(rows selection, offset int) selection {
	if rows.listed == nil || offset == 0 {
		rows.first += offset
		return rows
	}
	shifted := f.rows.take(rows.n)
	for i, row := range rows.listed {
		if row != null {
			row += offset
		}
		shifted[i] = row
	}
	return selection{n: rows.n, listed: shifted}
}

// nullsOf returns nil if no row is null.
func (f *flattener) nullsOf(data arrow.ArrayData, rows selection) []bool {
	var valid []byte
	if data.NullN() != 0 && len(data.Buffers()) > 0 {
		valid = bufferOf[byte](data, 0)
	}
	if len(valid) == 0 && rows.listed == nil {
		return nil
	}
	nulls, found := f.nulls.take(rows.n), false
	for i := range nulls {
		row := rows.at(i)
		nulls[i] = row == null || len(valid) > 0 && bitutil.BitIsNotSet(valid, row)
		found = found || nulls[i]
	}
	if !found {
		return nil
	}
	return nulls
}

func isNull(nulls []bool, i int) bool { return len(nulls) > 0 && nulls[i] }

func (f *flattener) addZeros(n int, nulls []bool) {
	f.columns = append(f.columns, shuffle.Column{Nulls: nulls, Numbers: fill(f.numbers.take(n), 0)})
}

func (f *flattener) addBits(bits []byte, rows selection, nulls []bool) {
	numbers := f.numbers.take(rows.n)
	for i := range numbers {
		numbers[i] = 0
		if row := rows.at(i); row != null {
			numbers[i] = int64(bits[row/8] >> (row % 8) & 1)
		}
	}
	f.columns = append(f.columns, shuffle.Column{Nulls: nulls, Numbers: numbers})
}

func (f *flattener) addWords(t arrow.DataType, data arrow.ArrayData, rows selection, nulls []bool) {
	for word := range max(sizeOf(t)/8, 1) {
		numbers := f.word(t, data, rows, word)
		if f.canonical && arrow.IsFloating(t.ID()) {
			numbers = canonicalFloats(f.numbers.take(rows.n), numbers, 8*sizeOf(t))
		}
		f.columns = append(f.columns, shuffle.Column{Nulls: nulls, Numbers: numbers})
	}
}

// word returns the values of a fixed-width type as numbers, or one of the 64-bit words of each.
func (f *flattener) word(t arrow.DataType, data arrow.ArrayData, rows selection, word int) []int64 {
	size, unsigned := sizeOf(t), arrow.IsUnsignedInteger(t.ID())
	if size == 8 && rows.listed == nil && rows.n > 0 {
		return bufferOf[int64](data, 1)[rows.first:][:rows.n]
	}
	numbers := f.numbers.take(rows.n)
	switch {
	case size == 1 && unsigned:
		widen(numbers, bufferOf[uint8](data, 1), rows, 1, 0)
	case size == 1:
		widen(numbers, bufferOf[int8](data, 1), rows, 1, 0)
	case size == 2 && unsigned:
		widen(numbers, bufferOf[uint16](data, 1), rows, 1, 0)
	case size == 2:
		widen(numbers, bufferOf[int16](data, 1), rows, 1, 0)
	case size == 4 && unsigned:
		widen(numbers, bufferOf[uint32](data, 1), rows, 1, 0)
	case size == 4:
		widen(numbers, bufferOf[int32](data, 1), rows, 1, 0)
	default:
		widen(numbers, bufferOf[int64](data, 1), rows, size/8, word)
	}
	return numbers
}

// widen fills dst with one of each row's items, of which each has so many.
func widen[T arrow.IntType | arrow.UintType](dst []int64, src []T, rows selection, each, item int) {
	if rows.listed == nil && each == 1 && len(dst) > 0 {
		for i, v := range src[rows.first:][:len(dst)] {
			dst[i] = int64(v)
		}
		return
	}
	for i := range dst {
		dst[i] = 0
		if row := rows.at(i); row != null {
			dst[i] = int64(src[row*each+item])
		}
	}
}

// canonicalFloats takes the bits of floats of a width, and gives all NaNs the same ones, and both zeros.
func canonicalFloats(dst, floats []int64, width int) []int64 {
	infinity := map[int]int64{16: 0x1f << 10, 32: 0xff << 23, 64: 0x7ff << 52}[width]
	for i, bits := range floats {
		switch magnitude := bits & (math.MaxInt64 >> (64 - width)); {
		case magnitude == 0:
			bits = 0
		case magnitude > infinity:
			bits = infinity + 1
		}
		dst[i] = bits
	}
	return dst
}

// addEntries adds the values of a dictionary that some indices stand for.
func (f *flattener) addEntries(entries arrow.ArrayData, indices []int64, nulls []bool) error {
	listed, count := f.rows.take(len(indices)), uint64(entries.Len())
	for i, index := range indices {
		if isNull(nulls, i) {
			index = null
		} else if uint64(index) >= count {
			return fmt.Errorf("index %d is outside its dictionary of %d values", index, count)
		}
		listed[i] = int(index)
	}
	return f.add(entries, selection{n: len(listed), listed: listed})
}

// addStruct makes each field null where the struct is, whatever the field holds there.
func (f *flattener) addStruct(data arrow.ArrayData, rows selection, nulls []bool) error {
	f.addZeros(rows.n, nulls)
	if nulls != nil {
		listed := f.rows.take(rows.n)
		for i := range listed {
			listed[i] = rows.at(i)
			if nulls[i] {
				listed[i] = null
			}
		}
		rows.listed = listed
	}
	for _, child := range data.Children() {
		if err := f.add(child, rows); err != nil {
			return err
		}
	}
	return nil
}
