package memory

import "math/bits"

// A Consumer is one task's claim on a budget. Its accounts never refuse:
// a task stays within its share by asking Fits before it grows Records.
type Consumer struct {
	Records Account // what the task could spill
	Work    Account // what it needs in order to make progress

	budget *Budget
	spill  SpillFunc

	// Guarded by budget.mu:
	folds    bool
	started  bool // it has held records
	closed   bool
	helpers  int // goroutines that use its buffers
	promised int64
	peak     int64
	buffers  [][]byte // by slot, so that Close finds them all
	vacant   []int    // slots to use again
}

// An Account counts one kind of a consumer's memory.
type Account struct {
	consumer *Consumer
	bytes    int64
}

// Consumer returns whose account it is.
func (a *Account) Consumer() *Consumer { return a.consumer }

// Open returns a new consumer. Spill may be nil if it will hold no records.
func (b *Budget) Open(spill SpillFunc) *Consumer {
	c := &Consumer{budget: b, spill: spill}
	c.Records.consumer, c.Work.consumer = c, c
	for level := range b.levels {
		level.consumers.Add(1)
	}
	return c
}

// Portion returns a size for a working buffer: the power of two at or below a divisor of
// the budget for each open consumer, held between least and most.
func (c *Consumer) Portion(divisor, least, most int) int {
	return portion(min(c.budget.perConsumer(), c.budget.root.perConsumer()), divisor, least, most)
}

func (b *Budget) perConsumer() int64 { return b.limit.Load() / max(b.consumers.Load(), 1) }

// RecordPortion is Portion for a buffer of records. It goes by what the consumer can have now,
// which is less than its share while others hold more than theirs.
func (c *Consumer) RecordPortion(divisor, least, most int) int {
	return portion(c.Room()+c.Held(), divisor, least, most)
}

func portion(whole int64, divisor, least, most int) int {
	size := min(max(whole/int64(divisor), int64(least)), int64(most))
	return 1 << (bits.Len64(uint64(size)) - 1)
}

// Cores returns how many goroutines the task can keep busy without taking a core from another task.
func (c *Consumer) Cores() int {
	const most = 4
	return min(max(c.budget.cores/int(max(c.budget.root.consumers.Load(), 1)), 1), most)
}

// AddHelper notes that another goroutine uses the consumer's buffers, until it calls done.
func (c *Consumer) AddHelper() (done func()) {
	c.addHelpers(1)
	return func() { c.addHelpers(-1) }
}

func (c *Consumer) addHelpers(n int) {
	b := c.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	c.helpers += n
	b.helpers += n
	b.returned.Broadcast()
}

// Held returns the bytes of records that the consumer holds.
func (c *Consumer) Held() int64 {
	c.budget.mu.Lock()
	defer c.budget.mu.Unlock()
	return c.Records.bytes
}

// Peak returns the most that the consumer has reserved.
func (c *Consumer) Peak() int64 {
	c.budget.mu.Lock()
	defer c.budget.mu.Unlock()
	return c.peak
}

// Close waits for the consumer's helpers, and releases all that it holds. Its buffers must be in no other use.
func (c *Consumer) Close() { c.end(true) }

// Revoke is Close for a consumer whose buffers may be in use. They go to the collector, and are not used again.
func (c *Consumer) Revoke() { c.end(false) }

func (c *Consumer) end(recycle bool) {
	b := c.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	for recycle && c.helpers > 0 {
		b.returned.Wait()
	}
	if c.closed {
		return
	}
	c.closed = true
	for level := range b.levels {
		level.remove(c)
	}
	for _, buffer := range c.buffers {
		if recycle && buffer != nil {
			b.idle.put(buffer)
		}
	}
	c.buffers = nil
	b.trim()
	if b.root.consumers.Load() == 0 && b.idle.bytes+b.root.setAside > 0 {
		b.expireIdle()
	}
}

// remove needs b.mu.
func (b *Budget) remove(c *Consumer) {
	delete(b.holders, c)
	if c.started {
		b.started--
	}
	b.reserved -= c.used()
	b.promised -= c.promised
	if b.consumers.Add(-1) == 0 {
		b.mostStarted = 0
	}
}

func (c *Consumer) used() int64 { return c.Records.bytes + c.Work.bytes }

// Charge counts n bytes that the task allocated by itself. A negative n gives them back.
func (a *Account) Charge(n int64) {
	b := a.consumer.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	a.add(n)
	b.trim()
}

// Promise sets n bytes aside for a later Alloc. A negative n takes the promise back.
// Unlike Charge it drops no pooled buffer, since that very one is likely among them.
func (a *Account) Promise(n int64) {
	c := a.consumer
	c.budget.mu.Lock()
	defer c.budget.mu.Unlock()
	a.add(n)
	if c.closed {
		return
	}
	c.promised += n
	for level := range c.budget.levels {
		level.promised += n
	}
}

func (a *Account) add(n int64) {
	c := a.consumer
	a.bytes += n
	if c.closed {
		return
	}
	c.peak = max(c.peak, c.used())
	for level := range c.budget.levels {
		level.reserved += n
		level.peak = max(level.peak, level.reserved+level.host)
	}
	if a == &c.Records && (a.bytes == 0 || a.bytes == n) {
		c.setHolding(a.bytes != 0)
	}
}

// setHolding notes whether the consumer holds records. It needs budget.mu.
func (c *Consumer) setHolding(holds bool) {
	for level := range c.budget.levels {
		if !holds {
			delete(level.holders, c)
			continue
		}
		level.holders[c] = struct{}{}
		if !c.started {
			level.started++
			level.mostStarted = max(level.mostStarted, level.started)
		}
	}
	c.started = c.started || holds
}
