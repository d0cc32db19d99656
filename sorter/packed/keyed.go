package packed

import (
	"context"
	"encoding/binary"
	"io"

	"github.com/sortshuffle/sortshuffle/internal/fork"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/merge"
)

// Keyed is a buffer that gives records back by key, and equal keys in the order added.
type Keyed struct {
	pages   Pages // each item is the key's length, the key and the value
	entries list[Entry]
	order   merge.Order
	weight  int64 // that order needs for the keys
	paid    int64 // of weight, in advance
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

// Sort cuts the records, as they were added, into up to that many parts, and sorts those at once.
// It calls sorted with each part's number and cursor, on the goroutine that sorted it.
func (b *Keyed) Sort(ctx context.Context, parts int, sorted func(part int, c record.Cursor) error) error {
	const minPart = 1 << 14 // records that repay waking another core
	n := b.Len()
	if n == 0 {
		return nil
	}
	parts = min(parts, max(n/minPart, 1))
	s := Sort{Ctx: ctx, Key: b.key}
	return b.entries.withScratch(func(scratch []Entry) error {
		return fork.Join(parts, func(part int) error {
			start, end := n*part/parts, n*(part+1)/parts
			c, err := b.sort(s, b.entries.items[start:end], scratch[start:end])
			if err != nil {
				return err
			}
			return sorted(part, c)
		})
	})
}

// sort merges entries that lie in a few sorted stretches, as combined map outputs do, and sorts any others.
func (b *Keyed) sort(s Sort, entries, scratch []Entry) (record.Cursor, error) {
	if b.order != nil {
		return b.cursor(entries), s.byOrder(entries, b.order)
	}
	var cursors []record.Cursor
	for _, stretch := range s.stretches(entries) {
		cursors = append(cursors, b.cursor(stretch))
	}
	if cursors != nil {
		return merge.NewTree(nil).Merge(cursors), nil
	}
	return b.cursor(entries), s.byKeyPrefix(entries, scratch, 0, 0)
}

func (b *Keyed) cursor(entries []Entry) *cursor {
	return &cursor{b: b, entries: entries, mean: b.pages.mean(b.Len())}
}

// A cursor yields sorted records until their buffer is reset.
type cursor struct {
	b          *Keyed
	entries    []Entry
	read, mean int
	ahead      toucher
	_          [cacheLine]byte // keeps the cursors of two cores apart
}

func (c *cursor) Next() (key, value []byte, err error) {
	rest := c.entries[c.read:]
	if len(rest) == 0 {
		return nil, nil, io.EOF
	}
	if c.read%touchAhead == 0 {
		batch := rest[:min(len(rest), touchAhead)]
		for i, e := range batch {
			c.ahead.items[i] = c.b.pages.from(e.Ref)
		}
		c.ahead.touch(len(batch), c.mean)
	}
	c.read++
	key, value = c.b.record(rest[0].Ref)
	return key, value, nil
}

// Reset empties the buffer and frees its memory.
func (b *Keyed) Reset() {
	b.entries.reset()
	b.pages.Reset()
	b.pages.task.Records.Charge(-b.paid)
	b.weight, b.paid = 0, 0
}
