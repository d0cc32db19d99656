package shuffle

import (
	"context"
	"fmt"

	"github.com/sortshuffle/sortshuffle/internal/task"
)

// A shuffleTask is what a Writer and a Reader have in common: a task that its shuffle knows of, and reports on.
type shuffleTask struct {
	task    task.Task // named, or Writer and Reader would export its methods
	shuffle *shuffle
	event   Event
	fetcher *fetcher // of a reduce task
}

// open starts the task. CallsUser says whether its buffer runs the user's code, apart from the compression.
func (t *shuffleTask) open(ctx context.Context, s *shuffle, callsUser bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	t.shuffle, t.event.Shuffle = s, s.id
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return s.err
	}
	m := s.manager
	t.task.Open(ctx, task.Config{
		Budget: m.budget, Area: m.area, Observer: (*observer)(t),
		SpillRecords: m.config.SpillRecords, CallsUser: callsUser || s.usersCompression,
	})
	s.tasks[&t.task] = struct{}{}
	return nil
}

// failIn fails the task with the error of a step.
func (t *shuffleTask) failIn(step string, err error) error {
	return t.task.Fail(fmt.Errorf("%s: %w", step, err))
}

func (t *shuffleTask) metrics() Metrics {
	if t.shuffle == nil {
		return Metrics{}
	}
	m, spills := t.event.Metrics, t.task.Spills()
	m.Records, m.PeakMemory = t.task.Records, t.task.Memory.Peak()
	m.Spills, m.ForcedSpills = spills.Count, spills.Forced
	m.SpilledMemoryBytes, m.SpilledDiskBytes = spills.MemoryBytes, spills.DiskBytes
	if !t.event.Reduce {
		m.WriteTime += spills.Time
	}
	return m
}

// observer is a shuffleTask as a task.Observer.
type observer shuffleTask

func (o *observer) Describe(err error) error {
	if !o.event.Reduce {
		err = fmt.Errorf("map %d: %w", o.event.Map, err)
	}
	return annotate(o.shuffle.id, err)
}

func (o *observer) Observe(event task.Event, err error) {
	t := (*shuffleTask)(o)
	t.event.Err = err
	switch {
	case event == task.Progressed:
		t.emit(EventProgress)
	case event == task.Spilled:
		t.emit(EventSpill)
	case event == task.Aborted:
		t.ended(EventAbort)
	case event == task.Failed:
		t.ended(EventFailure)
	case t.event.Reduce:
		t.ended(EventRead)
	default:
		t.ended(EventCommit)
	}
}

func (t *shuffleTask) ended(kind EventKind) {
	s := t.shuffle
	s.mu.Lock()
	delete(s.tasks, &t.task)
	s.mu.Unlock()
	if t.fetcher != nil {
		t.fetcher.close()
	}
	s.manager.count(kind, t.event.Reduce, t.metrics())
	t.emit(kind)
}
