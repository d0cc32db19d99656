package temporal

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"go.temporal.io/sdk/client"
	sdk "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

// Workflow is the name of the workflow that runs a shuffle, for starting it as a child or on a schedule.
// It takes a Job and returns a Summary. Only one may run on a task queue at a time.
const Workflow = "sortshuffle"

// Limits that keep a job inside Temporal's own.
const (
	// MaxMaps is the most map tasks that a job may have, since their statuses must fit one payload.
	MaxMaps = 20_000
	// MaxParallelism is the most tasks that may be pending at once.
	MaxParallelism = 1000
)

// The types of the application errors with which a job fails for reasons of its own.
const (
	// ErrorInvalid says that a setting is out of range, or that the workers disagree about the shuffle.
	ErrorInvalid = "sortshuffle.Invalid"
	// ErrorChanged says that a map task gave other records when it ran again, or kept finding another job's in its place.
	// Discard what the reducers have written.
	ErrorChanged = "sortshuffle.Changed"
	// ErrorLost says that one map task's output was lost more than Job.Reruns times.
	ErrorLost = "sortshuffle.Lost"
)

// A Job says how a shuffle is run. The zero Job works.
type Job struct {
	// Parallelism is the most tasks that are queued or running on all workers together. The default is 200.
	Parallelism int
	// HeartbeatTimeout is how long a worker may be silent before its tasks go to others. The default is 30 seconds.
	HeartbeatTimeout time.Duration
	// TaskTimeout is how long one attempt at a task may take. The default is 6 hours.
	TaskTimeout time.Duration
	// Retry is the policy for a task that fails or times out. The default is Temporal's, with at most 5 attempts.
	Retry *sdk.RetryPolicy
	// Reruns is how often one map task's output may be lost and made again. The default is 5.
	Reruns int
}

// A Summary is the result of a job.
type Summary struct {
	Maps, Partitions int
	// Records and Bytes sum up the map outputs.
	Records, Bytes int64
	// Reruns counts the outputs that were lost and made again.
	Reruns int
}

// Start runs a job on the workers of a task queue, or joins the one that is running there.
// The run's result is a Summary. Cancelling the run cancels the contexts of its tasks.
func Start(ctx context.Context, c client.Client, queue string, job Job) (client.WorkflowRun, error) {
	if err := job.check(); err != nil {
		return nil, err
	}
	return c.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID:        Workflow + "-" + queue,
		TaskQueue: queue,
		// A busy worker that takes the workflow over may need more than the default 10 seconds to replay its history.
		WorkflowTaskTimeout: max(job.withDefaults().HeartbeatTimeout, 10*time.Second),
	}, Workflow, job)
}

func (j Job) check() error {
	switch {
	case j.Parallelism < 0 || j.Parallelism > MaxParallelism:
		return fatal(ErrorInvalid, "Job.Parallelism is %d, which is not within 0 to %d", j.Parallelism, MaxParallelism)
	case j.Reruns < 0 || j.Reruns > math.MaxUint8:
		return fatal(ErrorInvalid, "Job.Reruns is %d, which is not within 0 to %d", j.Reruns, math.MaxUint8)
	case j.HeartbeatTimeout < 0 || j.TaskTimeout < 0:
		return fatal(ErrorInvalid, "Job.HeartbeatTimeout and TaskTimeout must not be negative, and are %v and %v", j.HeartbeatTimeout, j.TaskTimeout)
	}
	return nil
}

func (j Job) withDefaults() Job {
	return Job{
		Parallelism:      cmp.Or(j.Parallelism, 200),
		HeartbeatTimeout: cmp.Or(j.HeartbeatTimeout, 30*time.Second),
		TaskTimeout:      cmp.Or(j.TaskTimeout, 6*time.Hour),
		Retry:            cmp.Or(j.Retry, &sdk.RetryPolicy{MaximumAttempts: 5}),
		Reruns:           cmp.Or(j.Reruns, 5),
	}
}

// configure returns a context in which activities follow the job's settings.
func (j Job) configure(ctx workflow.Context) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		HeartbeatTimeout:    j.HeartbeatTimeout,
		StartToCloseTimeout: j.TaskTimeout,
		RetryPolicy:         j.Retry,
		WaitForCancellation: true, // so that no task publishes after the clean-up
	})
}

// fatal returns an error that Temporal does not retry.
func fatal(errorType, format string, args ...any) error {
	return sdk.NewNonRetryableApplicationError(fmt.Sprintf(format, args...), errorType, nil)
}
