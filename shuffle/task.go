package shuffle

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/spill"
)

// A task is the life of a Writer or a Reader: what it holds, and how it ends.
type task struct {
	env     spill.Task // named, or Writer and Reader would export its fields
	shuffle *shuffle
	event   Event
	cancel  context.CancelCauseFunc
	release func()                // what else to close at the end, if set
	stopped atomic.Pointer[error] // why, if another goroutine has stopped the task
	busy    bool                  // inside a call, so that the next one knows of a panic; and for good after the end
	err     error                 // once ended
}

const (
	pollEvery     = 1 << 4
	progressEvery = 1 << 16
)

var (
	errInterrupted = errors.New("an earlier call panicked or has not returned")
	errUnopened    = errors.New("shuffle: the writer or reader does not come from a handle")
)

// begin opens a task. One that buffers records takes a share of the budget.
func (t *task) begin(ctx context.Context, s *shuffle, buffers bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	t.shuffle, t.event.Shuffle, t.env.Format = s, s.id, s.format
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return s.err
	}
	t.env.Ctx, t.cancel = context.WithCancelCause(ctx)
	t.env.Memory, t.env.Files = s.manager.budget.Open(buffers), s.manager.area.NewScope()
	s.tasks[t] = struct{}{}
	return nil
}

// due reports whether a call for one record must poll before it sets busy.
func (t *task) due() bool { return t.busy || t.event.Records%pollEvery == 0 || t.stopped.Load() != nil }

// poll returns the error that the task has ended with, or must end with now.
func (t *task) poll() error {
	switch {
	case t.shuffle == nil:
		return errUnopened
	case t.err != nil:
		return t.err
	case t.busy:
		t.env.Memory.Revoke() // its buffers may still be in use
		return t.fail(errInterrupted)
	case t.env.Ctx.Err() != nil:
		return t.fail(t.env.Ctx.Err())
	}
	if n := t.event.Records; n%progressEvery == 0 && n > 0 {
		t.busy = true
		t.emit(EventProgress)
	}
	return t.err // the observer may have ended the task
}

// leave ends a call for one record. The task stays busy if a callback has ended it meanwhile.
func (t *task) leave() {
	t.event.Records++
	t.busy = t.err != nil
}

// fail ends the task with an error, unless it has ended, and returns the error that sticks.
func (t *task) fail(err error) error {
	if t.err != nil {
		return t.err
	}
	if cause := t.stopped.Load(); cause != nil {
		err = *cause
	} else if t.env.Ctx.Err() != nil && !errors.Is(err, t.env.Ctx.Err()) {
		err = fmt.Errorf("%w: %w", t.env.Ctx.Err(), err)
	}
	if !t.event.Reduce {
		err = fmt.Errorf("map %d: %w", t.event.Map, err)
	}
	t.event.Err = annotate(t.shuffle.id, fault.NotEnd(err))
	t.end(EventFailure, t.event.Err)
	return t.err
}

// failIn is fail for the error of a step.
func (t *task) failIn(step string, err error) error { return t.fail(fmt.Errorf("%s: %w", step, err)) }

// abort ends a task for its caller.
func (t *task) abort(sticks error) {
	if t.shuffle == nil || t.err != nil && !fault.IsEnd(t.err) {
		return
	}
	if t.err != nil {
		t.err = sticks
		return
	}
	if t.busy {
		t.env.Memory.Revoke()
	}
	t.end(EventAbort, sticks)
}

// end frees all that the task holds. Later calls return sticks.
func (t *task) end(kind EventKind, sticks error) {
	t.err, t.busy = sticks, true
	t.cancel(ErrClosed)
	if t.release != nil {
		t.release()
	}
	t.closeFiles()
	t.env.Memory.Close()
	s := t.shuffle
	s.mu.Lock()
	delete(s.tasks, t)
	s.mu.Unlock()
	t.event.Kind = kind
	s.manager.count(&t.event)
	t.emit(kind)
}

// stop frees the task's share and files from another goroutine. Its own goroutine ends it at its next call.
func (t *task) stop(cause error) {
	t.stopped.Store(&cause) // first, so that whoever sees the cancellation finds its cause
	t.cancel(cause)
	t.env.Memory.Revoke()
	t.closeFiles()
}

// closeFiles tries twice. A file that still stays is in the manager's private directory, and goes with that.
func (t *task) closeFiles() {
	if t.env.Files.Close() != nil {
		_ = t.env.Files.Close()
	}
}

// spareForFolding sets most of the task's room aside, if it is about to fold accumulators that grow: for the one
// at hand, and for the copies that it outgrows. It returns the bytes to give back afterwards.
func (t *task) spareForFolding(grows bool) int64 {
	if !grows {
		return 0
	}
	spare := max(t.env.Memory.Room()/3*2, 0)
	t.env.Memory.Work.Charge(spare)
	return spare
}

// spilled counts a spill.
func (t *task) spilled(forced bool, memoryBytes, diskBytes int64) {
	m := &t.event.Metrics
	if m.Spills++; forced {
		m.ForcedSpills++
	}
	m.SpilledMemoryBytes, m.SpilledDiskBytes = m.SpilledMemoryBytes+memoryBytes, m.SpilledDiskBytes+diskBytes
	t.emit(EventSpill)
}

func (t *task) metrics() Metrics {
	if t.env.Memory != nil {
		t.event.PeakMemory = t.env.Memory.Peak()
	}
	return t.event.Metrics
}
