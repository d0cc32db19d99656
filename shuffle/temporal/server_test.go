//go:build server

package temporal

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"iter"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	sdk "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/dag"
	"github.com/sortshuffle/sortshuffle/shuffle/pipeline"
)

// server is the client of a real Temporal server on loopback. The script test-server puts its program on the PATH.
var (
	server        client.Client
	serverAddress string
)

func TestMain(m *testing.M) {
	if err := withServer(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func withServer(m *testing.M) error {
	path, err := exec.LookPath("temporal")
	if err != nil {
		return err
	}
	dev, err := testsuite.StartDevServer(context.Background(), testsuite.DevServerOptions{
		ExistingPath: path, ClientOptions: &client.Options{Logger: silent}, Stdout: io.Discard, Stderr: io.Discard,
		ExtraArgs: []string{
			"--disable-config-env", "--disable-config-file",
			"--dynamic-config-value", "frontend.namespaceCount=10000", // open polls, of which each worker has three
		},
	})
	if err != nil {
		return err
	}
	server, serverAddress = dev.Client(), dev.FrontendHostPort()
	m.Run()
	return dev.Stop()
}

func startWorker(t *testing.T, w worker.Worker, err error) worker.Worker {
	t.Helper()
	require.NoError(t, err)
	require.NoError(t, w.Start())
	t.Cleanup(w.Stop)
	return w
}

// A wordQueue sums words on the real server.
type wordQueue struct {
	name     string
	machines []*machine
	wordSum
}

func newWordQueue() *wordQueue {
	return &wordQueue{name: rand.Text(), wordSum: wordSum{sums: map[string]int64{}}}
}

func (q *wordQueue) addWorker(t *testing.T, store Store) worker.Worker {
	t.Helper()
	m := newMachine(t, shuffle.Config{})
	m.handle, q.machines = registerWords(t, m.manager, words(), false), append(q.machines, m)
	w, err := NewWorker(server, m.handle, q.tasks(m.handle), m.config(q.name, store))
	require.NoError(t, err)
	w.RegisterWorkflow(twoChildren)
	return startWorker(t, w, nil)
}

func startJob(t *testing.T, queue string, job Job) client.WorkflowRun {
	t.Helper()
	run, err := Start(t.Context(), server, queue, job)
	require.NoError(t, err)
	return run
}

func finish(t *testing.T, run client.WorkflowRun) (summary Summary) {
	t.Helper()
	require.NoError(t, run.Get(t.Context(), &summary))
	return summary
}

func twoChildren(ctx workflow.Context) (summaries [2]Summary, _ error) {
	children := [...]workflow.Future{workflow.ExecuteChildWorkflow(ctx, Workflow, Job{}), workflow.ExecuteChildWorkflow(ctx, Workflow, Job{})}
	for i, child := range children {
		if err := child.Get(ctx, &summaries[i]); err != nil {
			return summaries, err
		}
	}
	return summaries, nil
}

func TestServerRunsTwoChildWorkflowsOnOneQueueWithoutMixingTheirOutputs(t *testing.T) {
	q := newWordQueue()
	q.onMap = func(_ context.Context, _, attempt int, w *writer) error { return w.Write("job", int64(attempt)) }
	var seen []int64
	q.onReduce = func(_ context.Context, _, _ int) error {
		q.state.Lock()
		defer q.state.Unlock()
		seen = append(seen, q.sums["job"])
		return nil
	}
	q.addWorker(t, nil)
	q.addWorker(t, nil)
	run, err := server.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: q.name}, twoChildren)
	require.NoError(t, err)
	var summaries [2]Summary
	require.NoError(t, run.Get(t.Context(), &summaries))
	assert.Zero(t, summaries[0].Reruns+summaries[1].Reruns)
	assert.Equal(t, [...]int{2, 2, 2, 2}, q.reduced)
	assert.EqualValues(t, testMaps, seen[testPartitions], "the first job's sum")
	assert.EqualValues(t, 2*testMaps, q.sums["job"], "the second's")
	requireClean(t, q.machines...)
}

func TestServerLetsAWorkerStopUnderATaskAtNoCostToItsAttempts(t *testing.T) {
	const stops = 6
	q, store, begun := newWordQueue(), newDepot(t), make(chan struct{})
	q.onMap = func(ctx context.Context, mapID, attempt int, _ *writer) error {
		if mapID == 0 && attempt <= stops {
			begun <- struct{}{}
			<-ctx.Done()
		}
		return ctx.Err()
	}
	// One task at a time: the SDK drops another that is on its way to the worker as it stops, and that one does lose an attempt.
	run := startJob(t, q.name, Job{Parallelism: 1, Retry: &sdk.RetryPolicy{MaximumAttempts: 1}})
	for range stops {
		w := q.addWorker(t, store)
		<-begun
		w.Stop()
	}
	q.addWorker(t, store)
	finish(t, run)
	assert.Equal(t, rightSums(), q.sums)
}

// The first reducer's read would find the loss too, but only after another heartbeat timeout.
func TestServerLearnsFromATasksSilenceThatItsWorkersOutputsAreLost(t *testing.T) {
	q := newWordQueue()
	silenced := make(chan struct{})
	q.onMap = func(_ context.Context, mapID, attempt int, _ *writer) error {
		if mapID == testMaps-1 && attempt == 1 {
			q.machines[0].frozen.Store(true)
			close(silenced)
			<-t.Context().Done()
		}
		return nil
	}
	frozen, err := client.Dial(client.Options{HostPort: serverAddress, Logger: silent})
	require.NoError(t, err)
	m := newMachine(t, shuffle.Config{})
	m.handle, q.machines = registerWords(t, m.manager, words(), false), []*machine{m}
	w, err := NewWorker(frozen, m.handle, q.tasks(m.handle), m.config(q.name, nil))
	startWorker(t, w, err)
	run := startJob(t, q.name, Job{Parallelism: 1, HeartbeatTimeout: 3 * time.Second})
	<-silenced
	time.Sleep(time.Second) // for the task's first heartbeat
	frozen.Close()
	q.addWorker(t, nil)
	assert.Equal(t, testMaps-1, finish(t, run).Reruns)
	assert.Equal(t, [...]int{1, 1, 1, 1}, q.reduced)
	assert.Equal(t, rightSums(), q.sums)
}

// stallInSecondRun starts a job whose reducers wait for their contexts, after so many tasks that it has continued as new.
func stallInSecondRun(t *testing.T, store Store) (run client.WorkflowRun, m *machine, queue string) {
	t.Helper()
	m, d, queue := newMachine(t, shuffle.Config{}), words(), rand.Text()
	d.Maps = 500
	var reducing atomic.Bool
	w, err := NewWorker(server, registerWords(t, m.manager, d, false), shuffle.Tasks[string, int64]{
		Map: func(_ context.Context, _ int, w *writer) error { return w.Write("word", 1) },
		Reduce: func(ctx context.Context, _ statuses, _ int) error {
			reducing.Store(true)
			<-ctx.Done()
			return ctx.Err()
		},
		Parallelism: 8,
	}, m.config(queue, store))
	startWorker(t, w, err)
	run = startJob(t, queue, Job{Tasks: d.Maps, HeartbeatTimeout: 3 * time.Second})
	eventually(t, "reducers begin", reducing.Load)
	history := server.GetWorkflowHistory(t.Context(), stagesWorkflow+"-"+queue, "", false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	require.True(t, history.HasNext())
	require.NotEmpty(t, must(history.Next()).GetWorkflowExecutionStartedEventAttributes().GetContinuedExecutionRunId())
	return run, m, queue
}

func TestServerCancelsAJobByItsRunIDAfterItHasContinuedAsNew(t *testing.T) {
	run, m, _ := stallInSecondRun(t, nil)
	progress, err := Progress(t.Context(), server, run.GetID())
	require.NoError(t, err)
	assert.Equal(t, []StageProgress{{"map", 500, 500, 0}, {"reduce", 0, testPartitions, 0}}, progress)
	require.NoError(t, server.CancelWorkflow(t.Context(), run.GetID(), run.GetRunID()))
	err = run.Get(t.Context(), nil)
	assert.True(t, sdk.IsCanceledError(err), "%v", err)
	requireClean(t, m)
}

func TestServerCleansUpAfterEitherWorkflowIsTerminated(t *testing.T) {
	for name, id := range map[string]func(queue string) string{
		"the job": func(queue string) string { return Workflow + "-" + queue }, "its stages": func(queue string) string { return stagesWorkflow + "-" + queue },
	} {
		t.Run(name, func(t *testing.T) {
			store := newDepot(t)
			run, m, queue := stallInSecondRun(t, store)
			require.NotEmpty(t, store.outputs(t))
			require.NoError(t, server.TerminateWorkflow(t.Context(), id(queue), "", "a test"))
			require.Error(t, run.Get(t.Context(), nil))
			requireClean(t, m, store.machine)
		})
	}
}

func TestServerRunsSeveralPipelinesAtOnceOnOnePool(t *testing.T) {
	queue, machines := rand.Text(), []*machine{newMachine(t, shuffle.Config{}), newMachine(t, shuffle.Config{})}
	var met sync.WaitGroup
	met.Add(2)
	meeting := NewPipeline("meeting", func(context.Context, int) (dag.Builder, error) {
		return pipeline.Stages(pipeline.Distinct(pipeline.FromSlice([]int{1})), func(int, iter.Seq2[int, error]) error {
			met.Done()
			met.Wait() // for the other job
			return nil
		}), nil
	})
	for _, m := range machines {
		w, err := NewPool(server, m.config(queue, nil), report, meeting)
		startWorker(t, w, err)
	}
	small, smallParams := newReport(t, 1000)
	large, largeParams := newReport(t, 100_000)
	var runs []client.WorkflowRun
	for _, job := range []Job{small, must(meeting.Job(1)), large, must(meeting.Job(1))} {
		runs = append(runs, startJob(t, queue, job))
	}
	for _, run := range runs {
		assert.Zero(t, finish(t, run).Reruns)
	}
	requireReport(t, smallParams)
	requireReport(t, largeParams)
	requireClean(t, machines...)

	requireFailure(t, startJob(t, queue, small).Get(t.Context(), nil), ErrorInvalid, "give each job a new directory")
}
