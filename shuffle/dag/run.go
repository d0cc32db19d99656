package dag

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/sortshuffle/sortshuffle/internal/fork"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// RandomID returns a value for Setup.FirstID, far above the IDs that programs choose for themselves.
func RandomID() int {
	const half = math.MaxInt / 2
	return half + rand.IntN(half/MaxStages)*MaxStages
}

// Run runs a graph in this process, and retries nothing. A stage's outputs are deleted once its last reader is done.
// For a Dataset, pipeline.EachPart does the same faster.
func Run(ctx context.Context, m *shuffle.Manager, build Builder) (err error) {
	const tasksPerCore = 4
	if m == nil || build == nil {
		return errors.New("dag: Run needs a manager and a builder")
	}
	parallelism := memory.Parallelism(m.Stats().MemoryLimit)
	r := runner{parallelism: parallelism, tasks: tasksPerCore * parallelism, statuses: Statuses{}}
	if r.Graph, err = build(ctx, Setup{Manager: m, FirstID: RandomID(), Tasks: r.tasks}); err != nil {
		return err
	}
	if r.Close != nil {
		defer func() { err = cmp.Or(err, r.Close()) }()
	}
	if err := r.Check(); err != nil {
		return fmt.Errorf("dag: %w", err)
	}
	lastReaders := r.LastReaders()
	for i := range r.Stages {
		if err := r.runStage(ctx, i); err != nil {
			return err
		}
		if err := r.discard(func(stage int) bool { return lastReaders[stage] == i }); err != nil {
			return err
		}
	}
	return nil
}

type runner struct {
	*Graph
	parallelism, tasks int
	statuses           Statuses // of the stages that have outputs
}

func (r *runner) runStage(ctx context.Context, i int) error {
	s, inputs := &r.Stages[i], Statuses{}
	for _, input := range s.Inputs {
		inputs[input] = r.statuses[input]
	}
	plan, err := s.Plan(ctx, inputs)
	if err != nil {
		return err
	}
	if err := plan.Check(s.Inputs); err != nil {
		return fmt.Errorf("dag: stage %q: %w", s.Name, err)
	}
	statuses := make([]shuffle.MapStatus, min(plan.Parts, r.tasks))
	if s.Shuffle != nil {
		r.statuses[i] = statuses
	}
	return fork.Each(ctx, len(statuses), r.parallelism, func(ctx context.Context, task int) (err error) {
		from, to := plan.Range(task, len(statuses))
		statuses[task], err = s.Run(ctx, Task{From: from, To: to, Data: plan.Data, Inputs: inputs})
		statuses[task].Merged = to - from - 1
		return err
	})
}

// discard deletes the outputs of the stages that match.
func (r *runner) discard(match func(stage int) bool) error {
	for stage, statuses := range r.statuses {
		if !match(stage) {
			continue
		}
		for _, status := range statuses {
			if err := r.Stages[stage].Shuffle.Discard(status); err != nil {
				return err
			}
		}
		delete(r.statuses, stage)
	}
	return nil
}
