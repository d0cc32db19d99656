package temporal

import (
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/dag"
)

// The server's default limits, from its common/dynamicconfig/constants.go.
const (
	payloadLimit       = 2 << 20
	historyBytesLimit  = 50 << 20
	historyEventsLimit = 50 << 10
	pendingLimit       = 2000
)

// An activity leaves three events, and at worst has a workflow task of three more to itself.
// Without their payloads they take well under activityBytes: docs/cluster.md has a server's figure.
const (
	activityEvents = 6
	activityBytes  = 2 << 10
)

func bigStatus(mapID int, location string) shuffle.MapStatus {
	s := shuffle.MapStatus{
		Map: mapID, Location: location, Fingerprint: "0123456789abcdef", KeyID: "0123456789abcdef",
		Totals: index.Totals{Records: 1e9, Bytes: 1e11, RawBytes: 3e11, Digest: math.MaxUint64 - uint64(mapID)},
	}
	_, _ = rand.Read(s.Attempt[:])
	return s
}

func host(n int) string { return fmt.Sprintf("https://worker-%04d.shuffle.example.com:7337", n) }

// A meter adds up what one run of the workflow puts in its history.
type meter struct {
	converter.DataConverter

	mu                               sync.Mutex
	bytes, largest                   int
	activities, pending, mostPending int
}

func (m *meter) ToPayloads(values ...any) (*commonpb.Payloads, error) {
	payloads, err := m.DataConverter.ToPayloads(values...)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.bytes += payloads.Size()
	m.largest = max(m.largest, payloads.Size())
	return payloads, err
}

func (m *meter) attach(env *testsuite.TestWorkflowEnvironment) {
	env.SetDataConverter(m)
	env.SetOnActivityStartedListener(func(*activity.Info, context.Context, converter.EncodedValues) {
		m.activities++
		m.pending++
		m.mostPending = max(m.mostPending, m.pending)
	})
	env.SetOnActivityCompletedListener(func(*activity.Info, converter.EncodedValue, error) { m.pending-- })
}

// A bigJob is a chain of ten stages of 10,000 parts, whose activities move no records. Each shuffle takes 100 TB.
// Host 0 holds three outputs in ten, and dies in the ninth stage, so the job makes all shuffles again and keeps them.
type bigJob struct {
	service service
	diesAt  int // the first part of a task of that stage, or zero for its plan

	mu     sync.Mutex
	dead   bool
	briefs map[int]*brief
	sunk   int
}

const bigStages, bigParts = 10, 10_000

func (j *bigJob) describe(context.Context, Job) (outcome, error) {
	s := new(shape)
	for i := range bigStages {
		s.Stages = append(s.Stages, stageShape{Name: fmt.Sprintf("ReduceBy at pipeline.go:%d", i), Inputs: []int{i - 1}, LastReader: i + 1})
	}
	s.Stages[0].Inputs, s.Stages[bigStages-1].Sink = nil, true
	return outcome{Shape: s}, nil
}

func (j *bigJob) register(r worker.ActivityRegistry) {
	r.RegisterActivityWithOptions(j.describe, named(describeActivity))
	r.RegisterActivityWithOptions(j.plan, named(planActivity))
	r.RegisterActivityWithOptions(j.run, named(runActivity))
}

// lossFor returns the outcome of an activity that needs an output of the dead host. The caller holds mu.
func (j *bigJob) lossFor(ctx context.Context, given assignment) (outcome, error) {
	if b := j.briefs[given.Stage]; b == nil || b.Version < given.Version {
		fetched, err := fetchBrief(ctx, j.service, given.Brief)
		if err != nil {
			return outcome{}, err
		}
		j.briefs[given.Stage] = fetched
	}
	b := j.briefs[given.Stage]
	j.dead = j.dead || given.Stage == bigStages-2 && given.From == j.diesAt
	for input, t := range b.Inputs {
		for task := 0; task < len(t.Rows) && j.dead; task++ {
			if b.Locations[t.Rows[task].Location] == host(0) {
				lost := loss{Stage: input, Status: t.status(task, b.Locations), Unreachable: true, Cause: strings.Repeat("x", 300)}
				return outcome{Again: true, Loss: &lost}, nil
			}
		}
	}
	return outcome{}, nil
}

// plan returns as much as a sort's bounds and a join's pairs of parts take together.
func (j *bigJob) plan(ctx context.Context, given assignment) (outcome, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if lost, err := j.lossFor(ctx, given); lost.Again || err != nil {
		return lost, err
	}
	return outcome{Plan: &dag.Plan{Parts: bigParts, Data: make([]byte, 90<<10)}}, nil
}

func (j *bigJob) run(ctx context.Context, given assignment) (outcome, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if lost, err := j.lossFor(ctx, given); lost.Again || err != nil {
		return lost, err
	}
	if given.Stage == bigStages-1 {
		j.sunk += given.To - given.From
		return outcome{Done: given.To - given.From}, nil
	}
	task := given.From / (given.To - given.From)
	status := bigStatus(given.From, host(1+task))
	if task%10 < 3 && !j.dead {
		status.Location = host(0)
	}
	if given.Generation == 0 {
		status.RawSizes = bigSizes
	}
	return outcome{Output: &status}, nil
}

var bigSizes = shuffle.NewSizes(slices.Repeat([]int64{75e6}, dag.MaxPlannedPartitions))

func (j *bigJob) requireDone(t *testing.T, summary Summary) {
	t.Helper()
	assert.Greater(t, summary.Reruns, 7*MaxParallelism)
	assert.Equal(t, Summary{Maps: 9 * bigParts, Partitions: bigParts, Records: 9e12, Bytes: 900e12, Reruns: summary.Reruns}, summary)
	assert.Equal(t, bigParts, j.sunk)
}

func TestTenLargeStagesStayInsideTemporalsLimitsWhenABigWorkerDies(t *testing.T) {
	var meters []*meter
	s := &fakeService{prepare: func(env *testsuite.TestWorkflowEnvironment) {
		meters = append(meters, &meter{DataConverter: converter.GetDefaultDataConverter()})
		meters[len(meters)-1].attach(env)
	}}
	// The host dies while no task is pending: the test environment blocks if a thousand are cancelled at once.
	job := &bigJob{service: s, briefs: map[int]*brief{}}
	s.describe, s.register = job.describe, job.register

	summary, err := s.run(Job{Parallelism: MaxParallelism, HeartbeatTimeout: time.Hour})
	require.NoError(t, err)
	job.requireDone(t, summary)
	for run, m := range meters {
		events, bytes := m.activities*activityEvents, m.bytes+m.activities*activityBytes
		t.Logf("run %d: %d activities, so at most %d events and %d bytes; largest payload %d", run, m.activities, events, bytes, m.largest)
		assert.Less(t, events, historyEventsLimit/2)
		assert.Less(t, bytes, historyBytesLimit/2)
		assert.Less(t, m.largest, payloadLimit)
		assert.LessOrEqual(t, m.mostPending, pendingLimit/2)
	}
}

func TestAStateThatOutgrowsAPayloadFailsWithTheCause(t *testing.T) {
	s := newState("job", Job{Tasks: MaxMaps}.withDefaults(), &shape{Stages: make([]stageShape, 2)})
	fill := func(location func(task int) string) error {
		for i := range s.Stages {
			s.setPlan(&s.Stages[i], &dag.Plan{Parts: MaxMaps / 2})
			for task := range s.Stages[i].Table.Rows {
				require.NoError(t, s.record(&s.Stages[i], task, new(bigStatus(task, location(task)))))
			}
		}
		_, err := s.packed()
		return err
	}
	require.NoError(t, fill(func(task int) string { return host(task % 2000) }), "the most tasks, on 2,000 workers")
	requireFailure(t, fill(func(task int) string { return host(task%2000) + strings.Repeat("/", 500) }), ErrorInvalid, "lower Job.Tasks")
}

func TestStatusesSurviveABrief(t *testing.T) {
	want := statuses{bigStatus(0, host(1)), bigStatus(2, ""), bigStatus(4, host(1))}
	want[0].Merged, want[1].Merged, want[2].Merged, want[2].Version = 1, 1, 2, 2
	s := newState("job", Job{Tasks: 3}, &shape{Stages: []stageShape{{}, {Inputs: []int{0}}}})
	s.setPlan(&s.Stages[0], &dag.Plan{Parts: 7})
	for task, status := range slices.Backward(want) {
		require.NoError(t, s.record(&s.Stages[0], task, &status))
	}
	got := must(unpack[brief](must(pack(s.brief(&s.Stages[1])))))
	assert.Equal(t, want, new(got.Inputs[0]).statuses(got.Locations))
}
