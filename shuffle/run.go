package shuffle

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/fork"
	"github.com/sortshuffle/sortshuffle/internal/memory"
)

// Tasks are the two stages of a shuffle, for Run. Dependency.Maps says how many map tasks there are.
type Tasks[K, V any] struct {
	// Map writes one map task's records. Run commits the writer.
	Map func(ctx context.Context, mapID int, w *Writer[K, V]) error
	// Reduce reads one partition, through any of the handle's reads.
	Reduce func(ctx context.Context, statuses []MapStatus, partition int) error
	// Parallelism is the most tasks that run at once. The default is GOMAXPROCS,
	// but no more than one for each 4 MiB of the manager's budget.
	Parallelism int
}

func (t *Tasks[K, V]) parallelism(m *Manager) int {
	return cmp.Or(t.Parallelism, memory.Parallelism(m.memoryLimit()))
}

// start checks the tasks, and claims the shuffle's map stage for them.
func (t *Tasks[K, V]) start(s *shuffle) error {
	switch {
	case t.Map == nil:
		return errors.New("Tasks.Map is not set")
	case s.maps == 0:
		return errors.New("Dependency.Maps is not set, so there is no telling how many map tasks to run")
	case t.Parallelism < 0:
		return fmt.Errorf("Tasks.Parallelism is negative: %d", t.Parallelism)
	case s.stopped() != nil:
		return s.stopped()
	case s.mapsRan.Swap(true):
		return errMapsRan
	}
	return nil
}

var errMapsRan = errors.New("RunMaps has run on this handle, whose outputs would stand for the new ones: " +
	"use the statuses that it returned, or Remove the shuffle and Register it again")

// Run runs the map tasks and then the reduce tasks, each stage in order of its numbers, and removes the shuffle.
// The first error cancels the other tasks, and a task's panic surfaces in the caller.
//
// In a Job, a run that fails keeps the committed outputs, apart from one found corrupt, and the next run skips their tasks.
func (h *mapSide[K, V]) Run(ctx context.Context, tasks Tasks[K, V]) (err error) {
	s, done := h.s, false
	if tasks.Reduce == nil {
		return annotate(s.id, errors.New("Tasks.Reduce is not set"))
	}
	if err := tasks.start(s); err != nil {
		return annotate(s.id, err)
	}
	defer func() {
		if done || s.manager.config.Job == "" {
			err = cmp.Or(err, s.Remove())
		} else {
			err = s.keepSound(err)
		}
	}()
	statuses, err := h.runMaps(ctx, tasks)
	if err != nil {
		return err
	}
	err = fork.Each(ctx, s.schema.Partitions, tasks.parallelism(s.manager), func(ctx context.Context, partition int) error {
		return tasks.Reduce(ctx, statuses, partition)
	})
	done = err == nil
	return err
}

// keepSound readies a job's shuffle for another run, after one that failed with err.
func (s *shuffle) keepSound(err error) error {
	s.mapsRan.Store(false)
	if failed, ok := errors.AsType[*FetchError](err); ok && failed.Status.Shuffle == s.id && errors.Is(err, ErrCorrupt) {
		return errors.Join(err, s.Discard(failed.Status))
	}
	return err
}

// RunMaps is the first stage of Run alone, as the second side of a join needs it.
// It skips tasks that have an output, and leaves the outputs for the caller to read and Remove.
// Once it has succeeded, neither it nor Run can be called again, unless an output is discarded first.
func (h *mapSide[K, V]) RunMaps(ctx context.Context, tasks Tasks[K, V]) (statuses []MapStatus, _ error) {
	if err := tasks.start(h.s); err != nil {
		return nil, annotate(h.s.id, err)
	}
	defer func() {
		if statuses == nil { // by an error or a panic
			h.s.mapsRan.Store(false)
		}
	}()
	return h.runMaps(ctx, tasks)
}

func (h *mapSide[K, V]) runMaps(ctx context.Context, tasks Tasks[K, V]) ([]MapStatus, error) {
	s := h.s
	statuses := make([]MapStatus, s.maps)
	err := fork.Each(ctx, len(statuses), tasks.parallelism(s.manager), func(ctx context.Context, id int) (err error) {
		if statuses[id], err = s.Find(id); !index.Unsound(err) {
			return err
		}
		w, err := h.NewWriter(ctx, id)
		if err != nil {
			return err
		}
		defer w.Abort()
		if err := tasks.Map(ctx, id, w); err != nil {
			return err
		}
		statuses[id], err = w.Commit()
		return err
	})
	if err != nil {
		return nil, err
	}
	return statuses, nil
}
