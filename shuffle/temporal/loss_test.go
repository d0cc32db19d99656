package temporal

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdk "go.temporal.io/sdk/temporal"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/remote"
)

const lastPartition = testPartitions - 1

func (m *machine) lose(mapID int) error {
	status, err := m.handle.Find(mapID)
	return errors.Join(err, m.handle.Discard(status))
}

func TestOnlyTheMapWhoseOutputIsMissingOrCorruptRunsAgain(t *testing.T) {
	for name, harm := range map[string]func(*machine, int) error{"missing": (*machine).lose, "corrupt": (*machine).damage} {
		for mapID, where := range map[int]string{3: "on the reducer's machine", 4: "elsewhere"} {
			t.Run(name+" "+where, func(t *testing.T) {
				c := newCluster(t, setup{})
				c.before(lastPartition, func() error { return harm(c.machines[mapID%3], mapID) })
				assert.Equal(t, 1, c.succeed(t, Job{Parallelism: 1}).Reruns)
				want := once
				want[mapID] = 2
				assert.Equal(t, want, c.mapped)
				assert.Equal(t, [...]int{1, 1, 1, 2}, c.reduced)
			})
		}
	}
}

func TestOneFailedFetchFindsAllThatADeadWorkerHeld(t *testing.T) {
	c := newCluster(t, setup{})
	c.before(2, func() error { return c.kill(1) })
	assert.Equal(t, 3, c.succeed(t, Job{Parallelism: 1}).Reruns)
	assert.Equal(t, [...]int{1, 2, 1, 1, 2, 1, 1, 2, 1}, c.mapped)
	assert.Equal(t, [...]int{1, 1, 2, 1}, c.reduced)
}

func TestOneFailedFetchFindsAllThatALiveWorkerHasLost(t *testing.T) {
	c := newCluster(t, setup{})
	c.before(0, func() error { return errors.Join(c.machines[1].lose(1), c.machines[1].lose(7)) })
	c.succeed(t, Job{Parallelism: 1})
	assert.Equal(t, [...]int{1, 2, 1, 1, 1, 1, 1, 2, 1}, c.mapped)
	assert.Equal(t, [...]int{2, 1, 1, 1}, c.reduced)
}

func TestALossThatAllReducersReportCausesOneRerun(t *testing.T) {
	c := newCluster(t, setup{})
	var arrived atomic.Int32
	lost := make(chan struct{})
	c.onReduce = func(context.Context, int, int) (err error) {
		if arrived.Add(1) == testPartitions {
			err = c.machines[2].lose(5)
			close(lost)
		}
		<-lost
		return err
	}
	c.succeed(t, Job{})
	assert.Equal(t, [...]int{1, 1, 1, 1, 1, 2, 1, 1, 1}, c.mapped)
	assert.Equal(t, [...]int{2, 2, 2, 2}, c.reduced)
}

func TestACorruptOutputDoesNotWinWhenItsMapReturnsToThatWorker(t *testing.T) {
	c := newCluster(t, setup{})
	c.place = func(_, attempt int) int { return (attempt - 1) % 2 }
	c.onReduce = func(_ context.Context, partition, attempt int) error {
		if partition == lastPartition && attempt <= 2 {
			return c.machines[attempt-1].damage(0)
		}
		return nil
	}
	assert.Equal(t, 2, c.succeed(t, Job{Parallelism: 1}).Reruns)
}

type surveySpy struct {
	shuffle.Source
	fetches atomic.Int32
}

func (s *surveySpy) Fetch(context.Context, shuffle.Request) (shuffle.Segments, error) {
	s.fetches.Add(1)
	return nil, remote.ErrUnreachable
}

func TestASurveyDoesNotAskADeadPeerForEachOfItsOutputs(t *testing.T) {
	spy, all := new(surveySpy), make(statuses, 3000)
	lost, err := prober{spy, 1}.unfetchable(t.Context(), all)
	require.NoError(t, err)
	assert.Len(t, lost, len(all))
	assert.LessOrEqual(t, int(spy.fetches.Load()), 2*surveyProbes)
}

func TestAPeerThatRefusesTheTokenCausesNoRerun(t *testing.T) {
	c := newCluster(t, setup{})
	c.machines[1].server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	_, err := c.run(Job{Parallelism: 1})
	assert.ErrorContains(t, err, remote.ErrRefused.Error())
	assert.Equal(t, once, c.mapped)
}

func TestALossInAnotherShuffleCausesNoRerun(t *testing.T) {
	c := newCluster(t, setup{})
	c.before(0, func() error { return &shuffle.FetchError{Status: bigStatus(1, ""), Err: shuffle.ErrMissing} })
	c.succeed(t, Job{})
	assert.Equal(t, once, c.mapped)
}

func TestAnOutputThatKeepsGettingLostFailsTheJob(t *testing.T) {
	c := newCluster(t, setup{})
	c.onReduce = func(context.Context, int, int) error { return c.machines[1].lose(4) }
	_, err := c.run(Job{Parallelism: 1, Reruns: 2})
	requireFailure(t, err, ErrorLost, "map 4 is lost again after 2 reruns: output of map 4")
	assert.Equal(t, 3, c.mapped[4])
}

func TestARerunThatGivesOtherRecordsIsNeverRead(t *testing.T) {
	c := newCluster(t, setup{})
	c.onMap = func(_ context.Context, _, attempt int, w *writer) error { return w.Write("attempt", int64(attempt)) }
	c.before(2, func() error { return c.machines[1].lose(4) })
	_, err := c.run(Job{Parallelism: 1})
	requireFailure(t, err, ErrorChanged, "map 4 gave other records")
	assert.Equal(t, [...]int{1, 1, 1, 0}, c.reduced)
}

func TestARerunMayOrderAndSpillItsRecordsDifferently(t *testing.T) {
	for name, s := range map[string]setup{
		"plain":      {},
		"aggregated": {aggregate: true},
		"gob":        {dependency: func(_ int, d *shuffle.Dependency[string, int64]) { d.Value = codec.Gob[int64]() }},
	} {
		t.Run(name, func(t *testing.T) {
			s.manager = func(machine int) shuffle.Config { return shuffle.Config{SpillRecords: int64(machine) * 30} }
			c := newCluster(t, s)
			c.place = func(mapID, attempt int) int { return mapID + attempt - 1 }
			c.before(2, func() error { return errors.Join(c.machines[0].lose(0), c.machines[1].lose(1)) })
			assert.Equal(t, 2, c.succeed(t, Job{Parallelism: 1}).Reruns)
			assert.Positive(t, c.machines[1].manager.Stats().Spills)
		})
	}
}

func TestRerunIsComparedByDigestOnlyWithinOneFormatVersion(t *testing.T) {
	for version, changed := range map[uint8]bool{0: false, 2: true} {
		s, stage, first := new(state), &stageState{Table: table{Parts: 2, Rows: make([]row, 2)}}, bigStatus(1, "there")
		first.Version = version
		require.NoError(t, s.record(stage, 1, &first))
		rerun := first
		rerun.Version, rerun.Digest = 2, 1
		assert.Equal(t, changed, s.record(stage, 1, &rerun) != nil)
	}
}

func TestAFrozenWorkerIsWaitedForOnceAndNotByEachTask(t *testing.T) {
	c := newCluster(t, setup{})
	c.before(0, func() error { return c.freeze(1) })
	c.succeed(t, Job{Parallelism: 1, HeartbeatTimeout: 2 * time.Second})
	assert.Equal(t, [...]int{1, 2, 1, 1, 2, 1, 1, 2, 1}, c.mapped)
	assert.Equal(t, [...]int{2, 1, 1, 1}, c.reduced)
}

func TestALostOutputOfSeveralMapsRunsJustThoseAgain(t *testing.T) {
	c := newCluster(t, setup{})
	c.before(1, func() error { return c.kill(1) })
	assert.Equal(t, 1, c.succeed(t, Job{Parallelism: 1, Tasks: 3}).Reruns)
	assert.Equal(t, [...]int{1, 1, 1, 2, 2, 2, 1, 1, 1}, c.mapped)
}

func TestPartitionsThatShareATaskAreNotReducedAgainAfterALaterOneFails(t *testing.T) {
	c := newCluster(t, setup{})
	c.onReduce = func(_ context.Context, partition, attempt int) error {
		if partition > 0 && attempt == 1 {
			return assert.AnError
		}
		return nil
	}
	c.succeed(t, Job{Tasks: 1, Retry: &sdk.RetryPolicy{MaximumAttempts: 1}})
	assert.Equal(t, [...]int{1, 2, 2, 2}, c.reduced)
}
