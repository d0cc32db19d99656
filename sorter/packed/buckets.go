package packed

import (
	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// Buckets append each framed record to its partition's bucket, and never sort.
// A full bucket goes to a sink, and the blocks that are made of it come back to be kept.
type Buckets struct {
	buckets []bucket
	blocks  Pages
	size    int // that a bucket grows to
	drained int // buckets
}

type bucket struct {
	open   []byte // in buffer
	buffer memory.Buffer
	blocks []keptBlock
}

type keptBlock struct {
	at      Pointer
	rawSize int
}

const (
	minBucket   = 512
	firstBucket = 2 << 10
	// Buckets grow to a whole block while allBuckets holds them, so that they stay in the cache.
	// But they may always reach fairBucket, below which compression suffers.
	allBuckets = 4 << 20
	fairBucket = 32 << 10
)

// NewBuckets returns an empty bucket for each partition.
func NewBuckets(mem *memory.Consumer, partitions int) *Buckets {
	mem.Work.Charge(memory.SizeOf[bucket](partitions))
	return &Buckets{buckets: make([]bucket, partitions), blocks: NewPages(mem)}
}

// Add copies a batch's framed records in, from one index up to another, while the task has room. It returns how many.
func (b *Buckets) Add(batch *record.Batch, from, to, blockSize int, flush record.Sink) (int, error) {
	spans := batch.Spans[from:to]
	for i := range spans {
		bucket, framed := &b.buckets[spans[i].Partition], batch.Framed(&spans[i])
		if len(framed) <= cap(bucket.open)-len(bucket.open) {
			bucket.open = append(bucket.open, framed...)
		} else if added, err := b.addToFull(spans[i].Partition, framed, blockSize, flush); !added {
			return i, err
		}
	}
	return len(spans), nil
}

func (b *Buckets) addToFull(partition int, framed []byte, blockSize int, flush record.Sink) (bool, error) {
	mem, bucket := b.blocks.mem, &b.buckets[partition]
	if most := min(max(allBuckets/len(b.buckets), fairBucket), blockSize); 2*b.size <= most { // the task may have gained memory
		b.size = max(b.size, mem.RecordPortion(2*len(b.buckets), minBucket, most))
	}
	size := min(max(4*cap(bucket.open), firstBucket), b.size)
	if len(bucket.open)+len(framed) > size {
		size = b.size
	}
	if !mem.Fits(int64(size + len(framed))) {
		return false, nil
	}
	if len(bucket.open)+len(framed) > size {
		if err := flush(partition, bucket.open); err != nil {
			return false, err
		}
		bucket.open = bucket.open[:0]
	}
	if len(framed) > size {
		err := flush(partition, framed)
		return err == nil, err
	}
	if size > cap(bucket.open) {
		grown := mem.Records.Alloc(size)
		bucket.open = append(grown.Bytes[:0:size], bucket.open...)
		bucket.buffer.Free()
		bucket.buffer = grown
	}
	bucket.open = append(bucket.open, framed...)
	return true, nil
}

// Keep copies in an encoded block, for which Add has seen room.
func (b *Buckets) Keep(partition int, encoded []byte, rawSize int) error {
	if !b.blocks.Fits(len(encoded)) {
		b.blocks.Force(len(encoded))
	}
	at, item := b.blocks.Add(len(encoded))
	copy(item, encoded)
	b.buckets[partition].blocks = append(b.buckets[partition].blocks, keptBlock{at, rawSize})
	return nil
}

// Flush empties the buckets that are not full.
func (b *Buckets) Flush(flush record.Sink) error {
	for partition := range b.buckets {
		bucket := &b.buckets[partition]
		if err := flush(partition, bucket.open); err != nil {
			return err
		}
		bucket.open = nil
		bucket.buffer.Free()
	}
	return nil
}

// Drain emits the blocks that were kept, by partition, as far as it has not yet. It stops before a given partition.
func (b *Buckets) Drain(below int, emit block.EmitFunc) error {
	for ; b.drained < min(below, len(b.buckets)); b.drained++ {
		for _, kept := range b.buckets[b.drained].blocks {
			if err := emit(b.drained, b.blocks.Item(kept.at), kept.rawSize); err != nil {
				return err
			}
		}
	}
	return nil
}

// Reset empties the buckets and frees their memory.
func (b *Buckets) Reset() {
	for i := range b.buckets {
		bucket := &b.buckets[i]
		bucket.buffer.Free()
		bucket.open, bucket.blocks = nil, bucket.blocks[:0]
	}
	b.blocks.Reset()
	b.size, b.drained = 0, 0
}
