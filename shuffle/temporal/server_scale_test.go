//go:build server

package temporal

import (
	"context"
	"crypto/rand"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	sdk "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// Here each segment about fills a reader's buffer, as one of a megabyte does under a large budget. docs/cluster.md has these counts.
func TestServerMakesTenTimesFewerRequestsWhenTenMapsShareATask(t *testing.T) {
	const maps, partitions, segment = 200, 50, 8 << 10
	requests := func(tasks int) (sum int64) {
		queue, value := rand.Text(), make([]byte, segment)
		var read atomic.Int64
		var machines []*machine
		for range 4 {
			m := newMachine(t, shuffle.Config{MemoryLimit: shuffle.MinMemoryLimit})
			h := must(shuffle.Register(m.manager, shuffle.Dependency[int, []byte]{
				Maps: maps, Key: codec.Int, Value: codec.Bytes, Partitioner: partitioner.Manual[int](partitions), Compression: codec.None,
			}))
			w, err := NewWorker(server, h, shuffle.Tasks[int, []byte]{
				Map: func(_ context.Context, mapID int, w *shuffle.Writer[int, []byte]) (err error) {
					for partition := 0; partition < partitions && err == nil; partition++ {
						err = w.WritePartition(partition, mapID, value)
					}
					return err
				},
				Reduce: func(ctx context.Context, all statuses, partition int) error {
					return h.Read(ctx, all, partition, partition+1, func(int, []byte) error { read.Add(1); return nil })
				},
				Parallelism: 1,
			}, m.config(queue, nil))
			startWorker(t, w, err)
			machines = append(machines, m)
		}
		finish(t, startJob(t, queue, Job{Tasks: tasks}))
		assert.EqualValues(t, maps*partitions, read.Load())
		for _, m := range machines {
			sum += m.requests.Load()
		}
		return sum
	}
	single, grouped := requests(maps), requests(maps/10)
	t.Logf("%d requests with a task for each map, and %d with one for ten", single, grouped)
	assert.LessOrEqual(t, grouped, int64(maps/10*partitions))
	assert.Greater(t, single, 8*grouped) // which tasks find their outputs on their own machine is chance
}

func TestServerAnswersAThousandWorkersAtNoCostToTheirAttempts(t *testing.T) {
	const workers = 1000
	queue, m, d := rand.Text(), newMachine(t, shuffle.Config{}), words()
	d.Maps, d.Partitioner = 1, partitioner.Hash[string](workers)
	h := registerWords(t, m.manager, d, false)
	var arrived sync.WaitGroup // keeps each worker to one task, so that all of them ask
	arrived.Add(workers)
	tasks := shuffle.Tasks[string, int64]{
		Map:         func(_ context.Context, _ int, w *writer) error { return w.Write("word", 1) },
		Reduce:      func(context.Context, statuses, int) error { arrived.Done(); arrived.Wait(); return nil },
		Parallelism: 1,
	}
	var all []worker.Worker
	t.Cleanup(func() {
		var stopping sync.WaitGroup
		for _, w := range all {
			stopping.Go(w.Stop)
		}
		stopping.Wait()
	})
	for range workers {
		all = append(all, must(NewWorker(server, h, tasks, m.config(queue, nil))))
		require.NoError(t, all[len(all)-1].Start())
	}
	began := time.Now()
	finish(t, startJob(t, queue, Job{Parallelism: workers, HeartbeatTimeout: 3 * time.Minute, Retry: &sdk.RetryPolicy{MaximumAttempts: 1}}))
	t.Log("the job took", time.Since(began))
}

// This one takes minutes, so test-server runs it only when asked. docs/cluster.md has its figures.
func TestLargeServerTakesTenLargeStagesWithinItsLimits(t *testing.T) {
	queue, job := rand.Text(), &bigJob{service: server, diesAt: bigParts / 2, briefs: map[int]*brief{}}
	w := worker.New(server, queue, worker.Options{DeadlockDetectionTimeout: 10 * time.Second, MaxConcurrentActivityExecutionSize: 50})
	registerWorkflows(w)
	job.register(w)
	startWorker(t, w, nil)
	run := startJob(t, queue, Job{Parallelism: MaxParallelism, HeartbeatTimeout: 3 * time.Minute})
	job.requireDone(t, finish(t, run))

	var events, bytes int64
	for runID, more := "", true; more; more = runID != "" {
		info := must(server.DescribeWorkflow(t.Context(), stagesWorkflow+"-"+queue, runID)).RawResponse.GetWorkflowExecutionInfo()
		events, bytes = max(events, info.GetHistoryLength()), max(bytes, info.GetHistorySizeBytes())
		history := server.GetWorkflowHistory(t.Context(), stagesWorkflow+"-"+queue, runID, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
		require.True(t, history.HasNext())
		runID = must(history.Next()).GetWorkflowExecutionStartedEventAttributes().GetContinuedExecutionRunId()
	}
	t.Logf("the longest history has %d events, and the largest %d bytes", events, bytes)
	assert.Less(t, events, int64(historyEventsLimit/2))
	assert.Less(t, bytes, int64(historyBytesLimit/2))
}
