package arrow

import (
	"encoding/binary"
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/sortshuffle/sortshuffle/shuffle"
)

// A list is stored as one value of a column of bytes: the cell of its elements.

// addLists flattens the elements of some lists, and then makes a cell of each list's.
func (f *flattener) addLists(child arrow.ArrayData, rows selection, nulls []bool, bounds func(row int) (start, end int)) error {
	starts, counts := f.rows.take(rows.n), f.rows.take(rows.n)
	for i := range counts {
		var end int
		starts[i] = 0
		if !isNull(nulls, i) {
			starts[i], end = bounds(rows.at(i))
		}
		counts[i] = end - starts[i]
		if !f.spend(counts[i], 8) {
			return errNoRoom
		}
	}
	own := len(f.columns)
	if err := f.add(child, f.join(starts, counts)); err != nil {
		return err
	}
	elements := cells{f.columns[own:], widthsOf(child.DataType())}
	if !f.spend(elements.bytes(), 1) {
		return errNoRoom
	}
	offsets, bytes, first := f.offsets.take(rows.n+1), f.bytes.rest(), 0
	offsets[0] = 0
	for i, count := range counts {
		bytes = elements.append(bytes, first, first+count)
		offsets[i+1] = int32(len(bytes))
		first += count
	}
	f.columns = append(f.columns[:own], shuffle.Column{Nulls: nulls, Offsets: offsets, Bytes: f.bytes.keep(bytes)})
	return nil
}

// join returns the selection of some ranges of rows. It lists them only if they do not follow one another.
func (f *flattener) join(starts, counts []int) (s selection) {
	adjacent := true
	for i, count := range counts {
		if s.n == 0 {
			s.first = starts[i]
		}
		adjacent = adjacent && (count == 0 || starts[i] == s.first+s.n)
		s.n += count
	}
	if adjacent {
		return s
	}
	s.listed = f.rows.take(s.n)[:0]
	for i, count := range counts {
		for row := range count {
			s.listed = append(s.listed, starts[i]+row)
		}
	}
	return s
}

func (b *builder) addLists(t arrow.DataType, c *shuffle.Column, n int) (err error) {
	elementType, fixed := childrenOf(t)[0], layoutOf(t) == fixedList
	elements, offsets, count := newCells(widthsOf(elementType), countElements(c, n)), make([]int32, n+1), 0
	for i := range n {
		if fixed && isNull(c.Nulls, i) {
			count = elements.addNulls(count, sizeOf(t))
		} else if count, err = elements.add(count, valueAt(c, i)); err != nil {
			return err
		}
		if count > math.MaxInt32 || fixed && count != (i+1)*sizeOf(t) {
			return errMalformed
		}
		offsets[i+1] = int32(count)
	}
	if !fixed {
		b.addOffsets(offsets, layoutOf(t) == list64)
	}
	return b.addChild(elementType, elements.columns, count)
}

// countElements returns about how many the cells of n lists have, and never more than their bytes.
func countElements(c *shuffle.Column, n int) (count int) {
	for i := range n {
		cell := valueAt(c, i)
		claimed, _ := binary.Uvarint(cell)
		count += int(min(claimed, uint64(len(cell))))
	}
	return count
}
