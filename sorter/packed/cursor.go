package packed

import (
	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// A Cursor yields a Keyed's sorted records, in partition 0, until that is reset. Its batches are copies, which outlast that.
type Cursor struct {
	b          *Keyed
	entries    []Entry
	read       int
	prefetched int
	// From settled on, entries are only in the order of their hashes. Their keys are compared as they come into the cache.
	settled int
	sort    Sort
	out     record.Builder
	_       [cacheLine]byte // keeps the cursors of two cores apart
}

// Next implements record.Cursor.
func (c *Cursor) Next() (*record.Batch, error) {
	c.out.Reset(record.BatchSize)
	for full := false; !full && c.read < len(c.entries); {
		coming, err := c.coming()
		if err != nil {
			return nil, err
		}
		for i := 0; i < len(coming) && !full; i++ {
			keyAndValue, keyLen := c.b.record(coming[i].Ref)
			full = c.out.Add(keyAndValue, keyLen, 0)
			c.read++
		}
	}
	return c.out.Yield()
}

// Drain writes the records that the cursor has not yielded, and leaves its last batch as it is.
func (c *Cursor) Drain(w *block.Writer) error {
	for c.read < len(c.entries) {
		coming, err := c.coming()
		if err != nil {
			return err
		}
		for _, e := range coming {
			keyAndValue, keyLen := c.b.record(e.Ref)
			if err := w.WriteRecord(0, keyAndValue[:keyLen], keyAndValue[keyLen:]); err != nil {
				return err
			}
		}
		c.read += len(coming)
	}
	return nil
}

// coming returns the next few entries, whose records are in the cache and in their final order.
func (c *Cursor) coming() ([]Entry, error) {
	if c.read < c.prefetched {
		return c.entries[c.read:c.prefetched], nil
	}
	c.prefetched = min(c.read+prefetchCount, len(c.entries))
	coming := c.entries[c.read:c.prefetched]
	var pointers [prefetchCount]Pointer
	for i, e := range coming {
		pointers[i] = e.Ref
	}
	c.b.pages.Prefetch(pointers[:len(coming)])
	return coming, c.settle()
}

// settle orders by their keys the prefetched entries that have the same hash, with any later ones that have it too.
func (c *Cursor) settle() error {
	for ; c.settled < min(c.prefetched, len(c.entries)-1); c.settled++ {
		if c.entries[c.settled].Prefix != c.entries[c.settled+1].Prefix {
			continue
		}
		n, err := c.sort.settle(c.entries[c.settled:])
		if err != nil {
			return err
		}
		c.settled += n - 1
	}
	return nil
}
