package temporal

import (
	"context"

	"go.temporal.io/sdk/client"
)

// StageProgress is how far one stage of a job has come.
type StageProgress struct {
	Name string
	// Done is how many of the stage's Parts are. Parts is zero until the stage is planned.
	Done, Parts int
	// Reruns counts its outputs that were made again.
	Reruns int
}

// Progress returns the stages of the job that has a workflow ID, in the order in which they run.
// There are none until a worker has built the job's plan. It needs a running worker, and waits for one until ctx ends.
func Progress(ctx context.Context, c client.Client, workflowID string) ([]StageProgress, error) {
	stages, err := query[string](ctx, c, workflowID, stagesQuery)
	if err != nil || stages == "" {
		return nil, err
	}
	return query[[]StageProgress](ctx, c, stages, progressQuery)
}

func (s *state) progress() []StageProgress {
	all := make([]StageProgress, len(s.Stages))
	for i := range s.Stages {
		stage := &s.Stages[i]
		all[i] = StageProgress{Name: stage.Shape.Name, Parts: stage.Table.Parts, Reruns: stage.Reruns}
		for task, r := range stage.Table.Rows {
			if from, to := stage.Table.parts(task); r.Ready || i < s.Current {
				all[i].Done += to - from
			} else {
				all[i].Done += r.Done
			}
		}
	}
	return all
}
