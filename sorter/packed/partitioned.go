package packed

import (
	"context"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/sortshuffle/sortshuffle/internal/memory"
)

// Partitioned is a buffer that gives records back by partition, and within each in the order added.
//
// At first each record is an item with a pointer of its own. Once partitions hold many, a new item gets
// room to spare, which its partition's next records fill: there is less to sort, and Drain misses the cache less.
type Partitioned struct {
	pages      Pages
	pointers   list[Pointer]
	partitions int
	tails      memory.Array[tail]
	touched    byte
}

// A tail is the unfilled end of a partition's last item.
type tail struct {
	at           Pointer
	filled, left uint32
}

const (
	minRoomy = 128
	maxRoomy = 2 << 10
	// spareShare bounds the room left unfilled, as a part of all items.
	spareShare = 8
)

// NewPartitioned returns a buffer for at most MaxPartitions.
func NewPartitioned(task *memory.Task, partitions int) *Partitioned {
	return &Partitioned{pages: NewPages(task), pointers: list[Pointer]{task: task}, partitions: partitions}
}

// Add copies a record in, or reports that the task has no room for it.
func (b *Partitioned) Add(partition int, record []byte) bool {
	const word = 16
	if partition >= len(b.tails.Items) || uint(len(record)-1) >= uint(b.tails.Items[partition].left) {
		return b.addItem(partition, record)
	}
	t := &b.tails.Items[partition]
	space := b.pages.from(t.at)
	if len(record) <= word && t.left >= word && cap(record) >= word {
		*(*[word]byte)(space) = [word]byte(record[:word]) // faster than a call
	} else {
		copy(space, record)
	}
	n := uint32(len(record))
	t.at, t.filled, t.left = t.at+Pointer(n), t.filled+n, t.left-n
	return true
}

func (b *Partitioned) addItem(partition int, record []byte) bool {
	size := len(record)
	if roomy := int(min(b.pages.bytes/int64(spareShare*b.partitions), maxRoomy)); roomy >= max(minRoomy, 2*size) && b.haveTails() {
		size = roomy - roomy%max(size, 1)
	}
	if !b.pages.Fits(size) && !b.pages.Grow(size) || b.pointers.full() && !b.pointers.grow() {
		return false
	}
	at, item := b.pages.Add(size)
	n := copy(item, record)
	b.pointers.items = append(b.pointers.items, Pointer(partition)<<addressBits|at)
	if b.tails.Items != nil {
		b.cut(b.tails.Items[partition])
		b.tails.Items[partition] = tail{at + Pointer(lengthSize+n), uint32(n), uint32(size - n)}
	}
	return true
}

func (b *Partitioned) haveTails() bool {
	if task := b.pages.task; b.tails.Items == nil && task.Fits(memory.SizeOf[tail](b.partitions)) {
		b.tails = memory.Make[tail](&task.Records, b.partitions)
		clear(b.tails.Items)
	}
	return b.tails.Items != nil
}

// cut shortens an item to what was filled.
func (b *Partitioned) cut(t tail) {
	if t.left > 0 {
		binary.LittleEndian.PutUint32(b.pages.from(t.at-Pointer(lengthSize+t.filled)), t.filled)
	}
}

// Drain empties the buffer through write, which gets one or more whole records at a time.
func (b *Partitioned) Drain(ctx context.Context, write func(partition int, records []byte) error) error {
	defer b.reset()
	for _, t := range b.tails.Items {
		b.cut(t)
	}
	if len(b.pointers.items) == 0 {
		return nil
	}
	return b.pointers.withScratch(func(scratch []Pointer) error {
		sorted, err := b.sort(ctx, b.pointers.items, scratch)
		if err != nil {
			return err
		}
		reach := b.pages.reach(len(sorted))
		for batch := range slices.Chunk(sorted, touchAhead) {
			var touched byte
			for _, at := range batch {
				touched += b.pages.touch(at, reach)
			}
			b.touched = touched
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
	b.tails.Free()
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
