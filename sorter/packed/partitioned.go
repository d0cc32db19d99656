package packed

import (
	"context"
	"math/bits"
	"slices"

	"github.com/sortshuffle/sortshuffle/internal/memory"
)

// Partitioned is a buffer that gives records back by partition, and within each in the order added.
//
// At first each record is an item with a pointer of its own. Once there are many, short records wait in a tray for
// their partition, and a full tray becomes one item. The trays stay in the cache, and there is less to sort and gather.
type Partitioned struct {
	pages      Pages
	pointers   list[Pointer]
	partitions int
	trays      memory.Buffer
	traySize   int
	filled     memory.Array[uint16] // of each tray
	touched    byte
}

const (
	minTray = 128
	maxTray = 1 << 10
)

// NewPartitioned returns a buffer for at most MaxPartitions.
func NewPartitioned(task *memory.Task, partitions int) *Partitioned {
	return &Partitioned{pages: NewPages(task), pointers: list[Pointer]{task: task}, partitions: partitions}
}

// Add copies a record in, or reports that the task has no room for it.
func (b *Partitioned) Add(partition int, record []byte) bool {
	const word = 16
	if b.traySize == 0 {
		return b.addWithoutTray(partition, record)
	}
	filled := &b.filled.Items[partition]
	if int(*filled)+max(len(record), word) > b.traySize {
		if *filled > 0 && !b.addItem(partition, b.tray(partition)) {
			return false
		}
		if *filled = 0; 2*len(record) > b.traySize {
			return b.addItem(partition, record)
		}
	}
	space := b.trays.Bytes[partition*b.traySize+int(*filled):]
	if *filled += uint16(len(record)); len(record) <= word && cap(record) >= word {
		*(*[word]byte)(space) = [word]byte(record[:word]) // faster than a call
	} else {
		copy(space, record)
	}
	return true
}

func (b *Partitioned) tray(partition int) []byte {
	return b.trays.Bytes[partition*b.traySize:][:b.filled.Items[partition]]
}

// addWithoutTray also makes the trays, once they would be small beside the records and the task's share.
func (b *Partitioned) addWithoutTray(partition int, record []byte) bool {
	task := b.pages.task
	if !b.pages.Fits(len(record)) && b.pages.bytes > int64(b.partitions)*minTray {
		size := task.RecordPortion(8*b.partitions, 1, maxTray)
		if size >= minTray && task.Fits(int64(2*size*b.partitions)) {
			b.traySize = size - cacheLine/4 // so that trays do not all fall in the same sets of the cache
			b.trays, b.filled = task.Records.Alloc(b.traySize*b.partitions), memory.Make[uint16](&task.Records, b.partitions)
			clear(b.filled.Items)
		}
	}
	return b.addItem(partition, record)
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

// Drain empties the buffer through write, which gets one or more whole records at a time.
func (b *Partitioned) Drain(ctx context.Context, write func(partition int, records []byte) error) error {
	defer b.reset()
	if len(b.pointers.items) == 0 {
		return nil
	}
	nextTray := 0
	writeTrays := func(below int) error { // a tray has its partition's last records
		for ; nextTray < min(below, len(b.filled.Items)); nextTray++ {
			if tray := b.tray(nextTray); len(tray) > 0 {
				if err := write(nextTray, tray); err != nil {
					return err
				}
			}
		}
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
				if err := writeTrays(at.Partition()); err != nil {
					return err
				}
				if err := write(at.Partition(), b.pages.Item(at)); err != nil {
					return err
				}
			}
		}
		return writeTrays(b.partitions)
	})
}

func (b *Partitioned) reset() {
	b.pointers.reset()
	b.pages.Reset()
	b.trays.Free()
	b.filled.Free()
	b.traySize = 0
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
