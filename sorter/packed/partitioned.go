package packed

import (
	"context"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// Partitioned is a buffer that gives framed records back by partition, and within each in the order added.
//
// At first each record is an item with a pointer of its own. Once there are many, short records wait in a write-combining
// buffer for their partition, which becomes one item when it is full. Those stay in the cache, and leave less to sort and gather.
type Partitioned struct {
	pages      Pages
	pointers   list[Pointer]
	partitions int
	buffers    memory.Buffer // the write-combining ones, side by side
	bufferSize int
	filled     memory.Array[uint16] // of each buffer
}

const (
	minBuffer = 128
	maxBuffer = 4 << 10
	// allBuffers is about how much of the cache the write-combining buffers can count on.
	allBuffers = 8 << 20
	// minPerBuffer is the least records of the mean size that repay a buffer's extra copy.
	minPerBuffer = 4
)

// NewPartitioned returns an empty buffer.
func NewPartitioned(mem *memory.Consumer, partitions int) *Partitioned {
	return &Partitioned{pages: NewPages(mem), pointers: list[Pointer]{mem: mem}, partitions: partitions}
}

// Add copies in the framed records of a Builder's batch, from one index up to another, while the task has room. It returns how many.
func (b *Partitioned) Add(batch *record.Batch, from, to int) int {
	for i := from; ; i++ {
		if b.bufferSize > 0 {
			i += b.addShortToBuffers(batch.Bytes, batch.Spans[i:to])
			i += b.addToBuffers(batch.Bytes, batch.Spans[i:to])
		}
		if i == to || !b.addPastBuffer(batch.Spans[i].Partition, batch.Framed(&batch.Spans[i])) {
			return i - from
		}
	}
}

// addToBuffers takes records up to the first that its write-combining buffer has no room for, and returns how many.
func (b *Partitioned) addToBuffers(bytes []byte, spans []record.Span) int {
	for i := range spans {
		span := &spans[i]
		n, used := span.End-span.Header, int(b.filled.Items[span.Partition])
		if used+n > b.bufferSize {
			return i
		}
		b.filled.Items[span.Partition] = uint16(used + n)
		copy(b.buffers.Bytes[span.Partition*b.bufferSize+used:], bytes[span.Header:span.End])
	}
	return len(spans)
}

// addShortToBuffers is addToBuffers up to the first record that is longer than the batch's slack.
// It moves each along with whatever follows it, and so makes no call and keeps all in registers.
func (b *Partitioned) addShortToBuffers(bytes []byte, spans []record.Span) int {
	type half = [record.Slack / 2]byte
	from, to := unsafe.Pointer(unsafe.SliceData(bytes)), unsafe.Pointer(unsafe.SliceData(b.buffers.Bytes))
	size, filled := b.bufferSize, b.filled.Items
	for i := range spans {
		span := &spans[i]
		n, used := span.End-span.Header, int(filled[span.Partition])
		if n > record.Slack || used+record.Slack > size {
			return i
		}
		src, dst := (*[2]half)(unsafe.Add(from, span.Header)), (*[2]half)(unsafe.Add(to, span.Partition*size+used))
		filled[span.Partition] = uint16(used + n)
		dst[0] = src[0]
		dst[1] = src[1]
	}
	return len(spans)
}

// addPastBuffer empties the partition's write-combining buffer, if it has one, and adds a record after what that held.
func (b *Partitioned) addPastBuffer(partition int, framed []byte) bool {
	if b.bufferSize == 0 {
		if !b.pages.Fits(len(framed)) {
			b.considerBuffers()
		}
		return b.addItem(partition, framed)
	}
	filled := &b.filled.Items[partition]
	if *filled > 0 && !b.addItem(partition, b.buffered(partition)) {
		return false
	}
	*filled = 0
	if 2*len(framed) > b.bufferSize {
		return b.addItem(partition, framed)
	}
	*filled = uint16(copy(b.buffers.Bytes[partition*b.bufferSize:], framed))
	return true
}

func (b *Partitioned) buffered(partition int) []byte {
	return b.buffers.Bytes[partition*b.bufferSize:][:b.filled.Items[partition]]
}

// considerBuffers makes the write-combining buffers, once they would hold several records each and be small beside the task's share.
func (b *Partitioned) considerBuffers() {
	mem, partitions := b.pages.mem, int64(b.partitions)
	size := mem.RecordPortion(8*b.partitions, 1, min(max(allBuffers/b.partitions, 4*minBuffer), maxBuffer))
	if size < minBuffer || 4*b.pages.bytes < int64(size)*partitions ||
		size < minPerBuffer*b.pages.mean() || !mem.Fits(2*int64(size)*partitions) {
		return
	}
	b.bufferSize = size - cacheLine/4 // so that they do not all fall in the same sets of the cache
	b.buffers, b.filled = mem.Records.Alloc(b.bufferSize*b.partitions), memory.Make[uint16](&mem.Records, b.partitions)
	clear(b.filled.Items)
}

func (b *Partitioned) addItem(partition int, records []byte) bool {
	if !b.pages.Fits(len(records)) && !b.pages.Grow(len(records)) || b.pointers.full() && !b.pointers.grow() {
		return false
	}
	at, item := b.pages.Add(len(records))
	copy(item, records)
	b.pointers.items = append(b.pointers.items, Pointer(partition)<<addressBits|at)
	return true
}

// Drain gives all the records to a sink, after which the buffer must be reset.
func (b *Partitioned) Drain(ctx context.Context, write record.Sink) error {
	if len(b.pointers.items) == 0 {
		return nil
	}
	next := 0
	writeBuffered := func(below int) error { // a write-combining buffer has its partition's last records
		for ; next < min(below, len(b.filled.Items)); next++ {
			if buffered := b.buffered(next); len(buffered) > 0 {
				if err := write(next, buffered); err != nil {
					return err
				}
			}
		}
		return nil
	}
	return b.pointers.withScratch(func(scratch []Pointer) error {
		sorted, err := sortByPartition(ctx, b.pointers.items, scratch, b.partitions)
		if err != nil {
			return err
		}
		for coming := range slices.Chunk(sorted, prefetchCount) {
			b.pages.Prefetch(coming)
			for _, at := range coming {
				if err := writeBuffered(at.Partition()); err != nil {
					return err
				}
				if err := write(at.Partition(), b.pages.Item(at)); err != nil {
					return err
				}
			}
		}
		return writeBuffered(b.partitions)
	})
}

// Reset empties the buffer and frees its memory.
func (b *Partitioned) Reset() {
	b.pointers.reset()
	b.pages.Reset()
	b.buffers.Free()
	b.filled.Free()
	b.bufferSize = 0
}

// sortByPartition is a stable radix sort, from the lowest digit. It returns the array that holds the result.
func sortByPartition(ctx context.Context, from, to []Pointer, partitions int) ([]Pointer, error) {
	width := bits.Len(uint(partitions - 1))
	passes := (width + maxDigit - 1) / maxDigit
	for pass := range passes {
		digit := (width + passes - 1) / passes
		shift, mask := uint(addressBits+pass*digit)&63, Pointer(1<<digit-1)&(1<<maxDigit-1)
		var starts [1 << maxDigit]uint32
		for _, p := range from {
			starts[p>>shift&mask]++
		}
		accumulate(starts[:mask+1])
		for chunk := range slices.Chunk(from, betweenChecks) {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			distribute(to, chunk, &starts, shift, mask)
		}
		from, to = to, from
	}
	return from, nil
}

// distribute moves pointers to where their digits start, and moves those starts on.
// It is not inlined, since its variables would then be a closure's and leave the registers.
//
//go:noinline
func distribute(to, from []Pointer, starts *[1 << maxDigit]uint32, shift uint, mask Pointer) {
	for _, p := range from {
		start := &starts[p>>(shift&63)&mask&(1<<maxDigit-1)]
		to[*start] = p
		*start++
	}
}
