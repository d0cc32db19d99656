package shuffle

import (
	"slices"

	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

const (
	batchSize  = 64
	batchBytes = 8 << 10
	// batchSlack may be read past a batch's end, so that short keys and records move as whole words.
	batchSlack = 32

	// byEncoding stands for the partition of a key's encoding, which is worked out later.
	byEncoding = -1
)

// A batch holds the last few records that a writer has encoded. Hashing bytes straight after
// storing them stalls the processor, and a loop over many records overlaps their cache misses.
type batch struct {
	bytes []byte // each record after room for its header
	count int
	items [batchSize]item

	capacity           int // records, in any batch
	maxCount, maxBytes int // in this one
	work               *memory.Account
	charged            int
}

// An item is where a record lies in a batch. Once framed, its header starts at key.
type item struct{ key, keyEnd, end, partition int }

func (it *item) record(bytes []byte) []byte { return bytes[it.key:it.end] }

func (b *batch) open(work *memory.Account) {
	b.bytes = work.Alloc(2 * batchBytes).Bytes
	b.work, b.charged, b.capacity = work, cap(b.bytes), batchSize
}

// reset empties the batch, for at most that many records.
func (b *batch) reset(records int64) {
	b.bytes, b.count = b.bytes[:0], 0
	b.maxCount, b.maxBytes = int(min(records, int64(b.capacity))), batchBytes
}

// next returns the bytes to which the next record is to be appended.
// There is room for them, as the buffer holds twice batchBytes and only grows.
func (b *batch) next() []byte { return b.bytes[:len(b.bytes)+record.MaxHeader] }

// add takes what next returned, with a record appended, and reports whether the batch is full.
func (b *batch) add(partition int, bytes []byte, keyEnd int) bool {
	it := &b.items[uint(b.count)%batchSize] // set field by field, since copying a literal stalls
	it.key, it.keyEnd, it.end, it.partition = len(b.bytes)+record.MaxHeader, keyEnd, len(bytes), partition
	b.bytes = bytes
	b.count++
	return b.count == b.maxCount || len(bytes) > b.maxBytes
}

// weigh counts memory that the next record holds outside the batch.
func (b *batch) weigh(n int64) { b.maxBytes -= int(min(n, batchBytes)) }

func (b *batch) key(i int) []byte { return b.bytes[b.items[i].key:b.items[i].keyEnd] }

// close refuses a record over the limit, which can only be the last, and counts the memory that a large one took.
func (b *batch) close() error {
	if b.count > 0 {
		if err := record.CheckSize(b.bytes[b.items[b.count-1].key:], nil); err != nil {
			return err
		}
	}
	end := len(b.bytes)
	b.bytes = slices.Grow(b.bytes, batchSlack)[:end+batchSlack]
	if grown := cap(b.bytes) - b.charged; grown > 0 {
		b.work.Charge(int64(grown))
		b.charged += grown
	}
	return nil
}
