package temporal

import (
	"context"
	"fmt"
	"slices"

	"go.temporal.io/sdk/workflow"
)

// A brief is what a worker needs to know for any task of one stage.
//
// It is too large for each task's input, and a thousand workers would overwhelm the one that answers the workflow's queries.
// So it is the result of a workflow of its own, which the server hands out with no worker's help.
type brief struct {
	Job         Job
	FirstID     int
	Fingerprint string
	// Generations has each stage's. Outputs of an earlier one are no longer needed.
	Generations []int

	Version   int
	Data      []byte // the plan's
	Inputs    map[int]table
	Locations []string
}

func returnBrief(_ workflow.Context, packed []byte) ([]byte, error) { return packed, nil }

func fetchBrief(ctx context.Context, s service, workflowID string) (*brief, error) {
	var packed []byte
	err := persist(ctx, func(ctx context.Context) error { return s.GetWorkflow(ctx, workflowID, "").Get(ctx, &packed) })
	if err != nil {
		return nil, fmt.Errorf("getting a stage's plan and statuses: %w", err)
	}
	return unpack[brief](packed)
}

func (s *state) brief(stage *stageState) *brief {
	b := &brief{
		Job: s.Job, FirstID: s.FirstID, Fingerprint: s.Fingerprint, Generations: s.generations(),
		Version: s.Version, Inputs: map[int]table{}, Locations: s.Locations,
	}
	for _, input := range stage.Shape.Inputs {
		t := s.Stages[input].Table
		if stage.Plan != nil { // only a plan needs them
			t.RawBytes = nil
		}
		b.Inputs[input] = t
	}
	if stage.Plan != nil {
		b.Data = stage.Plan.Data
	}
	return b
}

// briefed reports whether a stage's last brief shows its plan and inputs as they are now.
func (s *state) briefed(stage *stageState) bool {
	changed := func(input int) bool { return s.Stages[input].TableVersion > stage.BriefVersion }
	return stage.Brief != "" && stage.PlanVersion <= stage.BriefVersion && !slices.ContainsFunc(stage.Shape.Inputs, changed)
}

// startBrief publishes a stage's brief. It waits for the tasks that are making inputs again, each of which would outdate it.
func (sc *scheduler) startBrief(index int) {
	stage, w := &sc.Stages[index], work{index, briefing}
	makesInput := func(a *pendingWork) bool { return a.isTask() && slices.Contains(stage.Shape.Inputs, a.stage) }
	if sc.busy[w] || slices.ContainsFunc(sc.pending, makesInput) {
		return
	}
	packed, err := pack(sc.brief(stage))
	if err != nil {
		sc.fail(err)
		return
	}
	const activityBytes = 8 << 10 // at most, in a history
	sc.started += 2 * len(packed) / activityBytes
	sc.Briefs++
	id, version := fmt.Sprintf("%s-%s-%d", briefWorkflow, sc.JobID, sc.Briefs), sc.Version
	publish := func(ctx workflow.Context) workflow.Future {
		options := workflow.ChildWorkflowOptions{WorkflowID: id, WorkflowTaskTimeout: sc.Job.workflowTaskTimeout()}
		return workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, options), briefWorkflow, packed)
	}
	sc.track(w, publish, func(done workflow.Future) error {
		stage.Brief, stage.BriefVersion = id, version
		return done.Get(sc.ctx, nil)
	})
}
