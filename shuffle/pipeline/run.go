package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/fork"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// A run is one execution of a plan. Its stages follow one another, and only their tasks run at once.
type run struct {
	*graph
	ctx         context.Context
	manager     *shuffle.Manager
	memory      int64
	parallelism int
	progress    *reporter
	cluster     *cluster // if the stages are for a scheduler to run

	shared       map[*step]any // an opener of the step's own type
	limits       map[*step]int // how many of a step's first items are used, if not all
	fingerprints map[*step]fingerprint
	stages       []*outputs
}

func newRun(ctx context.Context, m *shuffle.Manager, last *step) (*run, error) {
	if m == nil {
		return nil, errors.New("pipeline: the manager is nil")
	}
	r := &run{
		graph: newGraph(last), ctx: ctx, manager: m, memory: m.Stats().MemoryLimit, progress: reporterOf(ctx),
		shared: map[*step]any{}, limits: map[*step]int{}, fingerprints: map[*step]fingerprint{},
	}
	r.parallelism = memory.Parallelism(r.memory)
	return r, cmp.Or(r.err, ctx.Err())
}

// execute plans a dataset, writes its shuffles, and calls use with its items. It removes the shuffles however that ends.
func execute[T any](ctx context.Context, m *shuffle.Manager, last *step, plan func(*run) opener[T], use func(*run, source[T]) error) (err error) {
	r, err := newRun(ctx, m, last)
	if err != nil {
		return err
	}
	done := false
	defer func() { err = cmp.Or(err, r.cleanUp(done, err)) }()
	open := plan(r)
	if r.err != nil {
		return r.err
	}
	items, err := open()
	if err == nil {
		err = use(r, items)
	}
	done = err == nil
	return err
}

// cleanUp removes the run's shuffles. A run in a Job that is not done leaves the whole ones, for its restart.
func (r *run) cleanUp(done bool, failure error) (err error) {
	for _, stage := range r.stages {
		if done || !stage.resumable(failure) {
			err = cmp.Or(err, stage.remove())
		}
	}
	return err
}

// refuse ends the run before its work begins, unless err is nil.
func (r *run) refuse(s *step, err error) {
	if r.err == nil {
		r.err = r.blame(s, err)
	}
}

// blame names the step that an error is of.
func (r *run) blame(s *step, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("pipeline: %s: %w", r.name(s), fault.NotEnd(err))
}

// tasks calls work for 0 to n-1, so many at once. The first error or panic cancels the others.
func (r *run) tasks(s *step, n, parallelism int, work func(t *task, i int) error) error {
	return fork.Each(r.ctx, n, parallelism, func(ctx context.Context, i int) error {
		return r.task(ctx, s, func(t *task) error { return work(t, i) })
	})
}

// task calls work on this goroutine, and returns a panic as an error.
func (r *run) task(ctx context.Context, s *step, work func(t *task) error) (err error) {
	t := &task{run: r, ctx: ctx, at: s}
	defer func() {
		if cause := recover(); cause != nil {
			err = r.blame(t.at, panicError(cause))
		}
	}()
	return t.fail(s, work(t))
}

// eachPart is tasks for a stage whose parts are independent.
func (r *run) eachPart(s *step, parts, parallelism int, work func(t *task, part int) error) error {
	r.progress.begin(r, s, parts)
	return r.tasks(s, parts, parallelism, func(t *task, part int) error {
		if err := t.fail(s, work(t, part)); err != nil {
			return err
		}
		r.progress.advance()
		return nil
	})
}

func panicError(cause any) error {
	if err, ok := cause.(error); ok {
		return fmt.Errorf("panic: %w\n\n%s", err, debug.Stack())
	}
	return fmt.Errorf("panic: %v\n\n%s", cause, debug.Stack())
}

// A task is one goroutine's work in a stage. Its first error sticks, so that no function of the user's can drop it.
type task struct {
	run   *run
	ctx   context.Context
	at    *step // whose code is running, to blame for a panic
	err   error
	polls uint
}

// fail notes a step's error, which may be nil, and returns the one that sticks.
func (t *task) fail(s *step, err error) error {
	if t.err == nil && err != nil {
		t.err = t.run.blame(s, err)
	}
	return t.err
}

// stop is fail for an error that is to come back as it is.
func (t *task) stop(err error) error {
	t.err = cmp.Or(t.err, err)
	return t.err
}

// failed reports whether the task must end, and now and then looks at its context.
func (t *task) failed() bool {
	t.polls++
	return t.err != nil || t.polls%16 == 0 && t.stop(t.ctx.Err()) != nil
}

// guard returns the emit function that a step gives to the user's code or to a read.
func guard[T any](t *task, s *step, emit func(T) error) func(T) error {
	return func(item T) error {
		if t.failed() {
			return t.err
		}
		err := emit(item)
		t.at = s
		return err
	}
}
