package temporal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// activities are one worker's side of a job.
type activities[K, V any] struct {
	handle Handle[K, V]
	tasks  shuffle.Tasks[K, V]
	shape  shape
	config Config
	cache  *statusCache
}

func (a *activities[K, V]) describe(context.Context) (shape, error) { return a.shape, nil }

func (a *activities[K, V]) clear(ctx context.Context) error {
	if a.config.Store == nil {
		return nil
	}
	defer heartbeat(ctx)()
	return a.config.Store.Remove(ctx, a.handle.ID())
}

// runMap leaves it to the workflow to replace a foreign output. Only the workflow knows
// that this attempt still counts, and one that does not must not discard the job's outputs.
func (a *activities[K, V]) runMap(ctx context.Context, task mapTask) (mapResult, error) {
	defer heartbeat(ctx)()
	if task.Shape != a.shape {
		return mapResult{}, fatal(ErrorInvalid, "one worker has %+v, and another %+v", task.Shape, a.shape)
	}
	if err := a.makeWay(ctx, task); err != nil {
		return mapResult{}, err
	}
	result, err := a.write(ctx, task.Map)
	if err == nil && !result.Foreign && a.config.Store != nil {
		result, err = a.publish(ctx, result.MapStatus)
	}
	result.Sizes, result.RawSizes = nil, nil
	return result, err
}

// makeWay discards what would win over a new attempt: the lost output in the store, and any
// on this worker, which may be one that was found corrupt several reruns ago, or an earlier job's.
func (a *activities[K, V]) makeWay(ctx context.Context, task mapTask) error {
	if task.Lost != nil && a.config.Store != nil {
		if err := a.config.Store.Discard(ctx, *task.Lost); err != nil {
			return err
		}
	}
	earlier, err := a.handle.Find(task.Map)
	switch {
	case err == nil:
		return a.handle.Discard(earlier)
	case index.Unsound(err): // a commit replaces it
		return nil
	}
	return err
}

func (a *activities[K, V]) write(ctx context.Context, mapID int) (mapResult, error) {
	w, err := a.handle.NewWriter(ctx, mapID)
	if err != nil {
		return mapResult{}, err
	}
	defer w.Abort()
	if err := a.tasks.Map(ctx, mapID, w); err != nil {
		return mapResult{}, err
	}
	return resultOf(w.Commit())
}

// publish moves an output from the worker to the store.
func (a *activities[K, V]) publish(ctx context.Context, local shuffle.MapStatus) (mapResult, error) {
	result, err := resultOf(a.config.Store.Publish(ctx, a.config.Manager.Store(), local))
	result.Foreign = result.Foreign || result.Digest != local.Digest // a Store need not compare them
	return result, errors.Join(err, a.handle.Discard(local))
}

func resultOf(status shuffle.MapStatus, err error) (mapResult, error) {
	if errors.Is(err, shuffle.ErrChanged) {
		return mapResult{MapStatus: status, Foreign: true}, nil
	}
	return mapResult{MapStatus: status}, err
}

// runReduce reports a loss as its result, since that is no failure of the task and uses up none of its attempts.
func (a *activities[K, V]) runReduce(ctx context.Context, task reduceTask) (*loss, error) {
	defer heartbeat(ctx)()
	statuses, err := a.cache.get(ctx, task.Version)
	if err != nil {
		return nil, err
	}
	err = a.tasks.Reduce(ctx, slices.Clone(statuses), task.Partition) // the worker's tasks share the cache
	failed, ok := errors.AsType[*shuffle.FetchError](err)
	if !ok || !holds(statuses, failed.Status) || !index.Unsound(failed) {
		return nil, err
	}
	return &loss{
		Status:  statuses[failed.Status.Map],
		Corrupt: errors.Is(failed, shuffle.ErrCorrupt),
		Cause:   fmt.Sprintf("%.300s", failed),
	}, nil
}

// holds reports whether s is among a job's statuses. A reduce task may read other shuffles too.
func holds(statuses []shuffle.MapStatus, s shuffle.MapStatus) bool {
	return s.Map >= 0 && s.Map < len(statuses) && statuses[s.Map].Ref() == s.Ref()
}

// heartbeat beats for an activity until stop is called. The beats also bring the news that it is cancelled.
func heartbeat(ctx context.Context) (stop func()) {
	ticker := time.NewTicker(max(activity.GetInfo(ctx).HeartbeatTimeout/10, time.Millisecond)) // the SDK thins them out
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-ticker.C:
				activity.RecordHeartbeat(ctx)
			case <-stopping:
				return
			}
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}
