// Package task is the one loop under every writer, reader and sorter. It passes batches to a buffer,
// decides when that spills, keeps the first error, and frees memory and files at the end.
//
// One goroutine, the owner, makes a task's calls. Others may stop the task, or spill it to get its memory.
// So its buffer has a lock, which the owner holds for one batch at a time, and never while it calls an observer.
package task

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/sortshuffle/sortshuffle/internal/disk"
	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/fork"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// A state is where a task is in its life, as its owner sees it.
type state uint8

const (
	unopened state = iota
	idle           // between calls
	inCall         // a call that finds this state follows a panic, or comes from a callback
	ended
)

// An Event is what an Observer hears of.
type Event uint8

// The last three end the task.
const (
	Progressed Event = iota // by another 65,536 records
	Spilled
	Finished
	Aborted
	Failed
)

// An Observer is called on the owner's goroutine.
type Observer interface {
	// Describe adds to an error which task it is of.
	Describe(err error) error
	// Observe gets an error only with Failed.
	Observe(event Event, err error)
}

// Named is an Observer that only puts itself before errors.
type Named string

// Describe implements Observer.
func (n Named) Describe(err error) error { return fmt.Errorf("%s: %w", n, err) }

// Observe implements Observer.
func (Named) Observe(Event, error) {}

// Config sets up a Task.
type Config struct {
	Budget   *memory.Budget
	Area     *disk.Area
	Observer Observer
	// SpillRecords, if set, forces a spill after every so many records.
	SpillRecords int64
	// CallsUser says that the buffer may run the user's code, so that no other task must wait for its lock.
	CallsUser bool
}

// A Task is usable once it is open. Its owner puts each call of the user's between Enter and Leave.
type Task struct {
	Ctx    context.Context
	Memory *memory.Consumer
	Files  *disk.Scope
	// Input gathers records for Flush, and Output has those for Next.
	Input  record.Builder
	Output record.Scanner
	// Records counts the records that calls have added or returned.
	Records int64

	config   Config
	state    state
	progress int64                       // the steps of it that the observer has heard of
	err      error                       // that calls return once the task has ended
	stopped  atomic.Pointer[fork.Result] // why the task can do no more
	cancel   context.CancelFunc
	unwatch  func() bool
	watcher  sync.WaitGroup // of the caller's context

	buffering
}

const (
	pollEvery     = 1 << 4
	progressEvery = 1 << 16
)

var (
	errInterrupted = errors.New("an earlier call panicked or has not returned")
	closed         = fork.Returned(fault.ErrClosed)
	// ErrUnopened is what the calls of a zero Task return.
	ErrUnopened = errors.New("shuffle: the writer or reader does not come from a handle")
)

// Open starts a task, which works until ctx ends. Its memory and files go then, even if its owner makes no more calls.
func (t *Task) Open(ctx context.Context, c Config) {
	t.config, t.state = c, idle
	t.turn = make(chan struct{}, 1)
	t.Ctx, t.cancel = context.WithCancel(ctx)
	t.Memory, t.Files = c.Budget.Open(t.spillForOther), c.Area.NewScope()
	t.watcher.Add(1)
	t.unwatch = context.AfterFunc(ctx, func() {
		defer t.watcher.Done()
		t.stopped.CompareAndSwap(nil, fork.Returned(ctx.Err()))
		t.freeIfStopped()
	})
}

// Due reports whether a call for one record must Poll first.
func (t *Task) Due() bool {
	return t.state != idle || t.Records%pollEvery == 0 || t.stopped.Load() != nil
}

// Poll returns the error that the task has ended with, or must end with now.
func (t *Task) Poll() error {
	switch t.state {
	case unopened:
		return ErrUnopened
	case ended:
		return t.err
	case inCall:
		t.Memory.Revoke() // its buffers may still be in use
		return t.failWith(errInterrupted)
	}
	t.Enter()
	if t.stopped.Load() != nil || t.Ctx.Err() != nil {
		return t.Fail(t.Ctx.Err())
	}
	if steps := t.Records / progressEvery; steps > t.progress {
		t.progress = steps
		t.config.Observer.Observe(Progressed, nil)
	}
	t.Leave()
	return t.err // the observer may have ended the task
}

// Enter begins a call that has polled if that was due.
func (t *Task) Enter() { t.state = inCall }

// Leave ends a call. A callback may have ended the task meanwhile.
func (t *Task) Leave() {
	if t.state == inCall {
		t.state = idle
	}
}

// Fail ends the task with an error, unless it has ended, and returns the error that sticks.
// If another goroutine has stopped the task, its reason counts, even one that is a panic.
func (t *Task) Fail(err error) error {
	if t.state == ended {
		return t.err
	}
	if reason := t.stopped.Load(); reason != nil {
		t.Enter()
		err = reason.Get()
	} else if t.Ctx.Err() != nil && !errors.Is(err, t.Ctx.Err()) {
		err = fmt.Errorf("%w: %w", t.Ctx.Err(), err)
	}
	return t.failWith(err)
}

func (t *Task) failWith(err error) error {
	err = t.config.Observer.Describe(fault.NotEnd(err))
	t.end(err)
	t.config.Observer.Observe(Failed, err)
	return err
}

// Finish ends a task that has done its work, unless it has ended. Later calls return sticks.
func (t *Task) Finish(sticks error) {
	if t.state != ended {
		t.end(sticks)
		t.config.Observer.Observe(Finished, nil)
	}
}

// Abort ends a task early. Later calls return sticks, unless the task has ended with another error than io.EOF.
func (t *Task) Abort(sticks error) {
	switch t.state {
	case unopened:
	case ended:
		if fault.IsEnd(t.err) {
			t.err = sticks
		}
	case inCall:
		t.Memory.Revoke()
		fallthrough
	case idle:
		t.end(sticks)
		t.config.Observer.Observe(Aborted, nil)
	}
}

// end frees all that the task holds.
func (t *Task) end(sticks error) {
	t.state, t.err = ended, sticks
	t.Output = record.Scanner{}
	t.halt(closed)
	if t.tryLock() { // for good
		t.dropRecords()
	} else {
		t.Memory.Revoke()
	}
	t.closeFiles()
	t.Memory.Close()
}

// Stop frees the task's memory and files, from any goroutine. Its owner's next call fails with the cause.
func (t *Task) Stop(cause error) {
	t.halt(fork.Returned(cause))
	t.freeIfStopped()
	t.Memory.Revoke()
	t.closeFiles()
}

// halt has all work on the task fail soon.
func (t *Task) halt(reason *fork.Result) {
	t.stopped.CompareAndSwap(nil, reason) // first, so that whoever sees the cancellation finds its reason
	if t.unwatch() {
		t.watcher.Done()
	}
	t.cancel()
	t.watcher.Wait()
}

// freeIfStopped frees what a stopped task holds, unless its lock is taken. Whoever has that does it on unlocking.
func (t *Task) freeIfStopped() {
	if t.stopped.Load() != nil && t.tryLock() { // for good
		t.dropRecords()
		t.Memory.Revoke() // the owner may still use its working buffers
		t.closeFiles()
	}
}

// closeFiles tries twice. A file that still stays is in a private directory, and goes with that.
func (t *Task) closeFiles() {
	if t.Files.Close() != nil {
		_ = t.Files.Close()
	}
}
