package packed

import (
	"context"
	"encoding/binary"
	"io"

	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/merge"
)

// Keyed is a buffer that gives records back by key, and equal keys in the order added.
// After Sort it is a record.Cursor.
type Keyed struct {
	pages   Pages // each item is the key's length, the key and the value
	entries list[Entry]
	order   merge.Order
	weight  int64 // that order needs for the keys
	paid    int64 // of weight, in advance
	read    int   // entries
}

// NewKeyed returns an empty buffer.
func NewKeyed(task *memory.Task, order merge.Order) *Keyed {
	return &Keyed{pages: NewPages(task), entries: list[Entry]{task: task}, order: order}
}

// Len returns the number of records.
func (b *Keyed) Len() int { return len(b.entries.items) }

// Add copies a record in, or reports that the task has no room for it.
func (b *Keyed) Add(key, value []byte) bool {
	n := lengthSize + len(key) + len(value)
	if !b.pages.Fits(n) && !b.pages.Grow(n) || b.entries.full() && !b.entries.grow() || b.order != nil && !b.pay(key) {
		return false
	}
	at, item := b.pages.Add(n)
	binary.LittleEndian.PutUint32(item, uint32(len(key)))
	copy(item[lengthSize:], key)
	copy(item[lengthSize+len(key):], value)
	b.entries.items = append(b.entries.items, Entry{keyPrefix(key), at})
	return true
}

// pay sets memory aside for a key's decoded form.
func (b *Keyed) pay(key []byte) bool {
	weight := b.weight + b.order.Weight(len(key))
	if weight > b.paid {
		more := weight - b.paid + 16<<10
		if !b.pages.task.Fits(more) {
			return false
		}
		b.pages.task.Records.Charge(more)
		b.paid += more
	}
	b.weight = weight
	return true
}

func (b *Keyed) record(at Pointer) (key, value []byte) {
	item := b.pages.Item(at)
	end := lengthSize + int(binary.LittleEndian.Uint32(item))
	return item[lengthSize:end:end], item[end:]
}

func (b *Keyed) key(at Pointer) []byte {
	key, _ := b.record(at)
	return key
}

// Sort orders the records for Next, on up to that many goroutines.
func (b *Keyed) Sort(ctx context.Context, cores int) error {
	s := Sort{Ctx: ctx, Cores: cores, Key: b.key}
	switch {
	case b.Len() < 2:
		return nil
	case b.order != nil:
		return s.byOrder(b.entries.items, b.order)
	}
	return b.entries.withScratch(func(scratch []Entry) error { return s.byKeyPrefix(b.entries.items, scratch, 0, 0) })
}

// Next implements record.Cursor.
func (b *Keyed) Next() (key, value []byte, err error) {
	rest := b.entries.items[b.read:]
	if len(rest) == 0 {
		return nil, nil, io.EOF
	}
	if b.read%touchAhead == 0 {
		var touched byte
		for _, e := range rest[:min(len(rest), touchAhead)] {
			touched += b.pages.touch(e.Ref)
		}
		b.pages.touched = touched
	}
	b.read++
	key, value = b.record(rest[0].Ref)
	return key, value, nil
}

// Reset empties the buffer and frees its memory.
func (b *Keyed) Reset() {
	b.entries.reset()
	b.pages.Reset()
	b.pages.task.Records.Charge(-b.paid)
	b.weight, b.paid, b.read = 0, 0, 0
}
