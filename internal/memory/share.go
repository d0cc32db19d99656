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
	own, common, _ := c.rooms()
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

// The methods from here to Reclaim need budget.mu.

// sharers returns how many consumers have a share, counting one that is about to hold records.
func (b *Budget) sharers(c *Consumer) int64 {
	if c != nil && (c.Records.bytes == 0 || c.closed) && (b == c.budget || b == c.budget.parent) {
		return int64(len(b.holders)) + 1
	}
	return int64(len(b.holders))
}

// share returns the part of the budget that each sharer may have. In a pool, what the members'
// own limits keep their consumers from using goes to the others.
func (b *Budget) share(c *Consumer) int64 {
	available, sharers := b.available(), max(b.sharers(c), 1)
	share := available / sharers
	for len(b.members) > 1 {
		left, unlimited := available, sharers
		for member := range b.members {
			if n := member.sharers(c); n > 0 && member.available()/n < share {
				left -= member.available()
				unlimited -= n
			}
		}
		if unlimited <= 0 || left/unlimited <= share {
			break
		}
		share = left / unlimited
	}
	return share
}

// headroom returns what a share leaves free, for the buffers that spill the records.
func headroom(share int64) int64 { return min(share/4, 4<<20) }

// room returns what all the sharers may still take for records, if each has that share.
func (b *Budget) room(c *Consumer, share int64) int64 {
	return b.available() - b.sharers(c)*headroom(share) - b.reserved
}

func (c *Consumer) share() int64 {
	share := c.budget.share(c)
	if pool := c.budget.parent; pool != nil {
		return min(share, pool.share(c))
	}
	return share
}

// rooms returns what is left of the consumer's share, and of its budget or its pool, whichever is fuller.
func (c *Consumer) rooms() (own, common int64, fuller *Budget) {
	share := c.share()
	own = share - headroom(share)
	if c.folds {
		own /= 3
	}
	fuller = c.budget
	if pool := c.budget.parent; pool != nil && pool.room(c, share) < fuller.room(c, share) {
		fuller = pool
	}
	return own - c.used(), fuller.room(c, share), fuller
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
	own, common, fuller := c.rooms()
	if own-max(common, 0) < c.share()/8 {
		return nil, 0
	}
	share = fuller.share(c)
	return slices.DeleteFunc(fuller.above(share), func(other *Consumer) bool { return other == c }), share
}

// above returns the consumers that exceed a share, the largest first. It needs b.mu.
func (b *Budget) above(share int64) (consumers []*Consumer) {
	for c := range b.holders {
		if c.exceeds(share) {
			consumers = append(consumers, c)
		}
	}
	slices.SortFunc(consumers, func(a, b *Consumer) int { return cmp.Compare(b.used(), a.used()) })
	return consumers
}

// Exceeds reports whether the consumer has more than a share, and enough records to be worth a spill.
func (c *Consumer) Exceeds(share int64) bool {
	c.budget.mu.Lock()
	defer c.budget.mu.Unlock()
	return c.exceeds(share)
}

func (c *Consumer) exceeds(share int64) bool { return c.used() > share && c.Records.bytes > 2*Floor }
