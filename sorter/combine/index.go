package combine

import (
	"github.com/zeebo/xxh3"

	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// A hashIndex finds a table's entries by their keys. It is open-addressed, with 32-bit slots: each has
// an entry's number in its low bits, where zero means none, and more bits of the hash above that.
//
// It is apart from the table because it is not generic. The compiler does not inline another package's
// functions into generic code that a program instantiates without importing that package.
type hashIndex struct {
	seed  [3]uint64 // random, and so unrelated to the partitioner and to any input
	slots memory.Array[uint32]

	// Of the batch at hand:
	keys   [record.BatchSize]tableKey
	hashes [record.BatchSize]uint32
	likely [record.BatchSize]uint32 // entry numbers
	terms  [record.BatchSize]uint64 // the hashes of its values, and then its terms of the digest
	loaded uint32
}

func (x *hashIndex) hash(a, b, c uint64) uint32 {
	mixed := record.FoldedProduct(a^x.seed[0], b^x.seed[1])
	return uint32(record.FoldedProduct(mixed^c, x.seed[2]|1) * record.Odd1 >> 32)
}

// prepare takes a batch's keys, and adds them to its terms of the digest.
func (x *hashIndex) prepare(bytes []byte, spans []record.Span) {
	for i := range spans[:min(len(spans), record.BatchSize)] {
		span := &spans[i]
		last := uint64(uint32(span.Partition)) << 32
		var first, second, stable uint64
		if n := span.KeyEnd - span.Start; n <= inlineKey {
			key, mask := (*tableKey)(bytes[span.Start:span.Start+len(tableKey{})]), record.FirstBytes(n)
			first, second = key.word(0)&mask[0], key.word(1)&mask[1]
			last |= key.word(2)&mask[2] | uint64(n)<<24
			stable = record.FoldedProduct(first^record.Odd1, second^record.Odd2)
		} else {
			stable = xxh3.Hash(bytes[span.Start:span.KeyEnd])
			last |= longKey << 24
		}
		x.keys[i].set(first, second, last)
		x.terms[i] = record.FoldedProduct(stable^last, x.terms[i])
	}
}

// lookUp notes the entry that each prepared key likely has.
func (x *hashIndex) lookUp(bytes []byte, spans []record.Span) {
	for i := range spans[:min(len(spans), record.BatchSize)] {
		k := &x.keys[i]
		if k.long() {
			k.set(xxh3.HashSeed(bytes[spans[i].Start:spans[i].KeyEnd], x.seed[0]), 0, k.word(2))
		}
		x.hashes[i] = x.hash(k.word(0), k.word(1), k.word(2))
	}
	x.guess(x.hashes[:len(spans)])
}

// prefetchSlots loads the slots in a loop that does nothing else, so that many of its cache misses are in flight at once.
func (x *hashIndex) prefetchSlots(hashes []uint32) {
	slots, mask := x.slots.Items, uint32(len(x.slots.Items)-1)
	var loaded uint32
	for _, hash := range hashes {
		loaded += slots[hash&mask]
	}
	x.loaded = loaded
}

// guess looks only at each hash's first two slots, and has no branch that a predictor could miss.
func (x *hashIndex) guess(hashes []uint32) {
	x.prefetchSlots(hashes)
	slots, mask := x.slots.Items, uint32(len(x.slots.Items)-1)
	for i, hash := range hashes {
		first, slot := slots[hash&mask], slots[(hash+1)&mask]
		if first^hash <= mask {
			slot = first
		}
		slot ^= hash &^ mask
		if slot > mask {
			slot = 0
		}
		x.likely[i] = slot
	}
}

// countLikely returns how many of the first n keys that were looked up likely have an entry.
func (x *hashIndex) countLikely(n int) (count int) {
	for _, number := range x.likely[:n] {
		if number != 0 {
			count++
		}
	}
	return count
}

// hashOfEntry returns the hash by which an entry's key was looked up.
func (x *hashIndex) hashOfEntry(k *tableKey) uint32 {
	second := k.word(1)
	if k.long() {
		second = 0
	}
	return x.hash(k.word(0), second, k.word(2))
}

// place adds entries that the index lacks, whose numbers follow one another.
func (x *hashIndex) place(first uint32, hashes []uint32) {
	x.prefetchSlots(hashes)
	slots, mask := x.slots.Items, uint32(len(x.slots.Items)-1)
	for i, hash := range hashes {
		at := hash & mask
		for slots[at] != 0 {
			at = (at + 1) & mask
		}
		slots[at] = hash&^mask | (first + uint32(i))
	}
}
