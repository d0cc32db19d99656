package packed

import (
	"context"
	"math/bits"
	"slices"

	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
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
	ahead      toucher
}

const (
	minTray = 128
	maxTray = 4 << 10
	// allTrays is about how much of the cache the trays can count on.
	allTrays = 8 << 20
	// minPerTray is the least records of the mean size that repay a tray's extra copy.
	minPerTray = 4
)

// NewPartitioned returns a buffer for at most MaxPartitions.
func NewPartitioned(task *memory.Task, partitions int) *Partitioned {
	return &Partitioned{pages: NewPages(task), pointers: list[Pointer]{task: task}, partitions: partitions}
}

// Add copies records in while the task has room, and returns how many.
func (b *Partitioned) Add(bytes []byte, spans []record.Span) int {
	for i := 0; ; i++ {
		if i += b.addToTrays(bytes, spans[i:]); i == len(spans) || !b.addPastTray(spans[i].Partition, spans[i].In(bytes)) {
			return i
		}
	}
}

// addToTrays takes records up to the first that its tray has no room for, and returns how many.
func (b *Partitioned) addToTrays(bytes []byte, spans []record.Span) int {
	const word = 16
	trays, size, filled := b.trays.Bytes, b.traySize, b.filled.Items
	if size == 0 {
		return 0
	}
	for i := range spans {
		span := &spans[i]
		n, used := span.End-span.Start, int(filled[span.Partition])
		if used+max(n, word) > size {
			return i
		}
		filled[span.Partition] = uint16(used + n)
		if at := span.Partition*size + used; n <= word && span.Start+word <= len(bytes) {
			*(*[word]byte)(trays[at : at+word : at+word]) = [word]byte(bytes[span.Start : span.Start+word : span.Start+word]) // faster than a call
		} else {
			copy(trays[at:], span.In(bytes))
		}
	}
	return len(spans)
}

// addPastTray empties the partition's tray, if it has one, and adds a record after what that held.
func (b *Partitioned) addPastTray(partition int, framed []byte) bool {
	if b.traySize == 0 {
		if !b.pages.Fits(len(framed)) {
			b.considerTrays()
		}
		return b.addItem(partition, framed)
	}
	filled := &b.filled.Items[partition]
	if *filled > 0 && !b.addItem(partition, b.tray(partition)) {
		return false
	}
	if *filled = 0; 2*len(framed) > b.traySize {
		return b.addItem(partition, framed)
	}
	*filled = uint16(copy(b.trays.Bytes[partition*b.traySize:], framed))
	return true
}

func (b *Partitioned) tray(partition int) []byte {
	return b.trays.Bytes[partition*b.traySize:][:b.filled.Items[partition]]
}

// considerTrays makes the trays, once they would hold several records each and be small beside the task's share.
func (b *Partitioned) considerTrays() {
	task, partitions := b.pages.task, int64(b.partitions)
	size := task.RecordPortion(8*b.partitions, 1, min(max(allTrays/b.partitions, 4*minTray), maxTray))
	if size < minTray || 4*b.pages.bytes < int64(size)*partitions ||
		size < minPerTray*b.pages.mean(len(b.pointers.items)) || !task.Fits(2*int64(size)*partitions) {
		return
	}
	b.traySize = size - cacheLine/4 // so that trays do not all fall in the same sets of the cache
	b.trays, b.filled = task.Records.Alloc(b.traySize*b.partitions), memory.Make[uint16](&task.Records, b.partitions)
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
		mean := b.pages.mean(len(sorted))
		for batch := range slices.Chunk(sorted, touchAhead) {
			for i, at := range batch {
				b.ahead.items[i] = b.pages.from(at)
			}
			b.ahead.touch(len(batch), mean)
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
