package arrow

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/sortshuffle/sortshuffle/shuffle"
)

// boundsOf returns what tells where a row's bytes or elements start and end.
func boundsOf(t arrow.DataType, data arrow.ArrayData) func(row int) (start, end int) {
	switch layoutOf(t) {
	case binary32, list32:
		offsets := bufferOf[int32](data, 1)
		return func(row int) (int, int) { return int(offsets[row]), int(offsets[row+1]) }
	case binary64, list64:
		offsets := bufferOf[int64](data, 1)
		return func(row int) (int, int) { return int(offsets[row]), int(offsets[row+1]) }
	}
	size := sizeOf(t)
	return func(row int) (int, int) { return row * size, (row + 1) * size }
}

// bytesOf returns what gives a row's bytes.
func bytesOf(t arrow.DataType, data arrow.ArrayData) func(row int) []byte {
	if layoutOf(t) != binaryView {
		bounds, bytes := boundsOf(t, data), bufferOf[byte](data, len(data.Buffers())-1)
		return func(row int) []byte {
			start, end := bounds(row)
			return bytes[start:end]
		}
	}
	views := bufferOf[arrow.ViewHeader](data, 1)
	return func(row int) []byte {
		view := &views[row]
		if view.IsInline() {
			return view.InlineBytes()
		}
		return bufferOf[byte](data, 2+int(view.BufferIndex()))[view.BufferOffset():][:view.Len()]
	}
}

func (f *flattener) addBinaries(t arrow.DataType, data arrow.ArrayData, rows selection, nulls []bool) error {
	if layoutOf(t) == binary32 && rows.listed == nil && rows.n > 0 {
		offsets := bufferOf[int32](data, 1)[rows.first:][:rows.n+1]
		f.columns = append(f.columns, shuffle.Column{Nulls: nulls, Offsets: offsets, Bytes: bufferOf[byte](data, 2)})
		return nil
	}
	bytesAt, offsets := bytesOf(t, data), f.offsets.take(rows.n+1)
	bytes := f.bytes.rest()
	offsets[0] = 0
	for i := range rows.n {
		if !isNull(nulls, i) {
			value := bytesAt(rows.at(i))
			if !f.spend(len(value), 1) {
				return errNoRoom
			}
			bytes = append(bytes, value...)
		}
		offsets[i+1] = int32(len(bytes))
	}
	f.columns = append(f.columns, shuffle.Column{Nulls: nulls, Offsets: offsets, Bytes: f.bytes.keep(bytes)})
	return nil
}

func (b *builder) addBytes(c *shuffle.Column) {
	addCopy(b, c.Bytes[c.Offsets[0]:c.Offsets[len(c.Offsets)-1]])
}

func valueAt(c *shuffle.Column, i int) []byte { return c.Bytes[c.Offsets[i]:c.Offsets[i+1]] }

func (b *builder) addViews(c *shuffle.Column, n int) {
	views := addBuffer[arrow.ViewHeader](b, n)
	clear(views)
	for i := range views {
		views[i].SetBytes(valueAt(c, i))
		if !views[i].IsInline() {
			views[i].SetIndexOffset(0, c.Offsets[i]-c.Offsets[0])
		}
	}
	b.addBytes(c)
}

func (b *builder) addFixedBinaries(c *shuffle.Column, n, size int) error {
	bytes := addBuffer[byte](b, n*size)
	clear(bytes)
	for i := range n {
		value := valueAt(c, i)
		if len(value) != size && !isNull(c.Nulls, i) {
			return errMalformed
		}
		copy(bytes[i*size:][:size], value)
	}
	return nil
}
