package memory

import "math/bits"

// A Task is one goroutine's claim on a budget. Its accounts never refuse:
// a task stays within its share by asking Fits before it grows Records.
type Task struct {
	Records Account // what the task could spill
	Work    Account // what it needs in order to make progress

	budget   *Budget
	shares   bool
	closed   bool
	lent     int // goroutines that use its buffers
	promised int64
	peak     int64
	buffers  [][]byte // by slot, so that Close finds them all
	vacant   []int    // slots to use again
}

// An Account counts one kind of a task's memory.
type Account struct {
	task  *Task
	bytes int64
}

// Open starts a task. Only a task that buffers records takes a share of the budget.
func (b *Budget) Open(buffersRecords bool) *Task {
	t := &Task{budget: b, shares: buffersRecords}
	t.Records.task, t.Work.task = t, t
	b.tasks.Add(1)
	if t.shares {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.sharers++
	}
	return t
}

// Room returns how many more bytes of records the task may hold. It is negative if the task should spill.
func (t *Task) Room() int64 {
	b := t.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	own := b.share() - b.headroom() - t.used()
	common := b.limit - b.sharers*b.headroom() - b.reserved
	return max(min(own, common), Floor-t.Records.bytes)
}

// Fits reports whether the task may hold n more bytes of records.
func (t *Task) Fits(n int64) bool { return n <= t.Room() }

// Portion returns a size for a working buffer: the power of two at or below
// a divisor of the task's share, held between least and most.
func (t *Task) Portion(divisor, least, most int) int {
	return portion(t.budget.limit/max(t.budget.tasks.Load(), 1), divisor, least, most)
}

// RecordPortion is Portion for a buffer of records. It goes by what the task can have now,
// which is less than its share while other tasks hold more than theirs.
func (t *Task) RecordPortion(divisor, least, most int) int {
	return portion(t.Room()+t.Held(), divisor, least, most)
}

func portion(whole int64, divisor, least, most int) int {
	size := min(max(whole/int64(divisor), int64(least)), int64(most))
	return 1 << (bits.Len64(uint64(size)) - 1)
}

// Cores returns how many goroutines the task can keep busy without taking a core from another task.
func (t *Task) Cores() int {
	const most = 4
	return min(max(t.budget.cores/int(max(t.budget.tasks.Load(), 1)), 1), most)
}

// Lend notes that another goroutine uses the task's buffers, until it calls done.
func (t *Task) Lend() (done func()) {
	t.addLent(1)
	return func() { t.addLent(-1) }
}

func (t *Task) addLent(n int) {
	b := t.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	t.lent, b.lent = t.lent+n, b.lent+n
	b.returned.Broadcast()
}

// Held returns the bytes of records that the task holds.
func (t *Task) Held() int64 { return t.Records.bytes }

// Peak returns the most that the task has reserved.
func (t *Task) Peak() int64 { return t.peak }

// Close waits for what the task has lent, and releases all that it holds. Its buffers must be in no other use.
func (t *Task) Close() { t.end(true) }

// Revoke ends a task from another goroutine. Its buffers may be in use, so the collector gets them.
func (t *Task) Revoke() { t.end(false) }

func (t *Task) end(recycle bool) {
	b := t.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	for recycle && t.lent > 0 {
		b.returned.Wait()
	}
	if t.closed {
		return
	}
	t.closed = true
	b.tasks.Add(-1)
	if t.shares {
		b.sharers--
	}
	b.reserved -= t.used()
	b.promised -= t.promised
	for _, buffer := range t.buffers {
		if recycle && buffer != nil {
			b.idle.put(buffer)
		}
	}
	t.buffers = nil
	b.trim()
	if b.tasks.Load() == 0 && b.idle.bytes > 0 {
		b.expirePool()
	}
}

func (t *Task) used() int64 { return t.Records.bytes + t.Work.bytes }

// Charge counts n bytes that the task allocated by itself. A negative n gives them back.
func (a *Account) Charge(n int64) {
	b := a.task.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	a.add(n)
	b.trim()
}

// Promise sets n bytes aside for a later Alloc. A negative n takes the promise back.
// Unlike Charge it leaves the pool alone, which likely holds that very buffer.
func (a *Account) Promise(n int64) {
	t := a.task
	t.budget.mu.Lock()
	defer t.budget.mu.Unlock()
	a.add(n)
	if !t.closed {
		t.promised += n
		t.budget.promised += n
	}
}

func (a *Account) add(n int64) {
	t, b := a.task, a.task.budget
	a.bytes += n
	if !t.closed {
		b.reserved += n
		t.peak, b.peak = max(t.peak, t.used()), max(b.peak, b.reserved)
	}
}

// trim keeps what is allocated, in use or pooled, within the limit.
func (b *Budget) trim() { b.idle.shrink(b.limit - (b.reserved - b.promised)) }
