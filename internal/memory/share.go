package memory

import (
	"cmp"
	"context"
	"slices"
)

// A SpillFunc frees a consumer's records if it still Exceeds a share. It runs on the goroutine,
// and waits under the context, of the consumer that wants the memory. It reports false if it cannot be done now.
type SpillFunc func(ctx context.Context, share int64) bool

// Room returns how many more bytes of records the consumer may hold. It is negative if it should spill.
func (c *Consumer) Room() int64 {
	c.budget.mu.Lock()
	defer c.budget.mu.Unlock()
	own, common := c.rooms()
	return max(min(own, common), Floor-c.Records.bytes)
}

// Fits reports whether the consumer may hold n more bytes of records.
func (c *Consumer) Fits(n int64) bool { return n <= c.Room() }

// SetFolding has the consumer leave two thirds of its share free, or no longer. They are for
// an accumulator that grows as it is folded, and for the copies of itself that it outgrows.
func (c *Consumer) SetFolding(folds bool) {
	c.budget.mu.Lock()
	defer c.budget.mu.Unlock()
	c.folds = folds
}

// share returns the consumer's part of the budget, and how many have one, counting it. It needs budget.mu.
func (c *Consumer) share() (bytes, sharers int64) {
	sharers = int64(len(c.budget.holders))
	if c.Records.bytes == 0 || c.closed {
		sharers++
	}
	return c.budget.available() / sharers, sharers
}

// rooms returns what is left of the consumer's share, and of the whole budget. It needs budget.mu.
func (c *Consumer) rooms() (own, common int64) {
	share, sharers := c.share()
	headroom := min(share/4, 4<<20) // for the buffers that spill the records
	own = share - headroom
	if c.folds {
		own /= 3
	}
	return own - c.used(), c.budget.available() - sharers*headroom - c.budget.reserved
}

// Reclaim spills the consumer that is most above its share, if others leave this one well short of its own.
// It passes over those that cannot be spilled now, and reports whether it has freed any memory.
func (c *Consumer) Reclaim(ctx context.Context) bool {
	victims, share := c.victims()
	return slices.ContainsFunc(victims, func(other *Consumer) bool { return other.spill(ctx, share) })
}

// victims returns the consumers that Reclaim may spill, the largest first, and the share that they exceed.
func (c *Consumer) victims() (victims []*Consumer, share int64) {
	c.budget.mu.Lock()
	defer c.budget.mu.Unlock()
	share, _ = c.share()
	if own, common := c.rooms(); own-max(common, 0) < share/8 {
		return nil, 0
	}
	for other := range c.budget.holders {
		if other != c && other.exceeds(share) {
			victims = append(victims, other)
		}
	}
	slices.SortFunc(victims, func(a, b *Consumer) int { return cmp.Compare(b.used(), a.used()) })
	return victims, share
}

// Exceeds reports whether the consumer has more than a share, and enough records to be worth a spill.
func (c *Consumer) Exceeds(share int64) bool {
	c.budget.mu.Lock()
	defer c.budget.mu.Unlock()
	return c.exceeds(share)
}

func (c *Consumer) exceeds(share int64) bool { return c.used() > share && c.Records.bytes > 2*Floor }
