package shuffle_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/faultfs"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

const reclaimLimit = 8 << 20

// fill writes records, and then more of them, until the writer has over half of the budget. It returns those that it wrote.
func fill(t *testing.T, m *shuffle.Manager, w *shuffle.Writer[string, string]) []pair {
	records := noise(1, 6000, 6000, 1000)
	for i := range records {
		require.NoError(t, writeRecords(w, records[i:i+1]))
		if m.Stats().MemoryReserved > reclaimLimit*55/100 || w.Metrics().Spills > 0 {
			require.Zero(t, w.Metrics().Spills)
			return records[:i+1]
		}
	}
	return records
}

// A rival is another shuffle of the same manager, whose tasks want some of the budget.
type rival struct{ *stringHandle }

func newRival(t *testing.T, m *shuffle.Manager) rival {
	d := pairs(1)
	d.ID, d.Compression = 99, codec.None
	return rival{register(t, m, d)}
}

// claim runs a task up to its commit, and returns how often it had to spill.
func (r rival) claim(ctx context.Context, bytes int) (spills int, err error) {
	w, err := r.NewWriter(ctx, 0)
	if err != nil {
		return 0, err
	}
	defer w.Abort()
	value := strings.Repeat("r", 1000)
	for i := 0; i < bytes/len(value) && err == nil; i++ {
		err = w.Write("key", value)
	}
	return w.Metrics().Spills, err
}

func (r rival) requireServed(t *testing.T) {
	spills, err := r.claim(t.Context(), reclaimLimit/5)
	require.NoError(t, err)
	require.Zero(t, spills, "spills of the task that wants the memory")
}

func TestBusyWriterGetsTheMemoryOfAnIdleOne(t *testing.T) {
	forEachWriterRecipe(t, func(t *testing.T, recipe writerRecipe) {
		var events int
		r := rigFor(t, recipe, shuffle.Config{MemoryLimit: reclaimLimit, OnEvent: func(e shuffle.Event) {
			if e.Kind == shuffle.EventSpill && e.Shuffle == 0 {
				events++
			}
		}}, 4)
		idle := openWriter(t, r, 0, nil)
		records := fill(t, r.manager, idle)
		spills, err := newRival(t, r.manager).claim(t.Context(), reclaimLimit)
		require.NoError(t, err)
		assert.LessOrEqual(t, spills, 2)
		assert.Equal(t, 1, idle.Metrics().Spills)
		assert.Zero(t, events, "events come on the task's own goroutine")

		require.NoError(t, writeRecords(idle, records[:10]))
		status, err := idle.Commit()
		require.NoError(t, err)
		assert.Equal(t, 1, events)
		r.requireAnswer([]shuffle.MapStatus{status}, append(records, records[:10]...))
		assert.LessOrEqual(t, r.manager.Stats().MemoryPeak, int64(reclaimLimit))
		r.close()
	})
}

func TestReadGivesItsMemoryToATaskInItsCallback(t *testing.T) {
	inputs := [][]pair{noise(1, 3800, 4000, 1000), noise(2, 200, 4000, 1000)}
	for _, s := range reduceScenarios() {
		d := pairs(3)
		s.adjust(&d)
		if !d.Sorted && d.Compare == nil {
			continue
		}
		t.Run(s.name, func(t *testing.T) {
			r := newRig(t, shuffle.Config{MemoryLimit: reclaimLimit, EncryptionKey: s.config.EncryptionKey}, d)
			statuses, other := writeMaps(t, r, inputs...), newRival(t, r.manager)
			var got []pair
			var spills int
			before := r.manager.Stats().Spills
			require.NoError(t, s.read(t.Context(), r.stringHandle, statuses, func(key, value string) (err error) {
				if len(got) == 100 {
					spills, err = other.claim(t.Context(), reclaimLimit/2)
					require.NoError(t, err)
				}
				got = append(got, pair{Key: key, Value: value})
				return nil
			}))
			requireSameRecords(t, rightAnswer(d, inputs...), got)
			assert.LessOrEqual(t, spills, 2, "spills of the inner task")
			assert.EqualValues(t, 1, r.manager.Stats().Spills-before-int64(spills), "spills of the read")
			r.close()
		})
	}
}

func TestLentRecordOutlastsTheSpillOfItsReader(t *testing.T) {
	d, records := pairs(1), noise(1, 4000, 4000, 1000)
	d.Sorted = true
	r := newRig(t, shuffle.Config{MemoryLimit: reclaimLimit}, d)
	reader, err := r.Open(t.Context(), writeMaps(t, r, records), 0, 1)
	require.NoError(t, err)
	key, value, err := reader.NextRaw()
	require.NoError(t, err)
	require.Zero(t, reader.Metrics().Spills)

	newRival(t, r.manager).requireServed(t)
	require.Equal(t, 1, reader.Metrics().Spills)
	first := pair{Key: string(key), Value: string(value)}
	rest, err := pullAll(reader)
	require.NoError(t, err)
	requireSameRecords(t, rightAnswer(d, records), append([]pair{first}, rest...))
	r.close()
}

func TestFaultAtEveryStepOfASpillForAnotherTaskReachesOnlyTheOwner(t *testing.T) {
	forEachWriterRecipe(t, func(t *testing.T, recipe writerRecipe) {
		tried := faults[:len(faults)-1] // closing the manager would end both tasks
		if testing.Short() {
			tried = tried[:1]
		}
		for i, f := range tried {
			f.sampled = i > 0
			t.Run(f.name, func(t *testing.T) {
				t.Parallel()
				everyStep(t, f, func(t *testing.T, x *trial) { trySpillForOther(t, x, recipe) })
			})
		}
	})
}

func trySpillForOther(t *testing.T, x *trial, recipe writerRecipe) {
	c, d := recipe.apply(shuffle.Config{MemoryLimit: reclaimLimit}, 4)
	r := x.open(t, faultfs.New(rigRoot), c, d)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	owner, err := r.NewWriter(ctx, 0)
	require.NoError(t, err)
	records, other := fill(t, r.manager, owner), newRival(t, r.manager)
	require.NoError(t, x.run(r.disk, func(context.Context) error {
		x.arm(cancel)
		_, err := other.claim(t.Context(), reclaimLimit/5)
		return err
	}))

	var status shuffle.MapStatus
	err = caught(func() (err error) {
		defer owner.Abort()
		status, err = owner.Commit()
		return err
	})
	x.requireReported(t, err)
	if err == nil {
		r.requireAnswer([]shuffle.MapStatus{status}, records)
	}
	r.close()
}

func TestNoTaskWaitsForOneThatIsInTheUsersCode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, resume := pairs(1), make(chan struct{})
		d.Combine = func(a, _ string) string {
			<-resume
			return a
		}
		r := newRig(t, shuffle.Config{MemoryLimit: reclaimLimit}, d)
		blocked := openWriter(t, r, 0, nil)
		records := fill(t, r.manager, blocked)
		go func() { assert.NoError(t, writeRecords(blocked, records[:200])) }()
		synctest.Wait()

		_, err := newRival(t, r.manager).claim(t.Context(), reclaimLimit)
		require.NoError(t, err)
		close(resume)
		synctest.Wait()
		status, err := blocked.Commit()
		require.NoError(t, err)
		r.requireAnswer([]shuffle.MapStatus{status}, records)
		r.close()
	})
}

func TestTasksThatHoldNothingTakeNoShare(t *testing.T) {
	r := newRig(t, shuffle.Config{MemoryLimit: reclaimLimit}, pairs(1))
	for id := range 20 {
		openWriter(t, r, id, nil)
	}
	newRival(t, r.manager).requireServed(t)
	require.NoError(t, r.manager.Close())
}

func TestCancelledTaskIsFreedWithoutAnotherCall(t *testing.T) {
	forEachWriterRecipe(t, func(t *testing.T, recipe writerRecipe) {
		synctest.Test(t, func(t *testing.T) {
			r := rigFor(t, recipe, shuffle.Config{}, 4)
			ctx, cancel := context.WithCancel(t.Context())
			w, err := r.NewWriter(ctx, 0)
			require.NoError(t, err)
			require.NoError(t, writeRecords(w, noise(1, 1500, 1500, 1000)))
			require.Positive(t, w.Metrics().Spills)
			cancel()
			synctest.Wait()
			r.requireIdle()
			require.ErrorIs(t, w.Write("key", "value"), context.Canceled)
			r.close()
		})
	})
}
