package dag_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/dag"
)

var lines = []string{"to be", "or not", "to be"}

// countWords has a stage that writes a shuffle, and a sink that reads it.
func countWords(_ context.Context, setup dag.Setup) (*dag.Graph, error) {
	counts, err := shuffle.Register(setup.Manager, shuffle.Dependency[string, int64]{
		ID: setup.FirstID, Key: codec.String, Value: codec.Int64, Partitioner: partitioner.Hash[string](1),
		Combine: func(a, b int64) int64 { return a + b }, Sorted: true,
	})
	if err != nil {
		return nil, err
	}
	split := dag.Stage{
		Name: "split", Shuffle: counts,
		Plan: func(context.Context, dag.Statuses) (dag.Plan, error) { return dag.Plan{Parts: len(lines)}, nil },
		Run: func(ctx context.Context, task dag.Task) (shuffle.MapStatus, error) {
			w, err := counts.NewWriter(ctx, task.From)
			if err != nil {
				return shuffle.MapStatus{}, err
			}
			defer w.Abort()
			for word := range strings.FieldsSeq(strings.Join(lines[task.From:task.To], " ")) {
				if err := w.Write(word, 1); err != nil {
					return shuffle.MapStatus{}, err
				}
			}
			return w.Commit()
		},
	}
	show := dag.Stage{
		Name: "show", Inputs: []int{0},
		Plan: func(context.Context, dag.Statuses) (dag.Plan, error) {
			return dag.Plan{Parts: counts.Partitions()}, nil
		},
		Run: func(ctx context.Context, task dag.Task) (shuffle.MapStatus, error) {
			return shuffle.MapStatus{}, counts.Read(ctx, task.Inputs[0], task.From, task.To, func(word string, n int64) error {
				_, err := fmt.Println(word, n)
				return err
			})
		},
	}
	return &dag.Graph{Stages: []dag.Stage{split, show}, Close: counts.Remove}, nil
}

func Example() {
	m, err := shuffle.NewManager(shuffle.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close()
	if err := dag.Run(context.Background(), m, countWords); err != nil {
		log.Print(err)
	}
	// Output:
	// be 2
	// not 1
	// or 1
	// to 2
}
