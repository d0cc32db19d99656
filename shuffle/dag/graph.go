// Package dag describes a job as a graph of stages, which [Run] runs on one machine and package temporal on many.
//
// Package pipeline makes such a graph of a Dataset. An engine can make its own, from shuffles that it registers.
// Every worker builds the graph for itself, so only plans and statuses travel between machines.
package dag

import (
	"context"
	"fmt"

	"github.com/sortshuffle/sortshuffle/shuffle"
)

// MaxStages is the most stages that a graph may have.
const MaxStages = 1000

// A Builder registers a job's shuffles and returns its graph. It must give the same graph on every worker.
// The context lasts as long as the graph does.
type Builder func(ctx context.Context, setup Setup) (*Graph, error)

// Setup is what a scheduler tells a Builder.
type Setup struct {
	Manager *shuffle.Manager
	// FirstID is the first of MaxStages shuffle IDs that no other job has.
	FirstID int
	// Tasks is the most tasks that a stage is run as. It must not change which stages there are.
	Tasks int
}

// A Graph is a job's stages, in the order in which they run.
type Graph struct {
	Stages []Stage
	// Fingerprint stands for the job's code and input. Workers that differ in it cannot share the job.
	Fingerprint string
	// Close, if set, removes the shuffles once the job has ended.
	Close func() error
}

// A Stage is work that is divided into parts. A task runs some neighbouring parts, and writes one output for all of them.
// Its functions may be called at once, and more than once. They must return a read's error, wrapped or as it is.
type Stage struct {
	Name string
	// Inputs are the earlier stages that Plan or Run reads, by their indexes.
	Inputs []int
	// Shuffle is what the tasks write. It is nil for a sink, whose tasks return no status.
	Shuffle Shuffle
	// Plan divides the stage, once its inputs are whole. One call's result holds for all the stage's tasks.
	// The statuses suit a handle's Plan and PlanJoin, for shuffles of up to MaxPlannedPartitions.
	Plan func(ctx context.Context, inputs Statuses) (Plan, error)
	// Run runs a task, and commits its output under the map ID task.From. It must write the same records each time.
	Run func(ctx context.Context, task Task) (shuffle.MapStatus, error)
}

// MaxPlannedPartitions is the most partitions for which every scheduler gives Stage.Plan their sizes.
const MaxPlannedPartitions = 4000

// A Shuffle is a handle of any kind.
type Shuffle interface {
	ID() int
	Partitions() int
	Find(mapID int) (shuffle.MapStatus, error)
	Discard(status shuffle.MapStatus) error
}

// Statuses has the statuses of each of a stage's inputs, by that input's index in the graph.
type Statuses map[int][]shuffle.MapStatus

// Check returns why a graph cannot be run, if there is a reason.
func (g *Graph) Check() error {
	if len(g.Stages) == 0 || len(g.Stages) > MaxStages {
		return fmt.Errorf("the graph has %d stages, and must have from 1 to %d", len(g.Stages), MaxStages)
	}
	for i, s := range g.Stages {
		if s.Plan == nil || s.Run == nil {
			return fmt.Errorf("stage %q lacks Plan or Run", s.Name)
		}
		for _, input := range s.Inputs {
			if input < 0 || input >= i || g.Stages[input].Shuffle == nil {
				return fmt.Errorf("stage %q has the input %d, which is not an earlier stage with a shuffle", s.Name, input)
			}
		}
	}
	return nil
}

// LastReaders returns for each stage the last one that has it as an input, or else its own index.
func (g *Graph) LastReaders() []int {
	last := make([]int, len(g.Stages))
	for i, s := range g.Stages {
		last[i] = i
		for _, input := range s.Inputs {
			last[input] = i
		}
	}
	return last
}
