package shuffle_test

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/internal/faultfs"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

func TestFaultAtEveryStepOfAMapTaskIsReportedAndLeavesNothing(t *testing.T) {
	for _, s := range mapScenarios() {
		for _, m := range faults {
			t.Run(s.name+"/"+m.name, func(t *testing.T) {
				t.Parallel()
				everyStep(t, m, s.try)
			})
		}
	}
}

func (s mapScenario) try(t *testing.T, x *trial) {
	r := x.open(t, faultfs.New(rigRoot), s.config, s.dependency)
	var status shuffle.MapStatus
	committed := false
	err := x.run(r.disk, func(ctx context.Context) (err error) {
		status, err = attemptMap(ctx, r.stringHandle, 0, s.records)
		committed = err == nil
		return err
	})
	x.requireReported(t, err)
	if r.requireIdle(); x.closedManager() {
		r.close()
		return
	}
	found, findErr := r.Find(0)
	switch {
	case committed:
		require.Equal(t, status, found)
	case findErr == nil: // only the observer of the commit comes after it, and only a lasting fault prevents taking it back
		require.True(t, x.lasting || errors.Is(err, errPanicked) && r.manager.Stats().Commits == 1, "a failed task has an output")
	default:
		require.ErrorIs(t, findErr, shuffle.ErrMissing)
		if !x.lasting {
			require.Empty(t, r.filesNamed("shuffle_0_0_0"))
		}
		found, err = attemptMap(t.Context(), r.stringHandle, 0, s.records)
		require.NoError(t, err)
	}
	r.requireAnswer([]shuffle.MapStatus{found}, s.records)
	require.NoError(t, r.Remove())
	require.Empty(t, r.filesNamed("shuffle_"))
	require.Zero(t, r.manager.Stats().DiskBytes)
	require.Zero(t, r.manager.Stats().OpenFiles)
	r.close()
}

func TestFaultAtEveryStepOfAReadIsReportedAndLeavesNothing(t *testing.T) {
	for _, s := range reduceScenarios() {
		for _, m := range faults {
			t.Run(s.name+"/"+m.name, func(t *testing.T) {
				t.Parallel()
				s.tryEveryStep(t, m)
			})
		}
	}
}

func (s reduceScenario) tryEveryStep(t *testing.T, m fault) {
	inputs, d := [][]pair{noise(1, 10, 6, 80), nil, noise(2, 8, 9, 80)}, pairs(3)
	s.adjust(&d)
	s.config.Job = "job"
	for _, records := range inputs {
		for i := range records {
			records[i].Value += records[i].Value // so that blocks are compressed
		}
	}
	written := new(trial).open(t, faultfs.New(rigRoot), s.config, d)
	statuses, want := writeMaps(t, written, inputs...), rightAnswer(d, inputs...)
	written.close()

	everyStep(t, m, func(t *testing.T, x *trial) {
		r := x.open(t, written.disk, s.config, d) // a new manager has nothing cached
		var got []pair
		read := func(ctx context.Context) error {
			got = nil
			return s.read(ctx, r.stringHandle, statuses, func(key, value string) error {
				got = append(got, pair{Key: key, Value: value})
				x.callback()
				return nil
			})
		}
		err := x.run(r.disk, read)
		x.requireReported(t, err)
		requireSameRecords(t, want[:min(len(got), len(want))], got)
		if r.requireIdle(); err == nil || !x.closedManager() {
			if err != nil {
				require.NoError(t, read(t.Context()))
			}
			requireSameRecords(t, want, got)
		}
		r.close()
	})
}

func TestFaultAtEveryStepOfAManagersLifeIsReportedAndSweptUp(t *testing.T) {
	for _, job := range []string{"", "job"} {
		for _, m := range []fault{failingOnce, failingOn} {
			t.Run(cmp.Or(job, "private")+"/"+m.name, func(t *testing.T) {
				everyStep(t, m, func(t *testing.T, x *trial) {
					disk, config := faultfs.New(rigRoot), shuffle.Config{Job: job}
					lived := false
					err := x.run(disk, func(ctx context.Context) error {
						return liveAndClose(ctx, disk, config, func() { lived = !x.struck })
					})
					// Sweeping, removing an empty job, and syncing what lies above the manager's directories, may well be denied.
					removingJob := lived && strings.HasSuffix(x.op.Path, "commit.lock")
					if !removingJob && x.op.Kind != faultfs.ReadDir && (x.op.Kind != faultfs.SyncDir || len(x.op.Path) > len(rigRoot)) {
						x.requireReported(t, err)
					}
					require.Zero(t, disk.OpenFiles())

					next := rigOn(t, disk, config, pairs(2))
					require.NoError(t, next.Remove())
					next.close()
					require.Empty(t, next.filesNamed(""))
				})
			})
		}
	}
}

// liveAndClose makes each call on a manager that touches the disk, and returns the first error.
func liveAndClose(ctx context.Context, disk *faultfs.FS, c shuffle.Config, beforeClose func()) (err error) {
	m, err := managerOn(disk, c)
	if err != nil {
		return err
	}
	defer func() {
		beforeClose()
		err = cmp.Or(err, m.Close())
	}()
	h, err := shuffle.Register(m, pairs(2))
	if err != nil {
		return err
	}
	var status shuffle.MapStatus
	for _, id := range []int{0, 1, 1} {
		if status, err = attemptMap(ctx, h, id, numbered("v", 4, 4)); err != nil {
			return err
		}
	}
	if _, err := h.Find(0); err != nil {
		return err
	}
	return cmp.Or(h.Discard(status), h.Remove())
}
