package pipeline

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/dag"
)

// A cluster turns a run into a graph of stages.
//
// On one machine, opening a source writes the shuffles that it comes from. Here it only takes their statuses from the scheduler,
// and so can be done again and again: once to find the stages, once to plan each, and once for each of its tasks.
type cluster struct {
	dag.Setup
	stages []dag.Stage

	mu sync.Mutex // is held while a source is opened, which changes the run
	opening
}

// An opening is why a source is being opened.
type opening struct {
	found    *[]int // while the graph is built: the stages that have been met
	statuses dag.Statuses
	record   *gob.Encoder // for a plan: takes its decisions
	replay   *gob.Decoder // for a task: gives them back
}

// decide returns a choice that depends on the data or on chance. On a cluster only a stage's plan makes it, and tasks get its result.
// While the graph is built there is no data, and the result is zero.
func decide[T any](r *run, choose func() (T, error)) (choice T, err error) {
	switch c := r.cluster; {
	case c == nil:
		return choose()
	case c.replay != nil:
		err = c.replay.Decode(&choice)
	case c.record != nil:
		if choice, err = choose(); err == nil {
			err = c.record.Encode(choice)
		}
	}
	return choice, err
}

// runsTasks reports whether the source that is being opened will be read, so that its decisions are final.
func (r *run) runsTasks() bool { return r.cluster == nil || r.cluster.replay != nil }

func openFor[T any](ctx context.Context, r *run, open opener[T], why opening) (source[T], error) {
	r.cluster.mu.Lock()
	defer r.cluster.mu.Unlock()
	r.ctx, r.cluster.opening = ctx, why
	return open()
}

// A partRunner runs the parts of one task.
type partRunner[T any] func(t *task, in source[T], from, to int) (shuffle.MapStatus, error)

// addStage adds the stages that an input needs to the graph, and then the one that reads it.
func addStage[T any](r *run, s *step, added dag.Stage, input opener[T], runParts partRunner[T]) error {
	c := r.cluster
	outer := c.found
	c.found = &added.Inputs
	_, err := input()
	c.found = outer

	added.Plan = func(ctx context.Context, inputs dag.Statuses) (dag.Plan, error) {
		var decisions bytes.Buffer
		in, err := openFor(ctx, r, input, opening{statuses: inputs, record: gob.NewEncoder(&decisions)})
		return dag.Plan{Parts: in.parts, Reads: in.reads, Data: decisions.Bytes()}, err
	}
	added.Run = func(ctx context.Context, given dag.Task) (status shuffle.MapStatus, _ error) {
		in, err := openFor(ctx, r, input, opening{statuses: given.Inputs, replay: gob.NewDecoder(bytes.NewReader(given.Data))})
		if err != nil {
			return status, err
		}
		err = r.task(ctx, s, func(t *task) (err error) {
			status, err = runParts(t, in, given.From, given.To)
			return err
		})
		return status, err
	}
	c.stages = append(c.stages, added)
	return err
}

// fillOnCluster adds a stage to the graph when it is first met. From then on it takes the statuses that the scheduler gives.
func fillOnCluster[T, K, V, A any](st *stage[K, V, A], input opener[T], record recorder[T, K, V]) error {
	c := st.run.cluster
	if !st.inGraph {
		added := dag.Stage{Name: st.run.name(st.step) + st.role, Shuffle: st.shuffle}
		err := addStage(st.run, st.step, added, input, func(t *task, in source[T], from, to int) (shuffle.MapStatus, error) {
			return writeParts(t, st, in, record, from, to)
		})
		if err != nil {
			return err
		}
		st.inGraph, st.index = true, len(c.stages)-1
	}
	if c.found != nil && !slices.Contains(*c.found, st.index) {
		*c.found = append(*c.found, st.index)
	}
	st.statuses = c.statuses[st.index]
	return nil
}

// writeParts writes a range of parts to one output, whose map ID is the first part's number.
func writeParts[T, K, V, A any](t *task, st *stage[K, V, A], in source[T], record recorder[T, K, V], from, to int) (status shuffle.MapStatus, _ error) {
	out := newOutput(t, st, in.parts)
	out.idsPerPart, out.fullAt = 1, math.MaxInt64
	defer out.abort()
	emit := record(t, out)
	for part := from; part < to; part++ {
		if err := out.writePart(part, func() error { return in.read(t, part, emit) }); err != nil {
			return status, err
		}
	}
	err := out.commit()
	return out.statuses[0], err
}

// registerOnCluster gives a stage the same ID and partitions on every worker, before anything is known of its size.
func (st *stage[K, V, A]) registerOnCluster() error {
	const partitionsPerTask = 4 // so that tasks of whole partitions can be about equal
	c, earlier := st.run.cluster, len(st.run.stages)-1
	if earlier+2 > dag.MaxStages { // with this one and the sink
		return fmt.Errorf("on a cluster a plan may have %d stages", dag.MaxStages)
	}
	return st.registerAs(c.FirstID+earlier, min(max(partitionsPerTask*c.Tasks, usualPartitions), dag.MaxPlannedPartitions))
}

// partBytes is run.partBytes for a stage of so many outputs. Each part costs a request to each output,
// so there are fewer parts than tasks, and fewer still where the requests would be small.
func (c *cluster) partBytes(raw int64, outputs int) int64 {
	const leastRequest = 64 << 10
	return max(raw/int64(c.Tasks)*3/2, int64(max(outputs, 1))*leastRequest)
}

// refuseOnCluster is for a source that only this process can read.
func (r *run) refuseOnCluster(s *step, instead string) {
	if r.cluster != nil {
		r.refuse(s, fmt.Errorf("its items cannot be read again on another machine, as a cluster needs: %s", instead))
	}
}
