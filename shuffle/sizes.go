package shuffle

import (
	"encoding/binary"
	"iter"
	"math"
	"sort"
)

// Sizes estimate the bytes of each partition of one output, from above and to within 12%.
// Only an empty partition has size zero. They take a byte for each partition, or less where most are empty.
//
// The first byte tells the form. A dense list has a code for each partition up to the last that is
// not empty. A sparse one has a big-endian uint32 partition and a code for each that is not empty.
type Sizes []byte

const (
	denseSizes  = 1
	sparseSizes = 2
	sparseEntry = 5
	sizeBase    = 1.12 // code c stands for sizeBase^c bytes, and 255 for 3.5 TB or more
)

var logOfBase = math.Log(sizeBase)

// sizeOfCode is never written.
var sizeOfCode = func() (sizes [math.MaxUint8 + 1]int64) {
	for code := 1; code < len(sizes); code++ {
		sizes[code] = int64(math.Exp(float64(code) * logOfBase))
	}
	return sizes
}()

// NewSizes returns the estimates of each partition's bytes. A scheduler that cannot keep every output's sizes
// can give Plan statuses that have no Sizes, and the mean of all outputs as their RawSizes.
func NewSizes(bytes []int64) Sizes {
	sizes := sizesBuilder{partitions: len(bytes)}
	for partition, size := range bytes {
		if size > 0 {
			sizes.add(partition, size)
		}
	}
	return sizes.Sizes
}

// Of returns the size of one partition.
func (s Sizes) Of(partition int) int64 {
	i := s.search(partition)
	if i == s.entries() || s.partition(i) != partition {
		return 0
	}
	return s.size(i)
}

// search returns the first entry from a partition on.
func (s Sizes) search(partition int) int {
	if s.width() == 1 {
		return min(max(partition, 0), s.entries())
	}
	return sort.Search(s.entries(), func(i int) bool { return s.partition(i) >= partition })
}

// first returns the first partition of a range that is not empty.
func (s Sizes) first(from, to int) (partition int, found bool) {
	for i := s.search(from); i < s.entries() && s.partition(i) < to; i++ {
		if s.code(i) != 0 {
			return s.partition(i), true
		}
	}
	return 0, false
}

// leastOf returns a bound below the true size that an estimate stands for.
func leastOf(estimate int64) int64 { return estimate - estimate/8 - 1 }

// All yields the partitions that are not empty, in order, with their sizes.
func (s Sizes) All() iter.Seq2[int, int64] {
	return func(yield func(int, int64) bool) {
		for i := range s.entries() {
			if size := s.size(i); size > 0 && !yield(s.partition(i), size) {
				return
			}
		}
	}
}

func (s Sizes) width() int {
	if len(s) > 0 && s[0] == sparseSizes {
		return sparseEntry
	}
	return 1
}

func (s Sizes) entries() int { return max(len(s)-1, 0) / s.width() }

func (s Sizes) partition(i int) int {
	if s[0] == sparseSizes {
		return int(binary.BigEndian.Uint32(s[1+i*sparseEntry:]) & math.MaxInt32)
	}
	return i
}

func (s Sizes) code(i int) byte { return s[(i+1)*s.width()] }

func (s Sizes) size(i int) int64 { return sizeOfCode[s.code(i)] }

// A sizesBuilder starts sparse, and turns dense once that is shorter.
type sizesBuilder struct {
	Sizes
	partitions int
}

// add takes partitions that are not empty, in order.
func (b *sizesBuilder) add(partition int, size int64) {
	if b.Sizes == nil {
		b.Sizes = Sizes{sparseSizes}
	}
	if sparse := b.Sizes; sparse[0] == sparseSizes && len(sparse)+sparseEntry > 1+b.partitions {
		b.Sizes = make(Sizes, 1, 1+b.partitions)
		b.Sizes[0] = denseSizes
		for i := range sparse.entries() {
			b.put(sparse.partition(i), sparse.code(i))
		}
	}
	b.put(partition, byte(min(math.Floor(math.Log(float64(size))/logOfBase+1e-9)+1, math.MaxUint8)))
}

func (b *sizesBuilder) put(partition int, code byte) {
	if b.Sizes[0] == sparseSizes {
		b.Sizes = append(binary.BigEndian.AppendUint32(b.Sizes, uint32(partition)), code)
	} else {
		b.Sizes = append(b.Sizes[:1+partition], code)
	}
}
