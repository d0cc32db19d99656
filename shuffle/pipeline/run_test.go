package pipeline_test

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/pipeline"
)

func TestSmallJobMakesNoFile(t *testing.T) {
	dir := t.TempDir()
	sorted := pipeline.SortBy(pipeline.Distinct(pipeline.FromSlice(upTo(10_000))), identity)
	require.NoError(t, pipeline.Each(t.Context(), newManager(t, shuffle.Config{Dirs: []string{dir}}), sorted, func(n int) error {
		if n%5000 == 0 {
			assert.Empty(t, filesIn(t, dir))
		}
		return nil
	}))
}

func TestKeyLargerThanTheBudgetOnEitherSideOrBoth(t *testing.T) {
	const limit = 2 << 20
	side := func(rows, size int) pipeline.Dataset[item] {
		return pipeline.Map(pipeline.FromSlice(upTo(rows)), func(n int) item { return item{7, fmt.Sprintf("%06d%*s", n, size, "")} })
	}
	for _, c := range []struct{ left, right, size int }{{3000, 2, 1000}, {2, 3000, 1000}, {1, 3000, 1000}, {40, 40, 60_000}} {
		m, next := newManager(t, shuffle.Config{MemoryLimit: limit}), 0
		pairs := pipeline.Join(side(c.left, c.size), side(c.right, c.size), keyOf, keyOf, func(l, r item) string { return l.Text[:6] + r.Text[:6] })
		require.NoError(t, pipeline.Each(t.Context(), m, pairs, func(pair string) error {
			require.Equal(t, fmt.Sprintf("%06d%06d", next/c.right, next%c.right), pair)
			next++
			return nil
		}))
		assert.Equal(t, c.left*c.right, next)
		assert.Less(t, m.Stats().MemoryPeak, int64(limit*5/4), c)
	}
}

func TestHotKeyIsSharedAmongTasks(t *testing.T) {
	useCores(t, 4)
	key := func(n int) int { return n * min(n%50, 1) % 50 / 49 * n } // mostly zero
	many, few := pipeline.FromSlice(upTo(100_000)), pipeline.FromSlice([]int{0, 49, 98})
	for name, d := range map[string]pipeline.Dataset[int]{
		"sort":  pipeline.SortBy(many, key),
		"left":  pipeline.FullJoin(many, few, key, identity, func(l, _ *int) int { return *cmp.Or(l, new(1)) }),
		"right": pipeline.Join(few, many, identity, key, func(_, r int) int { return r }),
	} {
		var hotParts, hotItems atomic.Int64
		require.NoError(t, pipeline.EachPart(t.Context(), newManager(t, shuffle.Config{}), d, func(_ int, items iter.Seq2[int, error]) error {
			var hot int64
			for n, err := range items {
				assert.NoError(t, err)
				if key(n) == 0 {
					hot++
				}
			}
			hotParts.Add(min(hot, 1))
			hotItems.Add(hot)
			return nil
		}))
		assert.GreaterOrEqual(t, hotParts.Load(), int64(3), name)
		assert.InDelta(t, 98_000, hotItems.Load(), 1, name)
	}
}

func TestWorkerThatEndsEarlyTakesOverParts(t *testing.T) {
	useCores(t, 2)
	second := make(chan struct{})
	splits := pipeline.FromSplits(8, func(_ context.Context, split int, emit func(int) error) error {
		switch split {
		case 0:
			<-second // which is in the same worker's range
		case 1:
			close(second)
		}
		return emit(split)
	})
	assert.Equal(t, upTo(8), collect(t, newManager(t, shuffle.Config{}), pipeline.SortBy(splits, func(int) bool { return true })))
}

func TestSharedStepRunsOnceAndStreamIsRangedOverOnce(t *testing.T) {
	var loops, calls atomic.Int64
	numbers := pipeline.FromSeq(func(yield func(int, error) bool) {
		loops.Add(1)
		for n := 0; n < 100 && yield(n, nil); n++ {
		}
	})
	shared := pipeline.Map(numbers, func(n int) int { calls.Add(1); return n })
	plan := pipeline.Concat(pipeline.SortBy(shared, identity), shared.Named("again"), pipeline.Join(shared, numbers, identity, identity, sum))
	assert.Len(t, collect(t, newManager(t, shuffle.Config{}), plan), 300)
	assert.Equal(t, [2]int64{1, 100}, [2]int64{loops.Load(), calls.Load()})
}

func TestLongChainHoldsFewShufflesAndDoesEachRoundOnce(t *testing.T) {
	const rounds = 40
	m := newManager(t, shuffle.Config{})
	var calls atomic.Int64
	d := pipeline.FromSlice(upTo(100))
	for range rounds { // each round uses the last twice
		fresh := pipeline.Distinct(pipeline.FromSlice(upTo(100)))
		d = pipeline.Join(fresh, pipeline.Distinct(pipeline.Concat(d, d)), identity, identity, func(n, _ int) int { calls.Add(1); return n })
	}
	most := 0
	ctx := pipeline.WithProgress(t.Context(), func(pipeline.Progress) { most = max(most, m.Stats().Shuffles) })
	got, err := pipeline.Collect(ctx, m, d)
	require.NoError(t, err)
	assert.ElementsMatch(t, upTo(100), got)
	assert.EqualValues(t, rounds*100, calls.Load())
	assert.LessOrEqual(t, most, 4)
	assert.Less(t, len(d.String()), rounds*400)
}

func TestKeptResultServesSeveralRunsUntilItIsReleased(t *testing.T) {
	var calls atomic.Int64
	m := newManager(t, shuffle.Config{})
	kept, release, err := pipeline.Keep(t.Context(), m, pipeline.Map(pipeline.FromSlice(upTo(1000)), func(n int) int { calls.Add(1); return n }))
	require.NoError(t, err)
	assert.Equal(t, upTo(1000), collect(t, m, kept))
	assert.Equal(t, upTo(1000), collect(t, m, pipeline.SortBy(pipeline.Distinct(pipeline.Concat(kept, kept)), identity)))
	assert.EqualValues(t, 1000, calls.Load())

	require.NoError(t, release())
	require.NoError(t, release())
	_, err = pipeline.Collect(t.Context(), m, kept)
	assert.ErrorContains(t, err, "released")
}

func TestRunsShareAManagerAtOnce(t *testing.T) {
	m, sorted := newManager(t, shuffle.Config{MemoryLimit: 8 << 20}), pipeline.SortBy(pipeline.Distinct(pipeline.FromSlice(upTo(30_000))), identity)
	var runs sync.WaitGroup
	for range 4 {
		runs.Go(func() {
			got, err := pipeline.Collect(t.Context(), m, sorted)
			assert.NoError(t, err)
			assert.True(t, slices.Equal(upTo(30_000), got))
		})
	}
	runs.Wait()
}

func TestProgressGoesThroughEachStage(t *testing.T) {
	var ends []string
	last := pipeline.Progress{}
	ctx := pipeline.WithProgress(t.Context(), func(p pipeline.Progress) {
		if p.Done == p.Parts {
			ends = append(ends, fmt.Sprint(p.Stage, " ", strings.Fields(p.Step)[0]))
		}
		assert.True(t, p.Done == 0 && p.Stage == last.Stage+1 || p.Done == last.Done+1)
		last = p
	})
	_, err := pipeline.Collect(ctx, newManager(t, shuffle.Config{}), pipeline.Distinct(pipeline.FromSlice(upTo(1000))))
	require.NoError(t, err)
	assert.Equal(t, []string{"1 Distinct", "2 Collect"}, ends)
}
