package column

import (
	"slices"
	"unsafe"

	"github.com/sortshuffle/sortshuffle/internal/row"
)

// A Dense is a column as an engine has it, with a place for each row, null or not. It converts to a shuffle.Column.
type Dense struct {
	Nulls   []bool
	Numbers []int64
	Offsets []int32
	Bytes   []byte
}

// DenseType returns the type of some Dense columns, given which hold texts.
// Their rows are encoded as a struct of *int64 and *[]byte is.
func DenseType(isText []bool) *Type {
	t := new(Type)
	for _, text := range isText {
		value := column{kind: signed}
		if text {
			value.kind = counted
		}
		t.columns, t.fields = append(t.columns, column{optional, 1}, value), append(t.fields, field{}, field{})
	}
	return t
}

func (d *Dense) isText() bool      { return len(d.Offsets) > 0 }
func (d *Dense) isNull(i int) bool { return len(d.Nulls) > 0 && d.Nulls[i] }
func (d *Dense) text(i int) []byte { return d.Bytes[d.Offsets[i]:d.Offsets[i+1]] }

// Slice returns the rows from one up to another, in the same memory.
func (d Dense) Slice(from, to int) Dense {
	if len(d.Nulls) > 0 {
		d.Nulls = d.Nulls[from:to]
	}
	if d.isText() {
		d.Offsets = d.Offsets[from : to+1]
	} else {
		d.Numbers = d.Numbers[from:to]
	}
	return d
}

func (d *Dense) textBytes(from, to int) int {
	if !d.isText() {
		return 0
	}
	return int(d.Offsets[to] - d.Offsets[from])
}

// ValueSize is what each value of a Dense counts in a decoded size, besides its text.
const ValueSize = 8

// DenseSize returns the decoded size of some columns' rows, from one up to another.
func DenseSize(columns []Dense, from, to int) (size int64) {
	for i := range columns {
		size += int64(to-from)*ValueSize + int64(columns[i].textBytes(from, to))
	}
	return size
}

// AppendRow appends the encoding of one row of some columns.
func AppendRow(dst []byte, columns []Dense, i int) []byte {
	for c := range columns {
		switch d := &columns[c]; {
		case d.isNull(i):
			dst = append(dst, 0)
		case d.isText():
			dst = appendCounted(append(dst, present), d.text(i))
		default:
			dst, _ = row.AppendInt(append(dst, present), d.Numbers[i])
		}
	}
	return dst
}

func appendCounted(dst, text []byte) []byte {
	dst, _ = row.AppendUint(dst, uint64(len(text))+1)
	return append(dst, text...)
}

// AppendDense adds the vectors' rows to columns that have so many already, and whose Offsets start with one if they hold texts.
// It reports false unless the vectors are of that DenseType.
func (v *Vectors) AppendDense(t *Type, columns []Dense, before int) bool {
	if !slices.Equal(v.columns, t.columns) {
		return false
	}
	var spread [len(noTexts)]int64
	for i := range columns {
		d, flags, values := &columns[i], v.vectors[2*i], v.vectors[2*i+1]
		if len(values) < len(flags) || len(d.Nulls) > 0 {
			d.Nulls = append(d.Nulls, make([]bool, before+len(flags)-len(d.Nulls))...)
			values = spreadOut(spread[:len(flags)], d.Nulls[before:], flags, values)
		}
		if d.isText() {
			d.appendTexts(values, v.text)
		} else {
			d.Numbers = append(d.Numbers, values...)
		}
	}
	return true
}

// spreadOut gives each row its value, and zero, which is also the place of no text, where its flag makes it null.
func spreadOut(dst []int64, nulls []bool, flags, values []int64) []int64 {
	if len(values) == 0 {
		values = noTexts[:1]
	}
	next := 0
	for i, flag := range flags {
		set := isSet(flag)
		dst[i], nulls[i] = values[min(next, len(values)-1)]&-int64(set), set == 0
		next += set
	}
	return dst
}

func (d *Dense) appendTexts(places []int64, text []byte) {
	rows := len(d.Offsets)
	d.Offsets = slices.Grow(d.Offsets, len(places))[:rows+len(places)]
	offsets := d.Offsets[rows:]
	if first, end, ok := joined(offsets, places, len(d.Bytes)); ok {
		d.Bytes = append(d.Bytes, text[first:end]...)
		return
	}
	for i := 0; i < len(places); i++ {
		var n int
		d.Bytes, n = appendShortTexts(d.Bytes, offsets[i:], places[i:], text)
		if i += n; i < len(places) {
			d.Bytes = append(d.Bytes, textAt(text, places[i])...)
			offsets[i] = int32(len(d.Bytes))
		}
	}
}

// joined fills in the offsets of texts that follow one another, after so many bytes, or reports that they do not.
func joined(offsets []int32, places []int64, before int) (first, end int, ok bool) {
	first, _ = bounds(places[0])
	offsets, end = offsets[:len(places)], first
	for i, p := range places {
		if start, _ := bounds(p); start != end {
			return 0, 0, false
		}
		_, end = bounds(p)
		offsets[i] = int32(end - first + before)
	}
	return first, end, true
}

// appendShortTexts moves each text along with whatever follows it, and fills in where it ends.
// It stops at one that is long, or near the end of either slice, and returns how many it took.
func appendShortTexts(dst []byte, offsets []int32, places []int64, text []byte) ([]byte, int) {
	type half = [16]byte
	const short = 32
	to, from := unsafe.Pointer(unsafe.SliceData(dst)), unsafe.Pointer(unsafe.SliceData(text))
	size, lastTo, lastFrom := len(dst), cap(dst)-short, len(text)-short
	offsets = offsets[:len(places)]
	for i, p := range places {
		start, end := bounds(p)
		if (short-(end-start))|(lastTo-size)|(lastFrom-start) < 0 {
			return dst[:size], i
		}
		*(*half)(unsafe.Add(to, size)) = *(*half)(unsafe.Add(from, start))
		*(*half)(unsafe.Add(to, size+16)) = *(*half)(unsafe.Add(from, start+16))
		size += end - start
		offsets[i] = int32(size)
	}
	return dst[:size], len(places)
}
