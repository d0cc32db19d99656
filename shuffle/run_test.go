package shuffle_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/shuffle"
)

type pairTasks = shuffle.Tasks[string, string]

func writeOwnID(_ context.Context, id int, w *shuffle.Writer[string, string]) error {
	return w.Write(strconv.Itoa(id), "v")
}

func withMaps(maps int, d shuffle.Dependency[string, string]) shuffle.Dependency[string, string] {
	d.Maps = maps
	return d
}

func reduceNothing(context.Context, []shuffle.MapStatus, int) error { return nil }

func TestRunRunsEveryTaskInOrderAndRemovesTheShuffle(t *testing.T) {
	m, d := newManager(t, shuffle.Config{}), pairs(4)
	d.Partitioner, d.Maps = byNumber(4), 3
	h := register(t, m, d)
	var steps []string
	require.NoError(t, h.Run(t.Context(), pairTasks{
		Parallelism: 1,
		Map: func(ctx context.Context, id int, w *shuffle.Writer[string, string]) error {
			steps = append(steps, fmt.Sprint("map ", id))
			return writeOwnID(ctx, id, w)
		},
		Reduce: func(ctx context.Context, statuses []shuffle.MapStatus, partition int) error {
			records, err := tryRead(ctx, h, statuses, partition, partition+1)
			steps = append(steps, fmt.Sprint("reduce ", partition, records))
			return err
		},
	}))
	assert.Equal(t, []string{"map 0", "map 1", "map 2", "reduce 0 [{0 v}]", "reduce 1 [{1 v}]", "reduce 2 [{2 v}]", "reduce 3 []"}, steps)
	assert.Zero(t, m.Stats().Shuffles)
	assert.Zero(t, m.Stats().DiskBytes)
}

func TestRunKeepsExactlyItsParallelism(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := register(t, newManager(t, shuffle.Config{}), withMaps(4, pairs(6)))
		var running atomic.Int32
		finish, ended := make(chan struct{}), make(chan error)
		task := func() error {
			running.Add(1)
			defer running.Add(-1)
			<-finish
			return nil
		}
		go func() {
			ended <- h.Run(t.Context(), pairTasks{
				Parallelism: 3,
				Map:         func(context.Context, int, *shuffle.Writer[string, string]) error { return task() },
				Reduce:      func(context.Context, []shuffle.MapStatus, int) error { return task() },
			})
		}()
		for _, want := range []int32{3, 3, 2, 1, 3, 3, 3, 3, 2, 1} {
			synctest.Wait()
			assert.Equal(t, want, running.Load())
			finish <- struct{}{}
		}
		assert.NoError(t, <-ended)
	})
}

func TestRunCancelsOnTheFirstErrorAndCleansUp(t *testing.T) {
	for _, stage := range []string{"map", "reduce"} {
		t.Run(stage, func(t *testing.T) {
			m, failure := newManager(t, shuffle.Config{}), errors.New("task 1 failed")
			h := register(t, m, withMaps(50, pairs(50)))
			var later atomic.Int32
			task := func(ctx context.Context, i int) error {
				if i == 1 {
					return failure
				}
				later.Add(int32(i))
				<-ctx.Done()
				return ctx.Err()
			}
			tasks := pairTasks{Parallelism: 2, Map: writeOwnID}
			tasks.Reduce = func(ctx context.Context, _ []shuffle.MapStatus, i int) error { return task(ctx, i) }
			if stage == "map" {
				tasks.Map = func(ctx context.Context, i int, _ *shuffle.Writer[string, string]) error { return task(ctx, i) }
			}
			err := h.Run(t.Context(), tasks)
			assert.ErrorIs(t, err, failure)
			assert.NotErrorIs(t, err, context.Canceled)
			assert.Zero(t, later.Load(), "no task starts after the failure")
			assert.Zero(t, m.Stats().Shuffles)
			assert.Zero(t, m.Stats().DiskBytes)
		})
	}
}

func TestRunFailsThoughAMapTaskIgnoresItsWritersError(t *testing.T) {
	d := withMaps(2, pairs(1))
	d.Partitioner = byNumber(1)
	err := register(t, newManager(t, shuffle.Config{}), d).Run(t.Context(), pairTasks{
		Reduce: reduceNothing,
		Map: func(ctx context.Context, id int, w *shuffle.Writer[string, string]) error {
			_ = writeOwnID(ctx, id, w)
			return nil
		},
	})
	assert.ErrorContains(t, err, "map 1: partition 1 is out of range")
}

func TestRunRefusesIncompleteTasks(t *testing.T) {
	for name, c := range map[string]struct {
		maps  int
		tasks pairTasks
		want  string
	}{
		"no Map":               {1, pairTasks{Reduce: reduceNothing}, "Tasks.Map"},
		"no Reduce":            {1, pairTasks{Map: writeOwnID}, "Tasks.Reduce"},
		"negative Parallelism": {1, pairTasks{Parallelism: -1, Map: writeOwnID, Reduce: reduceNothing}, "Parallelism"},
		"no number of maps":    {0, pairTasks{Map: writeOwnID, Reduce: reduceNothing}, "Dependency.Maps"},
	} {
		t.Run(name, func(t *testing.T) {
			m, d := newManager(t, shuffle.Config{}), withMaps(c.maps, pairs(1))
			assert.ErrorContains(t, register(t, m, d).Run(t.Context(), c.tasks), c.want)
			assert.Zero(t, m.Stats().Commits)
			assert.Equal(t, 1, m.Stats().Shuffles, "a refused call changes nothing")
		})
	}
}

func TestRunMapsSkipsTasksThatHaveAnOutputAndKeepsAll(t *testing.T) {
	h := register(t, newManager(t, shuffle.Config{}), withMaps(3, pairs(1)))
	earlier := writeMap(t, h, 1, []pair{{Key: "earlier"}})
	statuses, err := h.RunMaps(t.Context(), pairTasks{Map: writeOwnID})
	require.NoError(t, err)
	assert.Equal(t, earlier, statuses[1])
	assert.Equal(t, []pair{{Key: "0", Value: "v"}, {Key: "earlier"}, {Key: "2", Value: "v"}}, readAll(t, h, statuses...))
}

func TestRunByDefaultStartsNoMoreTasksThanTheBudgetSuits(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(16))
	for limit, want := range map[int64]int32{1 << 20: 1, 16 << 20: 4, 256 << 20: 16} {
		synctest.Test(t, func(t *testing.T) {
			h := register(t, newManager(t, shuffle.Config{MemoryLimit: limit}), withMaps(20, pairs(1)))
			var started atomic.Int32
			finish, ended := make(chan struct{}), make(chan error)
			go func() {
				ended <- h.Run(t.Context(), pairTasks{Reduce: reduceNothing, Map: func(context.Context, int, *shuffle.Writer[string, string]) error {
					started.Add(1)
					<-finish
					return nil
				}})
			}()
			synctest.Wait()
			assert.Equal(t, want, started.Load())
			close(finish)
			assert.NoError(t, <-ended)
		})
	}
}
