package dag_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/dag"
)

// runChanged runs the example's graph after a change, and checks that it leaves nothing behind.
func runChanged(t *testing.T, change func(*dag.Graph, *shuffle.Manager)) error {
	m, err := shuffle.NewManager(shuffle.Config{Dirs: []string{t.TempDir()}})
	require.NoError(t, err)
	defer m.Close()
	err = dag.Run(t.Context(), m, func(ctx context.Context, setup dag.Setup) (*dag.Graph, error) {
		graph, err := countWords(ctx, setup)
		require.NoError(t, err)
		graph.Stages[1].Run = func(context.Context, dag.Task) (none shuffle.MapStatus, _ error) { return none, nil }
		change(graph, m)
		return graph, nil
	})
	assert.Zero(t, m.Stats().Shuffles)
	assert.Zero(t, m.Stats().DiskBytes)
	return err
}

func planning(plan dag.Plan) func(context.Context, dag.Statuses) (dag.Plan, error) {
	return func(context.Context, dag.Statuses) (dag.Plan, error) { return plan, nil }
}

func TestABadGraphOrPlanIsRefusedWithTheCause(t *testing.T) {
	for text, change := range map[string]func(*dag.Graph){
		"has 0 stages":             func(g *dag.Graph) { g.Stages = nil },
		"lacks Plan or Run":        func(g *dag.Graph) { g.Stages[1].Run = nil },
		"the input 1, which is no": func(g *dag.Graph) { g.Stages[1].Inputs = []int{1} },
		"the input 0, which is no": func(g *dag.Graph) { g.Stages[0].Shuffle = nil },
		"has -1 parts":             func(g *dag.Graph) { g.Stages[1].Plan = planning(dag.Plan{Parts: -1}) },
		"reads stage 7":            func(g *dag.Graph) { g.Stages[1].Plan = planning(dag.Plan{Reads: []dag.Read{{Input: 7}}}) },
	} {
		assert.ErrorContains(t, runChanged(t, func(g *dag.Graph, _ *shuffle.Manager) { change(g) }), text)
	}
}

func TestOutputsAreDeletedOnceTheirLastReaderIsDone(t *testing.T) {
	var stored []bool
	require.NoError(t, runChanged(t, func(g *dag.Graph, m *shuffle.Manager) {
		look := dag.Stage{Plan: planning(dag.Plan{Parts: 1}), Run: func(context.Context, dag.Task) (none shuffle.MapStatus, _ error) {
			stored = append(stored, m.Stats().DiskBytes > 0)
			return none, nil
		}}
		g.Stages = []dag.Stage{g.Stages[0], look, g.Stages[1], look}
	}))
	assert.Equal(t, []bool{true, false}, stored)
}
