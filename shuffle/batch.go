package shuffle

import (
	"slices"

	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

const (
	batchSize  = 128
	batchBytes = 8 << 10
	// batchSlack may be read past a batch's end, so that short keys and records move as whole words.
	batchSlack = 32

	// maxKept is the largest buffer that is kept for records that no longer need it.
	maxKept = 128 << 10

	// byEncoding stands for the partition of a key's encoding, which is worked out later.
	byEncoding = -1
)

// A batch holds the last few records that a writer has encoded. Hashing bytes straight after
// storing them stalls the processor, and a loop over many records overlaps their cache misses.
type batch struct {
	bytes []byte // each record after room for its header
	count int
	spans [batchSize]record.Span

	capacity           int // records, in any batch
	maxCount, maxBytes int // in this one
	work               *memory.Account
	usual              []byte // the buffer that a large record makes bytes outgrow
	charged            int
}

func (b *batch) open(work *memory.Account) {
	b.usual = work.Alloc(2 * batchBytes).Bytes
	b.bytes, b.work, b.charged, b.capacity = b.usual, work, cap(b.usual), batchSize
}

// reset empties the batch, for at most that many records.
// A buffer that grew for large records is dropped once a batch has had none.
func (b *batch) reset(records int64) {
	if b.charged > maxKept && len(b.bytes) <= cap(b.usual) {
		b.work.Charge(int64(cap(b.usual) - b.charged))
		b.bytes, b.charged = b.usual, cap(b.usual)
	}
	b.bytes, b.count = b.bytes[:0], 0
	b.maxCount, b.maxBytes = int(min(records, int64(b.capacity))), batchBytes
}

// next returns the bytes to which the next record is to be appended.
// There is room for them, as the buffer holds at least twice batchBytes.
func (b *batch) next() []byte { return b.bytes[:len(b.bytes)+record.MaxHeader] }

// keyed takes what next returned, with a key appended, and returns the span of the record that it begins.
func (b *batch) keyed(bytes []byte, partition int) *record.Span {
	span := &b.spans[uint(b.count)%batchSize] // set field by field, since copying a literal stalls
	span.Start, span.KeyEnd, span.Partition = len(b.bytes)+record.MaxHeader, len(bytes), partition
	return span
}

// add takes what keyed took, with the value appended, and reports whether the batch is full.
func (b *batch) add(bytes []byte) bool {
	b.spans[uint(b.count)%batchSize].End, b.bytes = len(bytes), bytes
	b.count++
	return b.count == b.maxCount || len(bytes) > b.maxBytes
}

// weigh counts memory that the next record holds outside the batch.
func (b *batch) weigh(n int64) { b.maxBytes -= int(min(n, batchBytes)) }

func (b *batch) key(i int) []byte { return b.spans[i].Key(b.bytes) }

// close refuses a record over the limit, which can only be the last, and counts the memory that a large one took.
func (b *batch) close() error {
	if b.count > 0 {
		if err := record.CheckSize(b.bytes[b.spans[b.count-1].Start:], nil); err != nil {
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
