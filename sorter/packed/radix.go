package packed

import (
	"context"
	"math"
	"math/bits"
	"slices"
)

const (
	maxDigit      = 11      // bits to a radix pass, so that its counts and targets stay in the cache
	maxInsertion  = 24      // entries that an insertion sort takes
	betweenChecks = 1 << 16 // entries between two looks at the context
)

// An Entry stands for a record in a sort.
type Entry struct {
	Prefix uint64
	Ref    Pointer
}

// A Sort is a stable radix sort of entries, from the highest bits that differ.
type Sort struct {
	Ctx context.Context
	// Key returns an entry's key, for ByKey.
	Key func(Pointer) []byte
}

// ByPrefix sorts entries by their prefixes alone. Scratch is as long as entries.
func (s Sort) ByPrefix(entries, scratch []Entry) error { return s.byPrefix(entries, scratch, false) }

// byHash is ByPrefix for prefixes that are spread evenly. One wide pass then leaves about one entry in each bucket.
func (s Sort) byHash(entries, scratch []Entry) error {
	const widest = 14 // bits, while the entries stay in the cache too
	digit := bits.Len(uint(len(entries)))
	if digit <= maxDigit || digit > widest+2 {
		return s.ByPrefix(entries, scratch)
	}
	var ends [1 << widest]uint32
	least, most := rangeOf(entries)
	return s.split(entries, scratch, false, least, most, ends[:1<<min(digit, widest)])
}

func rangeOf(entries []Entry) (least, most uint64) {
	least = math.MaxUint64
	for _, e := range entries {
		least, most = min(least, e.Prefix), max(most, e.Prefix)
	}
	return least, most
}

// byPrefix leaves the result in entries, or with flip in scratch.
func (s Sort) byPrefix(entries, scratch []Entry, flip bool) error {
	var least, most uint64
	if len(entries) > maxInsertion {
		least, most = rangeOf(entries)
	}
	if least == most {
		insert(target(entries, scratch, flip), entries)
		return nil
	}
	digit := min(bits.Len(uint(len(entries))), maxDigit)
	if digit <= 8 {
		var ends [1 << 8]uint32
		return s.split(entries, scratch, flip, least, most, ends[:1<<digit])
	}
	var ends [1 << maxDigit]uint32
	return s.split(entries, scratch, flip, least, most, ends[:1<<digit])
}

// split moves entries into buckets in scratch by the highest digit of their distance from the least, and sorts the buckets.
func (s Sort) split(entries, scratch []Entry, flip bool, least, most uint64, ends []uint32) error {
	mask := uint64(len(ends) - 1)
	shift := uint(max(bits.Len64(most-least)-bits.Len64(mask), 0)) & 63
	for _, e := range entries {
		ends[(e.Prefix-least)>>shift&mask]++
	}
	accumulate(ends)
	for chunk := range slices.Chunk(entries, betweenChecks) {
		if err := s.Ctx.Err(); err != nil {
			return err
		}
		distributeEntries(scratch, chunk, ends, least, shift)
	}
	return s.buckets(scratch, entries, !flip, ends)
}

// distributeEntries is distribute for entries, by the digits of their distances from the least.
//
//go:noinline
func distributeEntries(to, from []Entry, starts []uint32, least uint64, shift uint) {
	for _, e := range from {
		start := &starts[(e.Prefix-least)>>(shift&63)]
		to[*start] = e
		*start++
	}
}

// buckets sorts neighbouring buckets. One insertion sort takes the small ones that lie together.
func (s Sort) buckets(entries, scratch []Entry, flip bool, ends []uint32) error {
	sorted := target(entries, scratch, flip)
	var small, start uint32
	for _, end := range ends {
		if end-start > maxInsertion {
			insert(sorted[small:start], entries[small:start])
			if err := s.byPrefix(entries[start:end], scratch[start:end], flip); err != nil {
				return err
			}
			small = end
		}
		start = end
	}
	insert(sorted[small:start], entries[small:start])
	return nil
}

func target(entries, scratch []Entry, flip bool) []Entry {
	if flip {
		return scratch
	}
	return entries
}

// insert is an insertion sort from src to dst, which may be the same.
func insert(dst, src []Entry) {
	for i, e := range src {
		for ; i > 0 && dst[i-1].Prefix > e.Prefix; i-- {
			dst[i] = dst[i-1]
		}
		dst[i] = e
	}
}

// accumulate turns the sizes of buckets into their starts.
func accumulate(counts []uint32) {
	var start uint32
	for i, count := range counts {
		counts[i], start = start, start+count
	}
}
