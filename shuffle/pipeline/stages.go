package pipeline

import (
	"context"
	"encoding/hex"
	"errors"
	"iter"

	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/dag"
)

// Stages is EachPart for a cluster: it returns the same work as a graph of stages, for package temporal to run.
// The items and their order are the same as on one machine.
//
// A step's functions must give the same items each time, since a lost output is made again. So f may get a part
// more than once, also at once, and always with the same items. Every worker must be able to read every source,
// so a plan with FromSeq or Keep, or with Lines of a pipe, is refused.
func Stages[T any](d Dataset[T], f func(part int, items iter.Seq2[T, error]) error) dag.Builder {
	sink := newDataset[T](after(d, "EachPart"), nil).step
	return func(ctx context.Context, setup dag.Setup) (*dag.Graph, error) {
		r, err := newRun(ctx, setup.Manager, d.step)
		if err != nil {
			return nil, err
		}
		r.cluster, r.parallelism, r.progress = &cluster{Setup: setup}, setup.Tasks, nil
		graph := &dag.Graph{Close: func() error { return r.cleanUp(true, nil) }}
		if open := planInput(r, d); r.err == nil {
			r.err = addStage(r, sink, dag.Stage{Name: r.name(sink)}, open, sinkRunner(sink, f))
		}
		if r.err != nil {
			return nil, errors.Join(r.err, graph.Close())
		}
		sum := r.fingerprint(d.step)
		graph.Stages, graph.Fingerprint = r.cluster.stages, hex.EncodeToString(sum[:])
		return graph, nil
	}
}

func sinkRunner[T any](sink *step, f func(part int, items iter.Seq2[T, error]) error) partRunner[T] {
	return func(t *task, in source[T], from, to int) (none shuffle.MapStatus, _ error) {
		for part := from; part < to; part++ {
			if err := t.stop(f(part, in.sequence(t, sink, part))); err != nil {
				return none, err
			}
		}
		return none, nil
	}
}
