package temporal

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// A Store keeps map outputs away from the workers that made them. Package objectstore has one.
type Store interface {
	// Publish copies a committed output to the store, and returns the status of the first attempt that was.
	// That may come with shuffle.ErrChanged.
	Publish(ctx context.Context, local *index.Store, status shuffle.MapStatus) (shuffle.MapStatus, error)
	// Discard deletes one attempt's output, if it is there.
	Discard(ctx context.Context, status shuffle.MapStatus) error
	// Remove deletes all of a shuffle's outputs.
	Remove(ctx context.Context, shuffle int) error
}

// Config sets up a worker.
type Config struct {
	// Queue names the task queue, whose workers all serve the same pipelines or the same shuffle. It is required.
	Queue string
	// Manager holds the shuffles, and is required.
	Manager *shuffle.Manager
	// Source is the manager's Config.Source, and is required. It must reach this worker's own outputs too.
	Source shuffle.Source
	// Store, if set, gets each output as it is committed. Otherwise outputs stay with the manager, for it to serve.
	Store Store
	// Options go to the SDK. MaxConcurrentActivityExecutionSize defaults to Tasks.Parallelism or else GOMAXPROCS,
	// and DeadlockDetectionTimeout to 10 seconds, since tasks keep the processors busy. Once Stop is called,
	// tasks have WorkerStopTimeout to finish, and then 10 seconds to heed their contexts and go to other workers.
	Options worker.Options
}

const (
	// handBackTime is how long a stopping worker waits for the tasks that it has cancelled.
	handBackTime = 10 * time.Second
	// stickyTimeout is how long the server tries the worker that last ran a workflow, before any other.
	stickyTimeout = 2 * time.Second
)

// newWorker returns a worker that runs so many tasks at once by default.
func newWorker(c client.Client, config Config, parallelism int, find finder) (worker.Worker, error) {
	if c == nil {
		return nil, errors.New("temporal: a worker needs a client")
	}
	if config.Queue == "" || config.Manager == nil || config.Source == nil {
		return nil, errors.New("temporal: Config.Queue, Manager and Source must be set")
	}
	options := config.Options
	if options.Tuner == nil { // the SDK takes only one of the two
		options.MaxConcurrentActivityExecutionSize = cmp.Or(options.MaxConcurrentActivityExecutionSize, parallelism, runtime.GOMAXPROCS(0))
	}
	if options.ActivityTaskPollerBehavior == nil { // each poll that a frozen worker has open swallows a task
		options.MaxConcurrentActivityTaskPollers = cmp.Or(options.MaxConcurrentActivityTaskPollers, 1)
	}
	options.DeadlockDetectionTimeout = cmp.Or(options.DeadlockDetectionTimeout, 10*time.Second)
	options.StickyScheduleToStartTimeout = cmp.Or(options.StickyScheduleToStartTimeout, stickyTimeout)
	options.WorkerStopTimeout += handBackTime
	w := worker.New(c, config.Queue, options)
	registerWorkflows(w)
	a := newActivities(c, config, find)
	a.register(w)
	return &leavingWorker{w, a}, nil
}

// A leavingWorker leaves its jobs once it has stopped.
type leavingWorker struct {
	worker.Worker
	activities *activities
}

func (w *leavingWorker) Run(interrupt <-chan any) error {
	defer w.activities.leaveJobs()
	return w.Worker.Run(interrupt)
}

func (w *leavingWorker) Stop() {
	w.Worker.Stop()
	w.activities.leaveJobs()
}

func registerWorkflows(r worker.WorkflowRegistry) {
	r.RegisterWorkflowWithOptions(supervise, workflow.RegisterOptions{Name: Workflow})
	r.RegisterWorkflowWithOptions(returnBrief, workflow.RegisterOptions{Name: briefWorkflow})
	r.RegisterWorkflowWithOptions(runStages, workflow.RegisterOptions{Name: stagesWorkflow})
}

func (a *activities) register(r worker.ActivityRegistry) {
	r.RegisterActivityWithOptions(attended(a, a.describe), activity.RegisterOptions{Name: describeActivity})
	r.RegisterActivityWithOptions(attended(a, a.remove), activity.RegisterOptions{Name: removeActivity})
	r.RegisterActivityWithOptions(attended(a, a.inStage((*assigned).plan)), activity.RegisterOptions{Name: planActivity})
	r.RegisterActivityWithOptions(attended(a, a.inStage((*assigned).run)), activity.RegisterOptions{Name: runActivity})
	r.RegisterActivityWithOptions(attended(a, a.inStage((*assigned).survey)), activity.RegisterOptions{Name: surveyActivity})
}
