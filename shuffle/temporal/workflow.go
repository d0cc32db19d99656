package temporal

import (
	"cmp"
	"errors"
	"time"

	"go.temporal.io/api/enums/v1"
	sdk "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

// supervise is the workflow that users start. The stages run in a child, which continues as new again and again.
// So this one keeps its run ID, by which it can be cancelled, and if it is terminated the child still cleans up.
func supervise(ctx workflow.Context, job Job) (summary Summary, _ error) {
	var childID string
	if err := cmp.Or(job.check(), workflow.SetQueryHandler(ctx, stagesQuery, func() (string, error) { return childID, nil })); err != nil {
		return summary, err
	}
	job = job.withDefaults()
	described, err := call(job.forParts(ctx, 1), describeActivity, job)
	if err != nil {
		return summary, err
	}
	s := newState(workflow.GetInfo(ctx).WorkflowExecution.RunID, job, described.Shape)
	child, err := startStages(ctx, s)
	if err != nil {
		return summary, err
	}
	childID = s.workflowID(ctx)
	err = child.Get(ctx, &summary)
	if sdk.IsTerminatedError(err) {
		ctx, _ = workflow.NewDisconnectedContext(ctx)
		_ = workflow.Sleep(ctx, job.HeartbeatTimeout) // by when its tasks have heard; nothing cancels it
		err = cmp.Or(err, s.emptyStore(ctx))
	}
	if failure, ok := errors.AsType[*sdk.ChildWorkflowExecutionError](err); ok {
		err = failure.Unwrap()
	}
	return summary, err
}

// workflowID returns that of a job's stages. NewWorker's jobs all write the same shuffle, so they share the ID,
// and Temporal then lets one run at a time.
func (s *state) workflowID(ctx workflow.Context) string {
	if s.Job.Pipeline == "" {
		return stagesWorkflow + "-" + workflow.GetInfo(ctx).TaskQueueName
	}
	return stagesWorkflow + "-" + s.JobID
}

// startStages waits until no other job has the workflow's ID.
func startStages(ctx workflow.Context, s *state) (workflow.ChildWorkflowFuture, error) {
	packed, err := s.packed()
	if err != nil {
		return nil, err
	}
	ctx = workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID:          s.workflowID(ctx),
		WorkflowTaskTimeout: s.Job.workflowTaskTimeout(),
		ParentClosePolicy:   enums.PARENT_CLOSE_POLICY_REQUEST_CANCEL,
		WaitForCancellation: true,
	})
	for pause := time.Second; ; pause = min(pause+pause/4, 2*time.Minute) { // so that a wait of days fits one history
		child := workflow.ExecuteChildWorkflow(ctx, stagesWorkflow, packed)
		err := child.GetChildWorkflowExecution().Get(ctx, nil)
		if !sdk.IsWorkflowExecutionAlreadyStartedError(err) {
			return child, err
		}
		if err := workflow.Sleep(ctx, pause); err != nil {
			return nil, err
		}
	}
}

// runStages runs as many tasks as one history should hold, and then continues as new or ends the job.
func runStages(ctx workflow.Context, packed []byte) (Summary, error) {
	s, err := unpack[state](packed)
	if err != nil {
		return Summary{}, err
	}
	err = cmp.Or(
		workflow.SetQueryHandler(ctx, generationsQuery, func(jobID string) ([]int, error) {
			if jobID != s.JobID {
				return nil, errJobEnded
			}
			return s.generations(), nil
		}),
		workflow.SetQueryHandler(ctx, progressQuery, func() ([]StageProgress, error) { return s.progress(), nil }),
	)
	if err == nil && s.Job.Pipeline == "" && s.Version == 0 {
		err = s.emptyStore(ctx) // of what an earlier job could not clean up, which would win over this one's outputs
	}
	if err == nil {
		err = newScheduler(ctx, s).run()
	}
	if err = cmp.Or(ctx.Err(), err); err == nil && s.Current < len(s.Stages) {
		if packed, err = s.packed(); err == nil {
			return Summary{}, workflow.NewContinueAsNewError(ctx, stagesWorkflow, packed)
		}
	}
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	if err = cmp.Or(err, s.emptyStore(ctx)); err != nil {
		return Summary{}, err
	}
	return s.summary(), nil
}

// emptyStore removes all the job's shuffles from its Store. Workers remove their own files, as they see the job end.
func (s *state) emptyStore(ctx workflow.Context) error {
	if !s.Published {
		return nil
	}
	_, err := call(s.Job.forParts(ctx, 1), removeActivity, s.shuffles())
	return err
}

// call runs an activity, and runs it again for as long as it is cut short.
func call[Input any](ctx workflow.Context, activity string, input Input) (outcome, error) {
	for {
		var result outcome
		if err := workflow.ExecuteActivity(ctx, activity, input).Get(ctx, &result); err != nil || !result.Again || result.Expired {
			return result, err
		}
	}
}
