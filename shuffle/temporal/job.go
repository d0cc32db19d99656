package temporal

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"time"

	"go.temporal.io/sdk/client"
	sdk "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

// Workflow is the name of the workflow that runs a job, for starting it as a child or on a schedule.
// It takes a Job and returns a Summary.
const Workflow = "sortshuffle"

// Limits that keep a job inside Temporal's own.
const (
	// MaxMaps is the most map tasks that NewWorker takes, and the most tasks of all a job's stages, whose statuses must fit one payload.
	MaxMaps = 20_000
	// MaxParallelism is the most tasks that may be pending at once.
	MaxParallelism = 1000

	maxParamsBytes = 64 << 10
)

// The types of the application errors with which a job fails for reasons of its own.
const (
	// ErrorInvalid says that a setting is out of range, that the plan is refused, or that the workers disagree about it.
	ErrorInvalid = "sortshuffle.Invalid"
	// ErrorChanged says that a task gave other records when it ran again, or kept finding another job's in its place.
	// Discard what the job has written.
	ErrorChanged = "sortshuffle.Changed"
	// ErrorLost says that one task's output was lost more than Job.Reruns times.
	ErrorLost = "sortshuffle.Lost"
)

// A Job says what is run, and how. The zero Job runs the shuffle of NewWorker.
type Job struct {
	// Pipeline and Params say what a pool runs. Pipeline.Job sets them.
	Pipeline string `json:",omitempty"`
	Params   []byte `json:",omitempty"`

	// Parallelism is the most tasks that are queued or running on all workers together. The default is 200.
	Parallelism int
	// Tasks is the most tasks in a stage. Where it has more parts, such as maps or partitions, a task takes several neighbours.
	// Fewer tasks make fewer requests, and more lose less work in a failure. The default is 200, or Parallelism if that is more.
	Tasks int
	// HeartbeatTimeout is how long a worker may be silent before its tasks go to others,
	// and its outputs count as lost. The default is 30 seconds.
	HeartbeatTimeout time.Duration
	// TaskTimeout is how long one attempt at a task may take, for each of its parts. The default is 6 hours.
	TaskTimeout time.Duration
	// Retry is the policy for a task that fails or times out. The default is Temporal's, with at most 5 attempts.
	Retry *sdk.RetryPolicy
	// Reruns is how often one task's output may be lost and made again. The default is 5.
	Reruns int
	// KeepShuffles removes no shuffle before the job ends. That takes more disk, and without a Store
	// it spares the first loss of a worker from running all the earlier stages again.
	KeepShuffles bool `json:",omitempty"`
}

// A Summary is the result of a job.
type Summary struct {
	// Maps counts the parts of the stages that write a shuffle, and Partitions those of the sinks.
	Maps, Partitions int
	// Records and Bytes sum up the shuffles.
	Records, Bytes int64
	// Reruns counts the outputs that were made again.
	Reruns int
}

// Start runs a job on the workers of a task queue. On NewWorker's, it joins the job that it has started there before, if that is running.
//
// The run's result is a Summary. Cancelling or terminating the run cancels the contexts of its tasks, and removes its shuffles.
func Start(ctx context.Context, c client.Client, queue string, job Job) (client.WorkflowRun, error) {
	if err := job.check(); err != nil {
		return nil, err
	}
	options := client.StartWorkflowOptions{ID: Workflow + "-" + queue, TaskQueue: queue, WorkflowTaskTimeout: job.withDefaults().workflowTaskTimeout()}
	if job.Pipeline != "" {
		options.ID = Workflow + "-" + job.Pipeline + "-" + rand.Text()
	}
	return c.ExecuteWorkflow(ctx, options, Workflow, job)
}

func (j Job) check() error {
	switch {
	case j.Parallelism < 0 || j.Parallelism > MaxParallelism:
		return fatal(ErrorInvalid, "Job.Parallelism is %d, which is not within 0 to %d", j.Parallelism, MaxParallelism)
	case j.Tasks < 0:
		return fatal(ErrorInvalid, "Job.Tasks is %d, which is negative", j.Tasks)
	case j.Reruns < 0 || j.Reruns > math.MaxUint8:
		return fatal(ErrorInvalid, "Job.Reruns is %d, which is not within 0 to %d", j.Reruns, math.MaxUint8)
	case j.HeartbeatTimeout < 0 || j.TaskTimeout < 0:
		return fatal(ErrorInvalid, "Job.HeartbeatTimeout and TaskTimeout must not be negative, and are %v and %v", j.HeartbeatTimeout, j.TaskTimeout)
	case len(j.Params) > maxParamsBytes:
		return fatal(ErrorInvalid, "the job's parameters take %d bytes, and may take %d: pass the name of a file that has them", len(j.Params), maxParamsBytes)
	}
	return nil
}

func (j Job) withDefaults() Job {
	const usualTasks = 200
	j.Parallelism = cmp.Or(j.Parallelism, usualTasks)
	j.Tasks = min(cmp.Or(j.Tasks, max(j.Parallelism, usualTasks)), MaxMaps)
	j.HeartbeatTimeout = cmp.Or(j.HeartbeatTimeout, 30*time.Second)
	j.TaskTimeout = cmp.Or(j.TaskTimeout, 6*time.Hour)
	j.Retry = cmp.Or(j.Retry, &sdk.RetryPolicy{MaximumAttempts: 5})
	j.Reruns = cmp.Or(j.Reruns, 5)
	return j
}

// workflowTaskTimeout is how long the job stands still if a frozen worker is handed the workflow's own next step.
// That can happen twice, since a worker has two such polls open. It must also let a busy worker replay a history,
// whose length goes with Parallelism. The server allows two minutes.
func (j Job) workflowTaskTimeout() time.Duration {
	replay := max(time.Duration(j.Parallelism)*20*time.Millisecond, 4*time.Second)
	return min(max(j.HeartbeatTimeout/6, replay), 2*time.Minute)
}

// forParts returns a context in which an activity of so many parts follows the job's settings.
func (j Job) forParts(ctx workflow.Context, parts int) workflow.Context {
	const longest = 100_000 * time.Hour
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		HeartbeatTimeout:    j.HeartbeatTimeout,
		StartToCloseTimeout: min(j.TaskTimeout, longest/time.Duration(parts)) * time.Duration(parts),
		RetryPolicy:         j.Retry,
		WaitForCancellation: true, // so that no task publishes after the clean-up
	})
}

// fatal returns an error that Temporal does not retry.
func fatal(errorType, format string, args ...any) error {
	return sdk.NewNonRetryableApplicationError(fmt.Sprintf(format, args...), errorType, nil)
}
