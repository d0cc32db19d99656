package temporal

import (
	"context"
	"errors"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	sdk "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

var once = [testMaps]int{1, 1, 1, 1, 1, 1, 1, 1, 1}

// succeed runs a job that must give the right answer.
func (c *wordCluster) succeed(t *testing.T, job Job) Summary {
	t.Helper()
	summary, err := c.run(job)
	require.NoError(t, err)
	assert.Equal(t, rightSums(), c.sums)
	return summary
}

func TestTheSameTasksGiveTheSameAnswerAloneAndOnWorkers(t *testing.T) {
	for aggregate, records := range map[bool]int64{false: 2 * testWords * testMaps, true: testWords * testMaps} {
		alone := newCluster(t, setup{aggregate: aggregate})
		h := alone.machines[0].handle
		require.NoError(t, h.Run(t.Context(), alone.tasks(h)))

		c := newCluster(t, setup{aggregate: aggregate})
		summary := c.succeed(t, Job{})
		assert.Equal(t, alone.sums, c.sums)
		assert.Equal(t, once, c.mapped)
		assert.Equal(t, [...]int{1, 1, 1, 1}, c.reduced)
		assert.Equal(t, Summary{Maps: testMaps, Partitions: testPartitions, Records: records, Bytes: summary.Bytes}, summary)
		requireClean(t, c.machines[:]...)
	}
}

func TestASecondJobOnTheSameWorkersDoesNotReadTheFirstsOutput(t *testing.T) {
	c := newCluster(t, setup{})
	c.onMap = func(_ context.Context, _, attempt int, w *writer) error {
		if attempt == 1 {
			return w.Write("word0", 1000)
		}
		return nil
	}
	_, err := c.run(Job{})
	require.NoError(t, err)
	c.succeed(t, Job{})
}

func TestASecondJobOnTheSameWorkersDoesNotTakeTheFirstsResultsForItsOwn(t *testing.T) {
	c, dir := newCluster(t, setup{}), t.TempDir()
	c.onReduce = func(_ context.Context, partition, attempt int) error {
		return WriteOnce(filepath.Join(dir, strconv.Itoa(partition)), writing(strconv.Itoa(attempt), func() error { return nil }))
	}
	c.succeed(t, Job{})
	time.Sleep(50 * time.Millisecond) // for the clock of files' times to tick
	_, err := c.run(Job{})
	assert.ErrorContains(t, err, "may be an earlier job's")
}

func TestTasksThatFailOrPanicAreRetried(t *testing.T) {
	c := newCluster(t, setup{})
	c.onMap = func(_ context.Context, mapID, attempt int, w *writer) error {
		if mapID == 2 && attempt == 1 {
			return errors.Join(w.Write("word0", 1000), assert.AnError)
		}
		return nil
	}
	c.before(1, func() error { panic("reducer") })
	assert.Zero(t, c.succeed(t, Job{}).Reruns)
	assert.Equal(t, [...]int{1, 1, 2, 1, 1, 1, 1, 1, 1}, c.mapped)
	assert.Equal(t, [...]int{1, 2, 1, 1}, c.reduced)
}

func TestATaskThatKeepsFailingFailsTheJob(t *testing.T) {
	for attempts, retry := range map[int]*sdk.RetryPolicy{5: nil, 2: {MaximumAttempts: 2}} {
		c := newCluster(t, setup{})
		c.onMap = func(context.Context, int, int, *writer) error { return assert.AnError }
		_, err := c.run(Job{Parallelism: 1, Retry: retry})
		assert.ErrorContains(t, err, assert.AnError.Error())
		assert.Equal(t, [testMaps]int{attempts}, c.mapped)
		assert.Zero(t, c.reduced)
	}
}

func TestAFailedJobLeavesNoOutputOnTheWorkers(t *testing.T) {
	c := newCluster(t, setup{})
	c.onReduce = func(context.Context, int, int) error { return assert.AnError }
	_, err := c.run(Job{})
	require.Error(t, err)
	requireClean(t, c.machines[:]...)
}

func TestABriefThatIsRefusedOrHasExpiredCostsNoAttempt(t *testing.T) {
	c := newCluster(t, setup{})
	var requests atomic.Int32
	c.refuse = func() error {
		if requests.Add(1) > 20 {
			return nil
		}
		return [...]error{
			nil, serviceerror.NewResourceExhausted(enums.RESOURCE_EXHAUSTED_CAUSE_BUSY_WORKFLOW, "busy"),
			serviceerror.NewNotFound("past its retention"), serviceerror.NewUnavailable("down"), context.DeadlineExceeded,
		}[requests.Load()%5]
	}
	c.succeed(t, Job{Retry: &sdk.RetryPolicy{MaximumAttempts: 1}})
}

func TestATaskThatIsBusyInItsOwnCodeHasAHeartbeat(t *testing.T) {
	c := newCluster(t, setup{dependency: func(_ int, d *shuffle.Dependency[string, int64]) { d.Maps = 1 }})
	beats := make(chan struct{})
	c.prepare = func(env *testsuite.TestWorkflowEnvironment) {
		env.SetOnActivityHeartbeatListener(func(*activity.Info, converter.EncodedValues) {
			select {
			case beats <- struct{}{}:
			default:
			}
		})
	}
	c.onMap = func(context.Context, int, int, *writer) error { <-beats; return nil }
	c.before(0, func() error { <-beats; return nil })
	_, err := c.run(Job{HeartbeatTimeout: 2 * time.Second})
	assert.NoError(t, err)
}

// stall makes map 0 wait for its context to end, after calling f. The function that it returns waits for that.
func (c *wordCluster) stall(t *testing.T, f func()) (wait func()) {
	ended := make(chan error, 1)
	c.onMap = func(ctx context.Context, mapID, _ int, _ *writer) error {
		if mapID == 0 {
			f()
			<-ctx.Done()
			ended <- ctx.Err()
		}
		return ctx.Err()
	}
	return func() { assert.ErrorIs(t, <-ended, context.Canceled) }
}

func TestCancellingTheJobCancelsItsTasksAndEmptiesTheStore(t *testing.T) {
	store := newDepot(t)
	c := newCluster(t, setup{store: store})
	wait := c.stall(t, func() { c.current().CancelWorkflow() })
	_, err := c.run(Job{Parallelism: 1, HeartbeatTimeout: 2 * time.Second})
	assert.True(t, sdk.IsCanceledError(err), "%v", err)
	wait()
	assert.Equal(t, [testMaps]int{1}, c.mapped)
	assert.Equal(t, 2, store.removals)
}

func TestAFailureCancelsTheOtherTasks(t *testing.T) {
	c := newCluster(t, setup{})
	stalled := make(chan struct{})
	wait := c.stall(t, sync.OnceFunc(func() { close(stalled) }))
	stalling := c.onMap
	c.onMap = func(ctx context.Context, mapID, attempt int, w *writer) error {
		if mapID == 1 {
			<-stalled
			return sdk.NewNonRetryableApplicationError("bad input", "Input", nil)
		}
		return stalling(ctx, mapID, attempt, w)
	}
	_, err := c.run(Job{Parallelism: 2, HeartbeatTimeout: 2 * time.Second})
	requireFailure(t, err, "Input", "bad input")
	wait()
}

func TestNoMoreTasksArePendingThanTheJobAllows(t *testing.T) {
	c := newCluster(t, setup{})
	var m meter
	m.DataConverter, c.prepare = converter.GetDefaultDataConverter(), m.attach
	c.succeed(t, Job{Parallelism: 2})
	assert.LessOrEqual(t, m.mostPending, 2)
}

func TestWorkersThatDisagreeFailTheJob(t *testing.T) {
	for text, change := range map[string]func(*shuffle.Dependency[string, int64]){
		"another Dependency":           func(d *shuffle.Dependency[string, int64]) { d.Compression = codec.Zstd },
		"with 8 maps and 4 partitions": func(d *shuffle.Dependency[string, int64]) { d.Maps-- },
	} {
		c := newCluster(t, setup{dependency: func(machine int, d *shuffle.Dependency[string, int64]) {
			if machine == 1 {
				change(d)
			}
		}})
		_, err := c.run(Job{Parallelism: 1})
		requireFailure(t, err, ErrorInvalid, text)
		assert.Zero(t, c.reduced)
	}
}

func TestABadJobIsRefused(t *testing.T) {
	c := newCluster(t, setup{})
	for text, job := range map[string]Job{
		"Parallelism is 1001":  {Parallelism: MaxParallelism + 1},
		"Parallelism is -1":    {Parallelism: -1},
		"Tasks is -1":          {Tasks: -1},
		"take 65537 bytes":     {Params: make([]byte, maxParamsBytes+1)},
		"Reruns is 256":        {Reruns: 256},
		"must not be negative": {TaskTimeout: -1},
	} {
		env := c.newEnvironment()
		env.ExecuteWorkflow(Workflow, job)
		requireFailure(t, env.GetWorkflowError(), ErrorInvalid, text)
	}
	assert.Zero(t, c.mapped)
}
