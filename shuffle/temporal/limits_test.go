package temporal

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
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
		Totals: index.Totals{Records: 1e8, Bytes: 1e10, RawBytes: 3e10, Digest: math.MaxUint64 - uint64(mapID)},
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

// A bigJob has activities that move no records. Host 0 holds three outputs in ten, and dies halfway through the reducers.
type bigJob struct {
	shape
	cache *statusCache

	mu               sync.Mutex
	dead             bool
	mapped, reduced  []int
	losses, surveys  int
	finishedReducers int
}

func (j *bigJob) register(r worker.ActivityRegistry) {
	j.cache.runID = "" // every test environment has the same one
	r.RegisterActivityWithOptions(func() (shape, error) { return j.shape, nil }, named(describeActivity))
	r.RegisterActivityWithOptions(func() error { return nil }, named(clearActivity))
	r.RegisterActivityWithOptions(j.runMap, named(mapActivity))
	r.RegisterActivityWithOptions(j.runReduce, named(reduceActivity))
	r.RegisterActivityWithOptions(j.survey, named(surveyActivity))
}

func (j *bigJob) runMap(task mapTask) (shuffle.MapStatus, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.mapped[task.Map]++
	if task.Map%10 < 3 && !j.dead {
		return bigStatus(task.Map, host(0)), nil
	}
	return bigStatus(task.Map, host(1+task.Map/10)), nil
}

func (j *bigJob) runReduce(ctx context.Context, task reduceTask) (*loss, error) {
	statuses, err := j.cache.get(ctx, task.Version)
	if err != nil {
		return nil, err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.dead = j.finishedReducers >= j.Partitions/2; j.dead && statuses[0].Location == host(0) {
		j.losses++
		return &loss{Status: statuses[0], Cause: strings.Repeat("x", 300)}, nil
	}
	j.reduced[task.Partition]++
	j.finishedReducers++
	return nil, nil
}

func (j *bigJob) survey(ctx context.Context, task surveyTask) (lost []int, err error) {
	j.surveys++
	statuses, err := j.cache.get(ctx, task.Version)
	for _, s := range statuses {
		if s.Location == task.Location {
			lost = append(lost, s.Map)
		}
	}
	return lost, err
}

func TestTenThousandSquaredStaysInsideTemporalsLimitsWhenABigWorkerDies(t *testing.T) {
	const n = 10_000
	var meters []*meter
	s := &service{prepare: func(env *testsuite.TestWorkflowEnvironment) {
		meters = append(meters, &meter{DataConverter: converter.GetDefaultDataConverter()})
		meters[len(meters)-1].attach(env)
	}}
	job := &bigJob{shape: shape{n, n}, cache: newStatusCache(s), mapped: make([]int, n), reduced: make([]int, n)}
	s.register = job.register

	summary, err := s.run(Job{Parallelism: MaxParallelism, HeartbeatTimeout: time.Hour})
	require.NoError(t, err)
	assert.Equal(t, Summary{Maps: n, Partitions: n, Records: n * 1e8, Bytes: 100e12, Reruns: 3000}, summary)
	assert.Equal(t, slices.Repeat([]int{2, 2, 2, 1, 1, 1, 1, 1, 1, 1}, n/10), job.mapped)
	assert.Equal(t, slices.Repeat([]int{1}, n), job.reduced)
	assert.Equal(t, 1, job.surveys)
	assert.LessOrEqual(t, job.losses, MaxParallelism)

	for run, m := range meters {
		events, bytes := m.activities*activityEvents, m.bytes+m.activities*activityBytes
		t.Logf("run %d: %d activities, so at most %d events and %d bytes; largest payload %d", run, m.activities, events, bytes, m.largest)
		assert.Less(t, events, historyEventsLimit/2)
		assert.Less(t, bytes, historyBytesLimit/2)
		assert.Less(t, m.largest, payloadLimit/2)
		assert.LessOrEqual(t, m.mostPending, pendingLimit/2)
	}
}

func TestTheLargestJobFitsOnePayload(t *testing.T) {
	p := progress{Job: Job{}.withDefaults(), Again: slices.Repeat([]int{shuffle.MaxPartitions}, MaxParallelism)}
	p.Table.Rows = make(rows, MaxMaps)
	var err error
	for id := 0; err == nil; id++ {
		err = p.Table.record(bigStatus(id, host(id)+strings.Repeat("<", 100)))
	}
	requireFailure(t, err, ErrorInvalid, "locations of the outputs")

	payloads, err := converter.GetDefaultDataConverter().ToPayloads(p)
	require.NoError(t, err)
	assert.Less(t, payloads.Size(), payloadLimit)
}

func TestStatusesSurviveTheTable(t *testing.T) {
	want := []shuffle.MapStatus{bigStatus(0, host(1)), bigStatus(1, ""), bigStatus(2, host(1))}
	sent := table{Rows: make(rows, len(want))}
	for _, status := range slices.Backward(want) {
		require.NoError(t, sent.record(status))
	}
	payload, err := converter.GetDefaultDataConverter().ToPayload(sent)
	require.NoError(t, err)
	var got table
	require.NoError(t, converter.GetDefaultDataConverter().FromPayload(payload, &got))
	assert.Equal(t, want, got.statuses())
}

// docs/cluster.md works with these sizes.
func TestAStatusTakesAFewHundredBytesAsAResultAnd52InTheTable(t *testing.T) {
	status := bigStatus(9999, host(999))
	result, err := json.Marshal(status)
	require.NoError(t, err)
	assert.Len(t, result, 282)
	assert.Equal(t, 52, binary.Size(row{}))
}
