package shuffle

import (
	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/sorter/packed"
	"github.com/sortshuffle/sortshuffle/spill"
)

// bypass appends each record to its partition's bucket, and never sorts.
// A full bucket is sealed at once and kept in memory, compressed.
type bypass struct {
	t       *mapTask
	buckets []bucket
	held    packed.Pages  // sealed blocks
	size    int           // that a bucket grows to
	sealer  *block.Sealer // from the first record of a batch to its drain
}

type bucket struct {
	open   []byte // in buffer
	buffer memory.Buffer
	sealed []packed.Pointer
}

const (
	minBucket   = 512
	firstBucket = 2 << 10
	// Buckets grow to a whole block while allBuckets holds them, so that they stay in the cache.
	// But they may always reach fairBucket, below which compression suffers.
	allBuckets = 4 << 20
	fairBucket = 32 << 10
)

func newBypass(t *mapTask) *bypass {
	t.env.Memory.Work.Charge(memory.SizeOf[bucket](t.partitions))
	return &bypass{t: t, buckets: make([]bucket, t.partitions), held: packed.NewPages(t.env.Memory)}
}

func (b *bypass) add(bytes []byte, spans []record.Span) (int, error) {
	for i := range spans {
		bucket, framed := &b.buckets[spans[i].Partition], spans[i].In(bytes)
		if len(framed) <= cap(bucket.open)-len(bucket.open) {
			bucket.open = append(bucket.open, framed...)
		} else if added, err := b.addToFull(spans[i].Partition, framed); !added {
			return i, err
		}
	}
	return len(spans), nil
}

func (b *bypass) addToFull(partition int, framed []byte) (_ bool, err error) {
	task, bucket := b.t.env.Memory, &b.buckets[partition]
	if b.sealer == nil {
		if b.sealer, err = b.t.env.NewSealer(b.hold); err != nil {
			return false, err
		}
		b.size = task.RecordPortion(2*len(b.buckets), minBucket, min(max(allBuckets/len(b.buckets), fairBucket), b.sealer.BlockSize()))
	}
	size := min(max(4*cap(bucket.open), firstBucket), b.size)
	if len(bucket.open)+len(framed) > size {
		size = b.size
	}
	if !task.Fits(int64(size + len(framed))) {
		return false, nil
	}
	if len(bucket.open)+len(framed) > size {
		if err := b.seal(partition, bucket.open); err != nil {
			return false, err
		}
		bucket.open = bucket.open[:0]
	}
	if len(framed) > size {
		err := b.seal(partition, framed)
		return err == nil, err
	}
	if size > cap(bucket.open) {
		grown := task.Records.Alloc(size)
		bucket.open = append(grown.Bytes[:0:size], bucket.open...)
		bucket.buffer.Free()
		bucket.buffer = grown
	}
	bucket.open = append(bucket.open, framed...)
	return true, nil
}

func (b *bypass) seal(partition int, records []byte) error {
	return b.t.put(b.sealer, partition, records)
}

// hold keeps a sealed block, for which addToFull has seen room.
func (b *bypass) hold(partition int, sealed []byte) error {
	if !b.held.Fits(len(sealed)) {
		b.held.Force(len(sealed))
	}
	at, item := b.held.Add(len(sealed))
	copy(item, sealed)
	b.buckets[partition].sealed = append(b.buckets[partition].sealed, at)
	return nil
}

func (b *bypass) drain(w *spill.Writer) error {
	if b.sealer == nil {
		return nil
	}
	for partition := range b.buckets {
		bucket := &b.buckets[partition]
		if err := b.seal(partition, bucket.open); err != nil {
			return err
		}
		bucket.open = nil
		bucket.buffer.Free()
	}
	if err := b.sealer.Flush(); err != nil {
		return err
	}
	b.sealer.Close()
	b.sealer = nil
	defer b.held.Reset()
	for partition := range b.buckets {
		bucket := &b.buckets[partition]
		for _, at := range bucket.sealed {
			if err := w.WriteStored(partition, b.held.Item(at)); err != nil {
				return err
			}
		}
		bucket.sealed = bucket.sealed[:0]
	}
	return nil
}
