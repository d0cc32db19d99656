package packed

import (
	"context"
	"math/bits"
	"slices"

	"github.com/sortshuffle/sortshuffle/internal/memory"
)

// Partitioned is a buffer that gives records back by partition, and within each in the order added.
type Partitioned struct {
	pages      Pages
	pointers   list[Pointer]
	partitions int
	loose      int // where the last page's pointers start, of those that compact has not seen
	scratch    memory.Buffer
}

// NewPartitioned returns a buffer for at most MaxPartitions.
func NewPartitioned(task *memory.Task, partitions int) *Partitioned {
	return &Partitioned{pages: NewPages(task), pointers: list[Pointer]{task: task}, partitions: partitions}
}

// Add copies a record in, or reports that the task has no room for it.
func (b *Partitioned) Add(partition int, record []byte) bool {
	if (!b.pages.Fits(len(record)) || b.pointers.full()) && !b.makeRoom(len(record)) {
		return false
	}
	at, item := b.pages.Add(len(record))
	copy(item, record)
	b.pointers.items = append(b.pointers.items, Pointer(partition)<<addressBits|at)
	return true
}

func (b *Partitioned) makeRoom(n int) bool {
	if !b.pages.Fits(n) {
		b.compact()
		if !b.pages.Fits(n) {
			if !b.pages.Grow(n) {
				return false
			}
			b.loose = len(b.pointers.items)
		}
	}
	return !b.pointers.full() || b.pointers.grow()
}

// compact rewrites a full page, while it is in the cache, as one item for each partition.
// Small records then share a pointer, and Drain misses the cache once for many of them.
func (b *Partitioned) compact() {
	const worthwhile = 4 // records for each partition
	loose := b.pointers.items[b.loose:]
	if len(loose) < worthwhile*b.partitions {
		return
	}
	start := loose[0] & (1<<addressBits - 1)
	page := b.pages.pages[start.page()].Bytes[start.offset():]
	used := int(b.pages.next - start)
	page = page[:used+len(b.pages.free)]

	work := &b.pages.task.Work
	scratch := memory.Make[Pointer](work, len(page)/lengthSize)
	defer scratch.Free()
	sorted, _ := b.sort(context.Background(), loose, scratch.Items[:len(loose)])
	old := work.Ensure(&b.scratch, len(page))
	copy(old, page[:used])

	// A run's pointer may overwrite one of sorted, but only one that has been read.
	b.pointers.items, b.pages.next, b.pages.free = b.pointers.items[:b.loose], start, page
	for len(sorted) > 0 {
		partition, filled := sorted[0].Partition(), lengthSize
		for ; len(sorted) > 0 && sorted[0].Partition() == partition; sorted = sorted[1:] {
			filled += copy(b.pages.free[filled:], itemAt(old, sorted[0].offset()-start.offset()))
		}
		at, _ := b.pages.Add(filled - lengthSize)
		b.pointers.items = append(b.pointers.items, Pointer(partition)<<addressBits|at)
	}
	b.loose = len(b.pointers.items)
	if len(b.pages.free)/(used/len(loose)) < worthwhile*b.partitions {
		b.pages.free = nil // what would still fit is too little to compact
	}
}

// Drain empties the buffer through write, which gets one or more whole records at a time.
func (b *Partitioned) Drain(ctx context.Context, write func(partition int, records []byte) error) error {
	b.scratch.Free()
	defer b.reset()
	if len(b.pointers.items) == 0 {
		return nil
	}
	return b.pointers.withScratch(func(scratch []Pointer) error {
		sorted, err := b.sort(ctx, b.pointers.items, scratch)
		if err != nil {
			return err
		}
		for batch := range slices.Chunk(sorted, touchAhead) {
			var touched byte
			for _, at := range batch {
				touched += b.pages.touch(at)
			}
			b.pages.touched = touched
			for _, at := range batch {
				if err := write(at.Partition(), b.pages.Item(at)); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (b *Partitioned) reset() {
	b.pointers.reset()
	b.pages.Reset()
	b.loose = 0
}

// sort is a stable radix sort by partition, from the lowest digit. It returns the array that holds the result.
func (b *Partitioned) sort(ctx context.Context, from, to []Pointer) ([]Pointer, error) {
	width := bits.Len(uint(b.partitions - 1))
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
			for _, p := range chunk {
				start := &starts[p>>shift&mask]
				to[*start] = p
				*start++
			}
		}
		from, to = to, from
	}
	return from, nil
}
