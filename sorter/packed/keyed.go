package packed

import (
	"context"
	"encoding/binary"

	"github.com/sortshuffle/sortshuffle/internal/fork"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/prefix"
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
	// Prefixes are taken past the start that all keys share. Those of the first entries are stale if that has shrunk since.
	shared prefix.Shared
	stale  int
}

// NewKeyed returns an empty buffer.
func NewKeyed(mem *memory.Consumer, order merge.Order) *Keyed {
	return &Keyed{pages: NewPages(mem), entries: list[Entry]{mem: mem}, order: order}
}

// Add copies a batch's records in, from one index up to another, while the task has room. It returns how many.
func (b *Keyed) Add(batch *record.Batch, from, to int) int {
	spans, before := batch.Spans[from:to], len(b.entries.items)
	for rest := spans; len(rest) > 0; {
		room := b.makeRoom(batch, rest)
		if room == 0 {
			break
		}
		rest = rest[b.addToPage(batch.Bytes, rest[:room]):]
	}
	added := b.entries.items[before:]
	switch {
	case b.order.Hashed:
		for i := range added {
			added[i].Prefix = merge.Hash(batch.Key(&spans[i]))
		}
	case b.order.Comparison == nil:
		b.takePrefixes(added, batch, spans)
	}
	return len(added)
}

// makeRoom makes room for the first of some records, and returns how many of them addToPage may try.
func (b *Keyed) makeRoom(batch *record.Batch, spans []record.Span) int {
	n := lengthSize + spans[0].Size()
	switch {
	case !b.pages.Fits(n) && !b.pages.Grow(n), b.entries.full() && !b.entries.grow():
		return 0
	case b.order.Comparison == nil:
		return min(len(spans), cap(b.entries.items)-len(b.entries.items))
	case b.pay(batch.Key(&spans[0])):
		return 1
	}
	return 0
}

// addToPage takes records up to the first that the last page has no room for, and returns how many.
func (b *Keyed) addToPage(bytes []byte, spans []record.Span) (count int) {
	const header = 2 * lengthSize
	entries := b.entries.items[len(b.entries.items):][:len(spans)]
	free, used := b.pages.free, 0
	for ; count < len(spans); count++ {
		s := &spans[count]
		keyLen, size := s.KeyEnd-s.Start, s.Size()
		if header+size > len(free)-used {
			break
		}
		item := free[used:]
		entries[count].Ref = b.pages.next + Pointer(used)
		used += header + size
		binary.LittleEndian.PutUint64(item, uint64(keyLen)<<32|uint64(lengthSize+size)) // the item's length, and then the key's
		if s.Value == s.KeyEnd {
			copy(item[header:], bytes[s.Start:s.End])
		} else {
			copy(item[header:], bytes[s.Start:s.KeyEnd])
			copy(item[header+keyLen:], bytes[s.Value:s.End])
		}
	}
	b.pages.use(used, count)
	b.entries.items = b.entries.items[:len(b.entries.items)+count]
	return count
}

// takePrefixes gives the last entries the prefixes of their keys.
func (b *Keyed) takePrefixes(entries []Entry, batch *record.Batch, spans []record.Span) {
	for i := range entries {
		key := batch.Key(&spans[i])
		if !b.shared.Starts(key) {
			b.shared.Narrow(key)
			b.stale = len(b.entries.items) - len(entries) + i
		}
		entries[i].Prefix = keyPrefix(key[b.shared.Len():])
	}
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
	if err := s.takePrefixes(b.entries.items[:b.stale], b.shared.Len()); err != nil {
		return err
	}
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
	c := &Cursor{b: b, entries: entries, settled: len(entries), out: record.NewBuilder(&b.pages.mem.Work)}
	switch {
	case b.order.Comparison != nil:
		return c, s.byComparison(entries, b.order.Comparison)
	case b.order.Hashed:
		c.sort, c.settled = s, 0
		return c, s.byHash(entries, scratch)
	}
	if bounds := s.ascendingRuns(entries); bounds != nil {
		return c, s.mergeRuns(entries, scratch, bounds)
	}
	return c, s.byKeyPrefix(entries, scratch, b.shared.Len(), 0)
}

// Reset empties the buffer and frees its memory.
func (b *Keyed) Reset() {
	b.entries.reset()
	b.pages.Reset()
	b.pages.mem.Records.Charge(-b.paid)
	b.weight, b.paid = 0, 0
	b.shared, b.stale = prefix.Shared{}, 0
}
