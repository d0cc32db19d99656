package packed

import (
	"context"
	"encoding/binary"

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
func NewKeyed(mem *memory.Consumer, order merge.Order) *Keyed {
	return &Keyed{pages: NewPages(mem), entries: list[Entry]{mem: mem}, order: order}
}

// Add copies a batch's records in, from one index up to another, while the task has room. It returns how many.
func (b *Keyed) Add(batch *record.Batch, from, to int) int {
	for i := from; i < to; i++ {
		span := &batch.Spans[i]
		key, n := batch.Key(span), lengthSize+span.Size()
		if !b.pages.Fits(n) && !b.pages.Grow(n) || b.entries.full() && !b.entries.grow() || b.order.Comparison != nil && !b.pay(key) {
			return i - from
		}
		at, item := b.pages.Add(n)
		binary.LittleEndian.PutUint32(item, uint32(len(key)))
		batch.AppendRecord(item[:lengthSize], span)
		if b.order.Hashed {
			b.entries.items = append(b.entries.items, Entry{merge.Hash(key), at})
		} else {
			b.entries.items = append(b.entries.items, Entry{keyPrefix(key), at})
		}
	}
	return to - from
}

// pay sets memory aside for a key's decoded form.
func (b *Keyed) pay(key []byte) bool {
	weight := b.weight + b.order.Comparison.Weight(key)
	if weight > b.paid {
		more := weight - b.paid + 16<<10
		if !b.pages.mem.Fits(more) {
			return false
		}
		b.pages.mem.Records.Charge(more)
		b.paid += more
	}
	b.weight = weight
	return true
}

// record returns a record's key and value together, and the key's length.
func (b *Keyed) record(at Pointer) (keyAndValue []byte, keyLen int) {
	item := b.pages.Item(at)
	return item[lengthSize:], int(binary.LittleEndian.Uint32(item))
}

func (b *Keyed) key(at Pointer) []byte {
	keyAndValue, keyLen := b.record(at)
	return keyAndValue[:keyLen:keyLen]
}

// Sort divides the records, as they were added, into up to that many parts, and sorts those at once.
// It calls sorted on the goroutine that sorted each part.
func (b *Keyed) Sort(ctx context.Context, parts int, sorted func(part int, records *Cursor) error) error {
	const minPart = 1 << 14 // records that repay waking another core
	n := len(b.entries.items)
	if n == 0 {
		return nil
	}
	parts = min(parts, max(n/minPart, 1))
	s := Sort{Ctx: ctx, Key: b.key}
	return b.entries.withScratch(func(scratch []Entry) error {
		return fork.Join(parts, func(part int) error {
			start, end := n*part/parts, n*(part+1)/parts
			records, err := b.sort(s, b.entries.items[start:end], scratch[start:end])
			if err != nil {
				return err
			}
			return sorted(part, records)
		})
	})
}

// sort merges entries that lie in a few ascending runs, as combined map outputs do, and sorts any others.
func (b *Keyed) sort(s Sort, entries, scratch []Entry) (*Cursor, error) {
	c := b.cursor(entries)
	switch {
	case b.order.Comparison != nil:
		return c, s.byComparison(entries, b.order.Comparison)
	case b.order.Hashed:
		c.sort, c.settled = s, 0
		return c, s.ByPrefix(entries, scratch)
	}
	if bounds := s.ascendingRuns(entries); bounds != nil {
		return c, s.mergeRuns(entries, scratch, bounds)
	}
	return c, s.byKeyPrefix(entries, scratch, 0, 0)
}

func (b *Keyed) cursor(entries []Entry) *Cursor {
	return &Cursor{b: b, entries: entries, settled: len(entries), out: record.NewBuilder(&b.pages.mem.Work)}
}

// A Cursor yields sorted records, in partition 0, until their buffer is reset. Its batches are copies, which outlast that.
type Cursor struct {
	b       *Keyed
	entries []Entry
	read    int
	// From settled on, entries are only in the order of their hashes. Their keys are compared as they come into the cache.
	settled int
	sort    Sort
	out     record.Builder
	_       [cacheLine]byte // keeps the cursors of two cores apart
}

// Rest returns another cursor of the records that this one has not yielded, and leaves this one's batch as it is.
func (c *Cursor) Rest() *Cursor {
	rest := c.b.cursor(c.entries[c.read:])
	rest.sort, rest.settled = c.sort, max(c.settled-c.read, 0)
	return rest
}

// Next implements record.Cursor.
func (c *Cursor) Next() (*record.Batch, error) {
	c.out.Reset(record.BatchSize)
	for full := false; !full && c.read < len(c.entries); c.read++ {
		if c.read%prefetchCount == 0 {
			coming := make([]Pointer, 0, prefetchCount)
			for _, e := range c.entries[c.read:min(len(c.entries), c.read+prefetchCount)] {
				coming = append(coming, e.Ref)
			}
			c.b.pages.Prefetch(coming)
		}
		if next := c.read + 1; c.read >= c.settled && next < len(c.entries) && c.entries[next].Prefix == c.entries[c.read].Prefix {
			n, err := c.sort.settle(c.entries[c.read:])
			if err != nil {
				return nil, err
			}
			c.settled = c.read + n
		}
		keyAndValue, keyLen := c.b.record(c.entries[c.read].Ref)
		full = c.out.Add(keyAndValue, keyLen, 0)
	}
	return c.out.Yield()
}

// Reset empties the buffer and frees its memory.
func (b *Keyed) Reset() {
	b.entries.reset()
	b.pages.Reset()
	b.pages.mem.Records.Charge(-b.paid)
	b.weight, b.paid = 0, 0
}
