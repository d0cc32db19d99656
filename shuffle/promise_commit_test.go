package shuffle_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/internal/faultfs"
	"github.com/sortshuffle/sortshuffle/internal/fork"
	"github.com/sortshuffle/sortshuffle/merge"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

func TestAttemptsThatCommitAtOnceAllGetTheOneWinnersStatus(t *testing.T) {
	for _, job := range []string{"", "job"} {
		r := newRig(t, shuffle.Config{Job: job, SpillRecords: 7}, pairs(3))
		const maps, attempts = 20, 4
		for id := range maps {
			statuses := make([]shuffle.MapStatus, attempts)
			require.NoError(t, fork.Join(attempts, func(i int) (err error) {
				statuses[i], err = takingWinner(attemptMap(t.Context(), r.stringHandle, id, numbered(fmt.Sprint(i), 10, 10)))
				return err
			}))
			for _, status := range statuses {
				require.Equal(t, statuses[0], status)
			}
			got := readAll(t, r, statuses[0])
			require.ElementsMatch(t, numbered(got[0].Value[:1], 10, 10), got)
		}
		assert.Len(t, r.filesNamed("shuffle_0_"), 2*maps)
		r.close()
	}
}

func TestStaleAttemptRemovesOnlyItsOwnFiles(t *testing.T) {
	r := newRig(t, shuffle.Config{SpillRecords: 2}, pairs(3))
	discarded := writeMap(t, r, 0, numbered("first", 9, 9))
	require.NoError(t, r.Discard(discarded))
	stale, records := openWriter(t, r, 0, numbered("stale", 9, 9)), numbered("newer", 9, 9)
	statuses, running := writeMaps(t, r, records), openWriter(t, r, 1, records)

	stale.Abort()
	require.NoError(t, r.Discard(discarded))
	status, err := running.Commit()
	require.NoError(t, err)
	r.requireAnswer(append(statuses, status), records, records)
	r.close()
}

func TestOnlyCommitPublishes(t *testing.T) {
	for name, end := range map[string]func(*rig, *shuffle.Writer[string, string]){
		"abort": func(_ *rig, w *shuffle.Writer[string, string]) { w.Abort() },
		"close": func(r *rig, _ *shuffle.Writer[string, string]) { require.NoError(t, r.manager.Close()) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, shuffle.Config{Job: "job", SpillRecords: 3}, pairs(3))
			w := openWriter(t, r, 0, numbered("v", 3, 3))
			end(r, w)
			_, err := w.Commit()
			assert.ErrorIs(t, err, shuffle.ErrClosed)
			assert.Empty(t, r.filesNamed("shuffle_0_"))
			r.close()
		})
	}
}

func TestCommitCannotSucceedAfterAnIgnoredErrorOrARecoveredPanic(t *testing.T) {
	for _, m := range []fault{failingOnce, panicking} {
		forEachWriterRecipe(t, func(t *testing.T, recipe writerRecipe) {
			everyStep(t, m, func(t *testing.T, x *trial) {
				c, d := recipe.apply(shuffle.Config{SpillRecords: 2}, 2)
				r := x.open(t, faultfs.New(rigRoot), c, d)
				w, failed := openWriter(t, r, 0, nil), false
				for _, record := range noise(1, 5, 2, 80) {
					failed = x.run(r.disk, func(context.Context) error { return w.Write(record.Key, record.Value) }) != nil || failed
				}
				require.Equal(t, x.struck, failed)
				_, err := w.Commit()
				require.Equal(t, failed, err != nil, "%v", err)
				r.close()
			})
		})
	}
}

func TestPanicInAProgressEventSticks(t *testing.T) {
	panicked := false
	r := newRig(t, shuffle.Config{OnEvent: func(e shuffle.Event) {
		if e.Kind == shuffle.EventProgress && !panicked {
			panicked = true
			panic(errPanicked)
		}
	}}, pairs(1))
	w := openWriter(t, r, 0, nil)
	assert.PanicsWithValue(t, errPanicked, func() { _ = writeRecords(w, make([]pair, 70_000)) })
	_, err := w.Commit()
	assert.Error(t, err)
	r.close()
}

func TestKernelCopyIsCheckedForLengthAndPosition(t *testing.T) {
	records := noise(1, 6, 6, 100<<10)
	commit := func(prepare func(*faultfs.FS)) (merge.Strategy, error) {
		r := newRig(t, shuffle.Config{SpillRecords: 2}, pairs(1))
		defer r.close()
		prepare(r.disk)
		w := openWriter(t, r, 0, records)
		status, err := w.Commit()
		if err == nil {
			r.requireAnswer([]shuffle.MapStatus{status}, records)
		}
		return w.Metrics().Merge, err
	}
	strategy, err := commit(func(disk *faultfs.FS) { disk.SetQuirk(faultfs.Short) })
	assert.NoError(t, err)
	assert.Equal(t, merge.KernelCopy, strategy)

	for _, quirk := range []faultfs.Quirk{faultfs.Misplaced, faultfs.Boastful} {
		_, err := commit(func(disk *faultfs.FS) { disk.SetQuirk(quirk) })
		assert.Error(t, err, "quirk %d", quirk)
	}

	_, err = commit(func(disk *faultfs.FS) { // later copies make the file as long as it should be
		copies := 0
		disk.Intercept(func(op faultfs.Op) error {
			if op.Kind == faultfs.Copy {
				disk.SetQuirk([]faultfs.Quirk{faultfs.Faithful, faultfs.Misplaced, faultfs.Faithful}[copies])
				copies++
			}
			return nil
		})
	})
	assert.ErrorContains(t, err, "the kernel's copy")

	for supported := range 4 { // the kernel gives up in the middle of a segment
		strategy, err := commit(func(disk *faultfs.FS) {
			disk.SetQuirk(faultfs.Short)
			disk.Intercept(func(op faultfs.Op) error {
				if op.Kind == faultfs.Copy {
					if supported--; supported < 0 {
						return errors.ErrUnsupported
					}
				}
				return nil
			})
		})
		assert.NoError(t, err)
		assert.Equal(t, merge.BufferedCopy, strategy)
	}
}

func TestEndingTwiceIsHarmlessAndLaterCallsFail(t *testing.T) {
	forEachWriterRecipe(t, func(t *testing.T, recipe writerRecipe) {
		r := rigFor(t, recipe, shuffle.Config{}, 3)
		inputs := [][]pair{noise(1, 500, 500, 100), noise(2, 500, 500, 100), noise(3, 500, 500, 100)}
		ended := openWriter(t, r, 0, inputs[0])
		first, err := ended.Commit()
		require.NoError(t, err)
		reader, err := r.Open(t.Context(), []shuffle.MapStatus{first}, 0, 3)
		require.NoError(t, err)
		_, _, err = reader.Next()
		require.NoError(t, err)
		require.NoError(t, reader.Close())

		// These two take the pooled buffers, and would share any that the next calls pooled again.
		second, pooled := openWriter(t, r, 1, inputs[1]), r.manager.Stats().MemoryPooled
		ended.Abort()
		require.NoError(t, reader.Close())
		assert.ErrorIs(t, ended.Write("k", "v"), shuffle.ErrClosed)
		_, _, err = reader.Next()
		assert.ErrorIs(t, err, shuffle.ErrClosed)
		assert.Equal(t, pooled, r.manager.Stats().MemoryPooled)
		third := writeMap(t, r, 2, inputs[2])
		status, err := second.Commit()
		require.NoError(t, err)
		r.requireAnswer([]shuffle.MapStatus{first, status, third}, inputs...)
		r.close()
		r.close()
	})
}

func TestSpillThatFailsToCloseFailsAndIsRemoved(t *testing.T) {
	forEachWriterRecipe(t, func(t *testing.T, w writerRecipe) {
		r := rigFor(t, w, shuffle.Config{SpillRecords: 3}, 3)
		r.disk.Intercept(func(op faultfs.Op) error {
			if op.Kind == faultfs.Close {
				return errInjected
			}
			return nil
		})
		assert.ErrorIs(t, writeRecords(openWriter(t, r, 0, nil), numbered("v", 3, 3)), errInjected)
		r.disk.Intercept(nil)
		r.close()
	})
}

func TestDiskThatFillsAlsoDuringCleanUpGivesTheFirstErrorAndKeepsNoFile(t *testing.T) {
	everyStep(t, failingOn, func(t *testing.T, x *trial) {
		r := x.open(t, faultfs.New(rigRoot), shuffle.Config{SpillRecords: 1}, pairs(2))
		w := openWriter(t, r, 0, numbered("v", 5, 5))
		err := x.run(r.disk, func(context.Context) error { return w.Write("k", "v") })
		if w.Abort(); x.struck {
			require.ErrorIs(t, err, errInjected)
			require.NotErrorIs(t, err, errLater)
		}
		r.close()
	})
}
