package task

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/fork"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// A Buffer holds a task's records, in memory and in spills. It does only what the task asks, under the task's lock.
type Buffer interface {
	// Add takes a batch's records from one index up to another, while its memory allows, and returns how many it took.
	Add(batch *record.Batch, from, to int) (int, error)
	// Spill moves the records in memory to disk, and returns their size there. It may run on any goroutine.
	Spill(forced bool) (int64, error)
	// SpillOne writes to disk a record that Add has refused though the memory held none.
	SpillOne(batch *record.Batch, i int) (int64, error)
	// Compact merges spills if there are many.
	Compact() error
	// Reset drops the records in memory.
	Reset()
}

// Spills sums up the times that a task moved its records to disk before its end.
type Spills struct {
	Count, Forced          int
	MemoryBytes, DiskBytes int64
	Time                   time.Duration
}

// buffering is the part of a Task that knows of its buffer.
type buffering struct {
	batchSize int
	added     int64 // records, in all
	reported  int   // spills that the observer has heard of

	turn     chan struct{} // the lock, which a wait can give up; it guards these two:
	buffer   Buffer
	buffered int64 // records in memory

	mu     sync.Mutex
	spills Spills
}

// Use gives the task its buffer.
func (t *Task) Use(buffer Buffer) {
	_ = t.Locked(func() error { // if the task has been stopped, so that this fails, its next call does too
		t.buffer = buffer
		return nil
	})
}

// Locked calls f with the buffer to itself, and then reports any spills. If f panics, the lock stays taken.
func (t *Task) Locked(f func() error) error {
	if !t.tryLock() && !t.lock(t.Ctx) {
		return t.Ctx.Err()
	}
	err := fault.ErrClosed
	if t.stopped.Load() == nil {
		err = f()
	}
	t.unlock()
	for err == nil && t.state != ended && t.reported < t.Spills().Count {
		t.reported++
		t.config.Observer.Observe(Spilled, nil)
	}
	return err
}

func (t *Task) tryLock() bool {
	select {
	case t.turn <- struct{}{}:
		return true
	default:
		return false
	}
}

// lock waits for the lock, until the task or the waiter is cancelled.
func (t *Task) lock(waiter context.Context) bool {
	select {
	case t.turn <- struct{}{}:
		return true
	case <-t.Ctx.Done():
	case <-waiter.Done():
	}
	return false
}

func (t *Task) unlock() {
	<-t.turn
	t.freeIfStopped()
}

// Buffered returns how many records the buffer has taken since it last spilled. It needs the lock.
func (t *Task) Buffered() int64 { return t.buffered }

// Spills returns the totals so far, with the spills that other tasks have made of this one.
func (t *Task) Spills() Spills {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.spills
}

// untilForced returns how many of n more records may be added before a spill is forced.
func (t *Task) untilForced(n int) int {
	if every := t.config.SpillRecords; every > 0 {
		return int(min(int64(n), every-t.added%every))
	}
	return n
}

// Put moves a batch to the buffer. When that is full, it gets memory from another task, or else spills.
func (t *Task) Put(batch *record.Batch) error {
	return t.put(len(batch.Spans),
		func(from, to int) (int, error) { return t.buffer.Add(batch, from, to) },
		func(i int) (int64, error) { return t.buffer.SpillOne(batch, i) })
}

// PutColumns is Put for n records in a form of the caller's, and counts them. Add is called as the buffer's own
// would be, and must take some if the task has none Buffered.
func (t *Task) PutColumns(n int, add func(from, to int) (int, error)) error {
	if err := t.put(n, add, nil); err != nil {
		return err
	}
	t.Records += int64(n)
	return nil
}

func (t *Task) put(n int, add func(from, to int) (int, error), spillOne func(i int) (int64, error)) error {
	for from := 0; from < n; {
		to := from + t.untilForced(n-from)
		taken, empty, err := t.add(add, from, to)
		switch {
		case err != nil, from+taken == to, t.Memory.Reclaim(t.Ctx):
		case empty:
			taken = 1
			err = t.spillOwn(false, func() (int64, error) { return spillOne(from) })
		default:
			err = t.Spill(false)
		}
		from += taken
		t.added += int64(taken)
		if every := t.config.SpillRecords; err == nil && taken > 0 && every > 0 && t.added%every == 0 {
			err = t.Spill(true)
		}
		if err != nil {
			return err
		}
	}
	return t.Ctx.Err()
}

// add also reports whether the buffer is left with no record.
func (t *Task) add(add func(from, to int) (int, error), from, to int) (taken int, empty bool, err error) {
	err = t.Locked(func() (err error) {
		taken, err = add(from, to)
		t.buffered += int64(taken)
		empty = t.buffered == 0
		return err
	})
	return taken, empty, err
}

// Spill moves the records in memory to disk, if there are any.
func (t *Task) Spill(forced bool) error { return t.spillOwn(forced, nil) }

// spillOwn is spill for the owner, who also merges the spills.
func (t *Task) spillOwn(forced bool, write func() (int64, error)) error {
	return t.Locked(func() error {
		if err := t.spill(forced, write); err != nil {
			return err
		}
		defer t.addTime(time.Now())
		return t.buffer.Compact()
	})
}

// spill empties the memory, by write or else by the buffer's Spill. It needs the lock.
func (t *Task) spill(forced bool, write func() (int64, error)) error {
	if write == nil && t.buffered == 0 {
		return nil
	}
	if write == nil {
		write = func() (int64, error) { return t.buffer.Spill(forced) }
	}
	defer t.addTime(time.Now())
	memoryBytes := t.Memory.Held()
	diskBytes, err := write()
	if err != nil {
		return err
	}
	t.dropRecords()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.spills.Count++
	t.spills.MemoryBytes += memoryBytes
	t.spills.DiskBytes += diskBytes
	if forced {
		t.spills.Forced++
	}
	return nil
}

func (t *Task) addTime(start time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.spills.Time += time.Since(start)
}

// dropRecords needs the lock.
func (t *Task) dropRecords() {
	if t.buffer != nil {
		t.buffer.Reset()
	}
	t.buffered = 0
}

// spillForOther is the task's memory.SpillFunc. If the spill fails, this task fails, and the other has its memory all the same.
func (t *Task) spillForOther(other context.Context, share int64) (freed bool) {
	if !t.tryLock() && (t.config.CallsUser || !t.lock(other)) {
		return false
	}
	defer t.unlock()
	if t.stopped.Load() == nil && t.Memory.Exceeds(share) { // it may have spilled during the wait
		t.spillOrHalt()
	}
	return true
}

func (t *Task) spillOrHalt() {
	var result fork.Result
	defer func() {
		if result.Failed() {
			t.halt(&result)
		}
	}()
	result.Run(func() error {
		if err := t.spill(false, nil); err != nil {
			return fmt.Errorf("spilling to free memory for another task: %w", err)
		}
		t.dropRecords() // a buffer may hold memory and no record
		return nil
	})
}

// PrepareMerge gets a task that has spilled its share of the budget, so that one pass can merge many runs.
func (t *Task) PrepareMerge() {
	if t.Spills().Count > 0 {
		t.Memory.Reclaim(t.Ctx)
	}
}
