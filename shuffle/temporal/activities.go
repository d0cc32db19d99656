package temporal

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/sortshuffle/sortshuffle/shuffle/dag"
)

// A finder returns what builds a job's graph.
type finder func(job Job) (dag.Builder, error)

// activities are one worker's side of its jobs.
type activities struct {
	service service
	config  Config
	find    finder

	// location is where the worker's outputs lie, once it has any.
	location atomic.Pointer[string]

	mu       sync.Mutex
	sessions map[string]*session // by job ID
}

func newActivities(s service, config Config, find finder) *activities {
	return &activities{service: s, config: config, find: find, sessions: map[string]*session{}}
}

// build returns a job's graph, and what stands for it and for the worker's setup.
func (a *activities) build(ctx context.Context, job Job, firstID int) (_ *dag.Graph, fingerprint string, _ error) {
	build, err := a.find(job)
	if err != nil {
		return nil, "", err
	}
	graph, err := build(ctx, dag.Setup{Manager: a.config.Manager, FirstID: firstID, Tasks: job.Tasks})
	if err != nil {
		return nil, "", err
	}
	if err := graph.Check(); err != nil {
		return nil, "", errors.Join(err, closeGraph(graph))
	}
	return graph, fmt.Sprintf("%s, in %d stages, with a store: %t", graph.Fingerprint, len(graph.Stages), a.config.Store != nil), nil
}

func closeGraph(graph *dag.Graph) error {
	if graph.Close == nil {
		return nil
	}
	return graph.Close()
}

// describe builds a job's graph only to tell its shape. A plan that is refused thus fails the job before any work.
func (a *activities) describe(ctx context.Context, job Job) (outcome, error) {
	s := &shape{FirstID: dag.RandomID(), Published: a.config.Store != nil}
	graph, fingerprint, err := a.build(ctx, job, s.FirstID)
	if err != nil {
		return outcome{}, fatal(ErrorInvalid, "%v", err)
	}
	s.Fingerprint = fingerprint
	for i, lastReader := range graph.LastReaders() {
		stage := &graph.Stages[i]
		s.Stages = append(s.Stages, stageShape{Name: stage.Name, Inputs: stage.Inputs, LastReader: lastReader, Sink: stage.Shuffle == nil})
		if stage.Shuffle != nil {
			s.Stages[i].Shuffle = stage.Shuffle.ID()
		}
	}
	return outcome{Shape: s}, closeGraph(graph)
}

func (a *activities) remove(ctx context.Context, shuffles []int) (outcome, error) {
	if a.config.Store == nil {
		return outcome{}, fatal(ErrorInvalid, "one worker has a Config.Store, and another has none")
	}
	for _, id := range shuffles {
		if err := a.config.Store.Remove(ctx, id); err != nil {
			return outcome{}, err
		}
	}
	return outcome{}, nil
}

// attended returns an activity that has a heartbeat, and hands its work back if the worker stops.
func attended[Input any](a *activities, work func(context.Context, Input) (outcome, error)) func(context.Context, Input) (outcome, error) {
	return func(parent context.Context, input Input) (outcome, error) {
		ctx, cancel := context.WithCancel(parent)
		var attendant sync.WaitGroup
		defer attendant.Wait()
		defer cancel()
		done := make(chan struct{})
		defer close(done)
		attendant.Go(func() { a.attend(parent, done, cancel) })

		result, err := work(ctx, input)
		if err != nil && ctx.Err() != nil && parent.Err() == nil {
			return outcome{Again: true}, nil
		}
		return result, err
	}
}

// attend beats for an activity until it is done. The beats bring the news that it is cancelled,
// and tell a later attempt whose outputs may have gone silent with this one.
// Once the worker is stopping and the time for finishing is up, it calls handBack.
func (a *activities) attend(ctx context.Context, done <-chan struct{}, handBack func()) {
	ticker := time.NewTicker(max(activity.GetInfo(ctx).HeartbeatTimeout/10, time.Millisecond)) // the SDK thins them out
	defer ticker.Stop()
	stopping := activity.GetWorkerStopChannel(ctx)
	var timeUp <-chan time.Time
	if location := a.location.Load(); location != nil {
		activity.RecordHeartbeat(ctx, location)
	}
	for {
		select {
		case <-ticker.C:
			activity.RecordHeartbeat(ctx, a.location.Load())
		case <-stopping:
			stopping, timeUp = nil, time.After(a.config.Options.WorkerStopTimeout)
		case <-timeUp:
			handBack()
		case <-done:
			return
		}
	}
}
