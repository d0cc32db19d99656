package shuffle_test

import (
	"context"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/internal/faultfs"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

func TestCallbacksRunUnderNoLockAndMayCallTheLibrary(t *testing.T) {
	var r *rig
	inside, nested := true, 0
	reenter := func() {
		if inside {
			return
		}
		inside, nested = true, nested+1
		d, records := pairs(2), noise(1, 3, 3, 100)
		d.ID = 1
		h := register(t, r.manager, d)
		assert.ElementsMatch(t, records, readAll(t, h, writeMap(t, h, 0, records)))
		assert.Equal(t, 2, r.manager.Stats().Shuffles)
		require.NoError(t, h.Remove())
		inside = false
	}
	d, records := pairs(2), noise(1, 12, 4, 100)
	d.Combine = func(a, b string) string { reenter(); return a + b }
	d.Compare = func(a, b string) int { reenter(); return strings.Compare(a, b) }
	d.Compression = probedCompression{reenter}
	r = newRig(t, shuffle.Config{Job: "job", SpillRecords: 5, OnEvent: func(shuffle.Event) { reenter() }}, d)
	inside = false
	r.requireAnswer(writeMaps(t, r, records, records), records, records)
	assert.Greater(t, nested, 20)
	r.close()
}

// The count of steps after cancelling stands for the time, which BenchmarkCancellation measures.
func TestCancellationEndsASortMergeOrFoldWithinBoundedWork(t *testing.T) {
	const records = 60_000
	for _, c := range sampled([]struct {
		name         string
		keys         int
		spillRecords int64
		cancelAt     []int64
		most         int64
		sum          bool
	}{
		{name: "sort", keys: records, cancelAt: []int64{1, 100_000}, most: 5000},
		{name: "merge", keys: records, spillRecords: 100, cancelAt: []int64{1, 500_000, 700_000}, most: 50_000},
		{name: "fold in memory", keys: 1, cancelAt: []int64{1}, most: 5000, sum: true},
		{name: "fold of spills", keys: 1, spillRecords: 20_000, cancelAt: []int64{1}, most: 5000, sum: true},
	}...) {
		t.Run(c.name, func(t *testing.T) {
			var steps, cancelAt atomic.Int64
			var cancel context.CancelFunc
			step := func() {
				if steps.Add(1) == cancelAt.Load() {
					cancel()
				}
			}
			m, d := newManager(t, shuffle.Config{SpillRecords: c.spillRecords}), pairs(1)
			if !c.sum {
				d.Compare = func(a, b string) int { step(); return strings.Compare(a, b) }
			}
			h, err := shuffle.RegisterAggregate(m, d, shuffle.Aggregator[string, string]{
				Serializer: d.Value, Create: strings.Clone, Add: func(a, _ string) string { step(); return a },
			})
			require.NoError(t, err)
			statuses := writeMaps(t, h, noise(1, records, c.keys, 2))
			for _, at := range c.cancelAt {
				var ctx context.Context
				ctx, cancel = context.WithCancel(t.Context())
				steps.Store(0)
				cancelAt.Store(at)
				_, err := tryRead(ctx, h, statuses, 0, 1)
				cancel()
				assert.ErrorIs(t, err, context.Canceled)
				assert.Less(t, steps.Load()-at, c.most)
			}
		})
	}
}

func TestCancellationEndsTheFetchOfOneLongSegment(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	d := pairs(1)
	d.Sorted = true
	r := newRig(t, shuffle.Config{MemoryLimit: 64 << 20}, d)
	statuses, reads := writeMaps(t, r, noise(1, 8000, 8000, 1000)), 0
	r.disk.Intercept(func(op faultfs.Op) error {
		if op.Kind == faultfs.Read && strings.HasSuffix(op.Path, ".data") {
			reads++
			cancel()
		}
		return nil
	})
	_, err := tryRead(ctx, r, statuses, 0, 1)
	assert.ErrorIs(t, err, context.Canceled)
	assert.Less(t, reads, 32, "no more than a read keeps ahead, of over a hundred blocks")
	r.close()
}

func TestWaitForTheCommitLockWatchesTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, shuffle.Config{Job: "job"}, pairs(1))
		lock, err := r.disk.TryLock(r.filesNamed("commit.lock")[0], 0)
		require.NoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = attemptMap(ctx, r.stringHandle, 0, numbered("v", 3, 3))
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		require.NoError(t, lock.Close())
		r.close()
	})
}

// A prefetchingSource has no segments, and a goroutine that runs until it is closed.
type prefetchingSource struct {
	io.Reader
	stop chan struct{}
}

func (prefetchingSource) Fetch(context.Context, shuffle.Request) (shuffle.Segments, error) {
	s := prefetchingSource{stop: make(chan struct{})}
	go func() { <-s.stop }()
	return s, nil
}

func (prefetchingSource) Next() (shuffle.Segment, error) { return shuffle.Segment{}, io.EOF }

func (s prefetchingSource) Close() error {
	close(s.stop)
	return nil
}

func TestReadThatStopsEarlyLeavesNoGoroutine(t *testing.T) {
	for _, s := range reduceScenarios() {
		synctest.Test(t, func(t *testing.T) {
			d := pairs(3)
			s.adjust(&d)
			s.config.Source = prefetchingSource{}
			r := newRig(t, s.config, d)
			statuses := writeMaps(t, r, noise(1, 40, 40, 10), nil)
			statuses[1].Location = "elsewhere"
			assert.PanicsWithValue(t, errPanicked, func() {
				_ = s.read(t.Context(), r.stringHandle, statuses, func(_, _ string) error { panic(errPanicked) })
			}, s.name)
			assert.ErrorIs(t, r.Read(t.Context(), statuses, 0, 3, func(_, _ string) error { return errInjected }), errInjected)
			r.close()
		})
	}
}
