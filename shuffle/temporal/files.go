package temporal

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"strings"

	"github.com/sortshuffle/sortshuffle/shuffle/dag"
	"github.com/sortshuffle/sortshuffle/shuffle/pipeline"
)

// Files returns the plan that writes each part of a dataset to a file in a directory, which all workers share:
// part-00000, part-00001 and so on. One after another they have the items in order.
//
// Each file is committed once and whole, as by WriteOnce, so write must give the same bytes for the same items.
// The items take one loop. A directory that has parts already is refused. Use the files only once the job has succeeded.
func Files[T any](d pipeline.Dataset[T], dir string, write func(w io.Writer, items iter.Seq[T]) error) dag.Builder {
	build := pipeline.Stages(d, func(part int, items iter.Seq2[T, error]) error {
		path := filepath.Join(dir, fmt.Sprintf("%s%05d", partPrefix, part))
		return writeOnce(path, func(w io.Writer) error { return writeItems(w, items, write) }, func(private string) error {
			return checkSame(path, private, "was written with other bytes, by another job or another attempt")
		})
	})
	return func(ctx context.Context, setup dag.Setup) (*dag.Graph, error) {
		graph, err := build(ctx, setup)
		if err != nil {
			return nil, err
		}
		sink := &graph.Stages[len(graph.Stages)-1]
		sink.Name = fmt.Sprintf("Files in %q", dir)
		requireNoParts(sink, dir)
		requireNoParts(&graph.Stages[0], dir) // so that the job fails before its work too
		return graph, nil
	}
}

const partPrefix = "part-"

// writeItems returns an error of the items before one of write, which does not see it.
func writeItems[T any](w io.Writer, items iter.Seq2[T, error], write func(io.Writer, iter.Seq[T]) error) error {
	var itemsErr error
	err := write(w, func(yield func(T) bool) {
		for item, err := range items {
			if itemsErr = err; err != nil || !yield(item) {
				return
			}
		}
	})
	return cmp.Or(itemsErr, err)
}

// requireNoParts has a stage's plan make the directory, and check it.
func requireNoParts(stage *dag.Stage, dir string) {
	plan := stage.Plan
	stage.Plan = func(ctx context.Context, inputs dag.Statuses) (dag.Plan, error) {
		if err := os.MkdirAll(dir, 0o750); err != nil {
			return dag.Plan{}, err
		}
		entries, err := os.ReadDir(dir)
		if err != nil {
			return dag.Plan{}, err
		}
		for _, entry := range entries {
			if strings.HasPrefix(entry.Name(), partPrefix) {
				return dag.Plan{}, fatal(ErrorInvalid, "%q has %q already: give each job a new directory", dir, entry.Name())
			}
		}
		return plan(ctx, inputs)
	}
}
