package partitioner

import (
	"math/bits"
	"slices"
)

// A prefixIndex searches sorted numbers. A table of the highest bits in which they differ leaves few to compare.
type prefixIndex struct {
	sorted []uint64
	least  uint64
	shift  uint
	starts []int32 // for each cell of the table, from where to search
	width  int     // how many numbers to search
}

func newPrefixIndex(sorted []uint64) prefixIndex {
	const tableBits = 12
	if len(sorted) == 0 {
		return prefixIndex{starts: []int32{0}}
	}
	x := prefixIndex{sorted: sorted, least: sorted[0]}
	span := sorted[len(sorted)-1] - x.least
	x.shift = uint(max(bits.Len64(span)-tableBits, 0))
	x.starts = make([]int32, span>>x.shift+1)
	for _, v := range sorted {
		x.starts[x.cell(v)]++
	}
	x.width = int(slices.Max(x.starts))
	var start int32
	for cell, count := range x.starts {
		x.starts[cell] = min(start, int32(len(sorted)-x.width))
		start += count
	}
	return x
}

func (x *prefixIndex) cell(v uint64) uint64 {
	return min((max(v, x.least)-x.least)>>(x.shift&63), uint64(len(x.starts)-1))
}

// countUpTo returns how many of the numbers are at most v. It searches without branching on them,
// because keys in random order defeat the branch predictor.
func (x *prefixIndex) countUpTo(v uint64) int {
	count := int(x.starts[x.cell(v)])
	for n := x.width; n > 0; n >>= 1 {
		half := (n + 1) >> 1
		_, above := bits.Sub64(v, x.sorted[count+half-1], 0)
		count += half & int(above-1)
	}
	return count
}
