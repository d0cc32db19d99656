package pipeline_test

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/dag"
	"github.com/sortshuffle/sortshuffle/shuffle/pipeline"
)

// collectStages runs a dataset as a graph whose tasks can read only what their plans have said.
func collectStages[T any](t *testing.T, m *shuffle.Manager, d pipeline.Dataset[T]) (all []T, _ error) {
	var mu sync.Mutex
	parts := map[int][]T{}
	build := pipeline.Stages(d, func(part int, items iter.Seq2[T, error]) error {
		var own []T
		for item, err := range items {
			if err != nil {
				return err
			}
			own = append(own, item)
		}
		mu.Lock()
		defer mu.Unlock()
		parts[part] = own
		return nil
	})
	err := dag.Run(t.Context(), m, func(ctx context.Context, setup dag.Setup) (*dag.Graph, error) {
		graph, err := build(ctx, setup)
		for i := 0; err == nil && i < len(graph.Stages); i++ {
			hideUnplanned(&graph.Stages[i])
		}
		return graph, err
	})
	for _, part := range slices.Sorted(maps.Keys(parts)) {
		all = append(all, parts[part]...)
	}
	return all, err
}

// hideUnplanned gives each task the status of a lost attempt for every output that its plan's Reads leave out.
func hideUnplanned(s *dag.Stage) {
	var plan dag.Plan
	original := *s
	s.Plan = func(ctx context.Context, inputs dag.Statuses) (_ dag.Plan, err error) {
		plan, err = original.Plan(ctx, inputs)
		return plan, err
	}
	s.Run = func(ctx context.Context, task dag.Task) (shuffle.MapStatus, error) {
		task.Inputs = maps.Clone(task.Inputs)
		for input, statuses := range task.Inputs {
			task.Inputs[input] = slices.Clone(statuses)
			for output := range statuses {
				planned := func(read dag.Read) bool {
					from, to := read.Outputs(task.From, task.To, len(statuses))
					return read.Input == input && output >= from && output < to
				}
				if !slices.ContainsFunc(plan.Reads, planned) {
					task.Inputs[input][output].Attempt[0]++
				}
			}
		}
		return original.Run(ctx, task)
	}
}

func TestRandomPlansGiveTheModelsItemsInOrderAsStages(t *testing.T) {
	seeds := *modelSeeds / 2
	if testing.Short() {
		seeds /= 10
	}
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 2))
			want := drawPlan(rng, pipeline.FromSlice)
			t.Log(want.dataset)
			useCores(t, []int{1, 2, 3, 16}[rng.IntN(4)])
			got, err := collectStages(t, newManager(t, drawConfig(rng)), want.dataset)
			require.NoError(t, err)
			requireSame(t, want.items, got)
		})
	}
}

func TestASourceThatOnlyThisProcessCanReadIsRefusedAsStages(t *testing.T) {
	m := newManager(t, shuffle.Config{})
	kept, release, err := pipeline.Keep(t.Context(), m, pipeline.FromSlice([]string{"a"}))
	require.NoError(t, err)
	defer func() { require.NoError(t, release()) }()
	for name, source := range map[string]pipeline.Dataset[string]{"FromSeq": stream([]string{"a"}), "Keep": kept, "Lines": pipeline.Lines(os.DevNull)} {
		counted := pipeline.Distinct(pipeline.Map(pipeline.FromSlice([]string{"b"}), func(s string) string { panic("work has begun") }))
		_, err := collectStages(t, m, pipeline.Concat(counted, source))
		assert.ErrorContains(t, err, name+" at ")
		assert.ErrorContains(t, err, "cannot be read again on another machine")
	}
}

func TestAPlanOfTooManyStagesIsRefused(t *testing.T) {
	d := pipeline.FromSlice(upTo(3))
	for range dag.MaxStages {
		d = pipeline.Distinct(d)
	}
	_, err := collectStages(t, newManager(t, shuffle.Config{}), d)
	assert.ErrorContains(t, err, "may have 1000 stages")
}

func TestWorkersAgreeOnAGraphOnlyIfTheirInputsDo(t *testing.T) {
	m, path := newManager(t, shuffle.Config{}), filepath.Join(t.TempDir(), "lines")
	fingerprint := func(text string, items ...string) string {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		d := pipeline.Distinct(pipeline.Concat(pipeline.Lines(path), pipeline.FromSlice(items)))
		graph, err := pipeline.Stages(d, nil)(t.Context(), dag.Setup{Manager: m, FirstID: dag.RandomID(), Tasks: 4})
		require.NoError(t, err)
		require.NoError(t, graph.Close())
		return graph.Fingerprint
	}
	first := fingerprint("one\n", "a")
	assert.Equal(t, first, fingerprint("one\n", "a"), "a later copy of the file")
	assert.NotEqual(t, first, fingerprint("one\ntwo\n", "a"))
	assert.NotEqual(t, first, fingerprint("one\n", "b"))
}

func TestLinesComeInOrderAsStages(t *testing.T) {
	path, want := filepath.Join(t.TempDir(), "lines"), make([]string, 100_000)
	for i := range want {
		want[i] = fmt.Sprint("line ", i)
	}
	require.NoError(t, os.WriteFile(path, []byte("\ufeff"+strings.Join(want, "\r\n")), 0o600))
	got, err := collectStages(t, newManager(t, shuffle.Config{}), pipeline.Lines(path))
	require.NoError(t, err)
	requireSame(t, want, got)
}
