package temporal

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/dag"
)

// A Handle is a *shuffle.Handle or a *shuffle.AggregateHandle.
type Handle[K, V any] interface {
	dag.Shuffle
	Maps() int
	NewWriter(ctx context.Context, mapID int) (*shuffle.Writer[K, V], error)
}

// NewWorker returns a worker, not yet started, that runs its share of one shuffle's tasks. All workers of a queue
// must have the same Dependency and tasks. The queue's jobs run one after another, and each deletes its outputs when it ends.
//
// Beyond Job.Tasks, neighbouring map tasks share a writer and a status. The statuses that Tasks.Reduce gets have no sizes.
func NewWorker[K, V any](c client.Client, h Handle[K, V], tasks shuffle.Tasks[K, V], config Config) (worker.Worker, error) {
	find, err := single(h, tasks)
	if err != nil {
		return nil, fmt.Errorf("temporal: %w", err)
	}
	return newWorker(c, config, tasks.Parallelism, find)
}

// single returns the finder of a graph that has one shuffle's two stages.
func single[K, V any](h Handle[K, V], tasks shuffle.Tasks[K, V]) (finder, error) {
	switch {
	case h == nil:
		return nil, errors.New("a worker needs a handle")
	case tasks.Map == nil || tasks.Reduce == nil:
		return nil, errors.New("Tasks.Map and Reduce must be set")
	case tasks.Parallelism < 0:
		return nil, fmt.Errorf("Tasks.Parallelism is %d, which is negative", tasks.Parallelism)
	case h.Maps() < 1 || h.Maps() > MaxMaps:
		return nil, fmt.Errorf("Dependency.Maps is %d, which is not within 1 to %d", h.Maps(), MaxMaps)
	}
	graph := &dag.Graph{
		Stages:      []dag.Stage{mapStage(h, tasks), reduceStage(h, tasks)},
		Fingerprint: fmt.Sprintf("shuffle %d with %d maps and %d partitions", h.ID(), h.Maps(), h.Partitions()),
	}
	return func(job Job) (dag.Builder, error) {
		if job.Pipeline != "" {
			return nil, fmt.Errorf("the queue's workers come from NewWorker, and pipeline %q needs those of NewPool", job.Pipeline)
		}
		return func(context.Context, dag.Setup) (*dag.Graph, error) { return graph, nil }, nil
	}, nil
}

func mapStage[K, V any](h Handle[K, V], tasks shuffle.Tasks[K, V]) dag.Stage {
	run := func(ctx context.Context, task dag.Task) (none shuffle.MapStatus, _ error) {
		w, err := h.NewWriter(ctx, task.From)
		if err != nil {
			return none, err
		}
		defer w.Abort()
		for mapID := task.From; mapID < task.To; mapID++ {
			if err := ctx.Err(); err != nil {
				return none, err
			}
			if err := tasks.Map(ctx, mapID, w); err != nil {
				return none, err
			}
		}
		return w.Commit()
	}
	return dag.Stage{Name: "map", Shuffle: h, Plan: divideInto(h.Maps()), Run: run}
}

func reduceStage[K, V any](h Handle[K, V], tasks shuffle.Tasks[K, V]) dag.Stage {
	run := func(ctx context.Context, task dag.Task) (none shuffle.MapStatus, err error) {
		for partition := task.From; partition < task.To && err == nil; partition++ {
			err = tasks.Reduce(ctx, slices.Clone(task.Inputs[0]), partition)
		}
		return none, err
	}
	return dag.Stage{Name: "reduce", Inputs: []int{0}, Plan: divideInto(h.Partitions()), Run: run}
}

func divideInto(parts int) func(context.Context, dag.Statuses) (dag.Plan, error) {
	return func(context.Context, dag.Statuses) (dag.Plan, error) { return dag.Plan{Parts: parts}, nil }
}
