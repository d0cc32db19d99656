package temporal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// A Handle is a *shuffle.Handle or a *shuffle.AggregateHandle.
type Handle[K, V any] interface {
	ID() int
	Maps() int
	Partitions() int
	NewWriter(ctx context.Context, mapID int) (*shuffle.Writer[K, V], error)
	Find(mapID int) (shuffle.MapStatus, error)
	Discard(status shuffle.MapStatus) error
}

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
	// Queue names the task queue, which serves this one shuffle. It is required.
	Queue string
	// Manager is the handle's, and is required.
	Manager *shuffle.Manager
	// Source is the manager's Config.Source, and is required. It must reach this worker's own outputs too.
	Source shuffle.Source
	// Store, if set, gets each output as it is committed. Otherwise outputs stay with the manager, for it to serve.
	Store Store
	// Options go to the SDK. MaxConcurrentActivityExecutionSize defaults to Tasks.Parallelism or else GOMAXPROCS,
	// and DeadlockDetectionTimeout to 10 seconds, since tasks keep the processors busy.
	Options worker.Options
}

// NewWorker returns a worker, not yet started, that runs its share of the tasks. All workers of a queue
// must have the same Dependency and tasks. The statuses that Tasks.Reduce gets have no Sizes.
//
// A job empties the Store when it ends. Outputs on the worker's own disks go when the caller removes
// the shuffle or closes the manager.
func NewWorker[K, V any](c client.Client, h Handle[K, V], tasks shuffle.Tasks[K, V], config Config) (worker.Worker, error) {
	a, err := newActivities(c, h, tasks, config)
	if err != nil {
		return nil, fmt.Errorf("temporal: %w", err)
	}
	slots := &config.Options.MaxConcurrentActivityExecutionSize
	if config.Options.Tuner == nil { // the SDK takes only one of the two
		*slots = cmp.Or(*slots, tasks.Parallelism, runtime.GOMAXPROCS(0))
	}
	config.Options.DeadlockDetectionTimeout = cmp.Or(config.Options.DeadlockDetectionTimeout, 10*time.Second)
	w := worker.New(c, config.Queue, config.Options)
	registerWorkflows(w)
	a.register(w)
	return w, nil
}

func newActivities[K, V any](c querier, h Handle[K, V], tasks shuffle.Tasks[K, V], config Config) (*activities[K, V], error) {
	switch {
	case c == nil || h == nil:
		return nil, errors.New("a worker needs a client and a handle")
	case config.Queue == "" || config.Manager == nil || config.Source == nil:
		return nil, errors.New("Config.Queue, Manager and Source must be set")
	case tasks.Map == nil || tasks.Reduce == nil:
		return nil, errors.New("Tasks.Map and Reduce must be set")
	case tasks.Parallelism < 0:
		return nil, fmt.Errorf("Tasks.Parallelism is %d, which is negative", tasks.Parallelism)
	case h.Maps() < 1 || h.Maps() > MaxMaps:
		return nil, fmt.Errorf("Dependency.Maps is %d, which is not within 1 to %d", h.Maps(), MaxMaps)
	}
	return &activities[K, V]{h, tasks, shape{h.Maps(), h.Partitions()}, config, newStatusCache(c)}, nil
}

func registerWorkflows(r worker.WorkflowRegistry) {
	r.RegisterWorkflowWithOptions(begin, workflow.RegisterOptions{Name: Workflow})
	r.RegisterWorkflowWithOptions(resume, workflow.RegisterOptions{Name: resumeWorkflow})
}

func (a *activities[K, V]) register(r worker.ActivityRegistry) {
	r.RegisterActivityWithOptions(a.describe, activity.RegisterOptions{Name: describeActivity})
	r.RegisterActivityWithOptions(a.clear, activity.RegisterOptions{Name: clearActivity})
	r.RegisterActivityWithOptions(a.runMap, activity.RegisterOptions{Name: mapActivity})
	r.RegisterActivityWithOptions(a.runReduce, activity.RegisterOptions{Name: reduceActivity})
	r.RegisterActivityWithOptions(a.survey, activity.RegisterOptions{Name: surveyActivity})
}
