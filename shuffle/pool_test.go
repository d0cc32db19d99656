package shuffle_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/sortshuffle/sortshuffle/shuffle"
)

func newPool(t *testing.T, size int64) *shuffle.Pool {
	t.Helper()
	pool, err := shuffle.NewPool(size)
	require.NoError(t, err)
	return pool
}

// kilobytes returns n records of about 1 KB.
func kilobytes(n int) []pair { return numbered(strings.Repeat(".", 1000), n, n) }

// holding returns a writer on a new manager, which has taken the records and compresses none while they are in memory.
func holding(t *testing.T, c shuffle.Config, records []pair) (*shuffle.Handle[string, string], *shuffle.Writer[string, string]) {
	t.Helper()
	h := register(t, newManager(t, c), pairs(300))
	return h, openWriter(t, h, 0, records)
}

func TestHostsReservationSpillsAnIdleTaskWhichLosesNothing(t *testing.T) {
	pool, records := newPool(t, 32<<20), kilobytes(16_000)
	h, w := holding(t, shuffle.Config{Pool: pool}, records)
	require.NoError(t, pool.Reserve(t.Context(), 4<<20))
	assert.Zero(t, w.Metrics().Spills, "there was room for both")
	require.NoError(t, pool.Reserve(t.Context(), 20<<20))
	assert.Equal(t, 1, w.Metrics().Spills)

	assert.ErrorIs(t, pool.Reserve(t.Context(), 8<<20), shuffle.ErrMemory, "shuffles keep 1 MiB")
	assert.Equal(t, int64(24<<20), pool.Stats().Host)
	pool.Release(24 << 20)
	status, err := w.Commit()
	require.NoError(t, err)
	assert.Len(t, readAll(t, h, status), len(records))
	assert.LessOrEqual(t, pool.Stats().Peak, int64(32<<20))
}

func TestResizingAPoolSpillsTasksOrLetsThemGrow(t *testing.T) {
	pool := newPool(t, 32<<20)
	_, w := holding(t, shuffle.Config{Pool: pool}, kilobytes(16_000))
	require.NoError(t, pool.Resize(t.Context(), 4<<20))
	assert.Equal(t, 1, w.Metrics().Spills)
	assert.Less(t, pool.Stats().Shuffles, int64(4<<20))

	require.NoError(t, pool.Resize(t.Context(), 64<<20))
	require.NoError(t, writeRecords(w, kilobytes(40_000)))
	assert.Equal(t, 1, w.Metrics().Spills)
}

func TestManagerKeepsToItsCapAndLeavesTheRestOfThePoolToOthers(t *testing.T) {
	pool := newPool(t, 40<<20)
	_, capped := holding(t, shuffle.Config{Pool: pool, MemoryLimit: 4 << 20}, kilobytes(8000))
	_, free := holding(t, shuffle.Config{Pool: pool}, kilobytes(24_000))
	assert.LessOrEqual(t, capped.Metrics().PeakMemory, int64(4<<20))
	assert.Zero(t, free.Metrics().Spills, "it holds more than half of the pool")

	_, late := holding(t, shuffle.Config{Pool: pool}, kilobytes(11_000))
	assert.Equal(t, [2]int{1, 0}, [2]int{free.Metrics().Spills, late.Metrics().Spills}, "one manager's task takes its share from another's")
}

func TestReservingFromATasksOwnCallbackFailsAndDoesNotHang(t *testing.T) {
	pool, d := newPool(t, 16<<20), pairs(1)
	var refusal error
	d.Combine = func(a, b string) string {
		refusal = pool.Reserve(t.Context(), 14<<20)
		return a + b
	}
	records := kilobytes(3000)
	writeMap(t, register(t, newManager(t, shuffle.Config{Pool: pool}), d), 0, append(records, records[0]))
	assert.ErrorIs(t, refusal, shuffle.ErrMemory)
	assert.NoError(t, pool.Reserve(t.Context(), 15<<20), "once the task has ended")
}

func TestClosedManagerLeavesNothingInItsPool(t *testing.T) {
	pool, d := newPool(t, 32<<20), pairs(300)
	d.Temporary = true
	m := newManager(t, shuffle.Config{Pool: pool})
	h := register(t, m, d)
	statuses := writeMaps(t, h, slices.Repeat([][]pair{kilobytes(64)}, 64)...)
	_, err := tryRead(t.Context(), h, statuses, 0, 1)
	require.NoError(t, err)
	openWriter(t, h, 64, kilobytes(2000))
	require.Greater(t, pool.Stats().Shuffles, int64(6<<20), "outputs in memory, what was read ahead, and a writer's records")
	require.NoError(t, m.Close())
	assert.Less(t, pool.Stats().Shuffles, int64(1<<20), "the compressors stay for a while")
	assert.NoError(t, pool.Reserve(t.Context(), 31<<20))
}

func TestPoolRefusesNonsense(t *testing.T) {
	_, err := shuffle.NewPool(1000)
	assert.ErrorContains(t, err, "too small")
	_, err = shuffle.NewManager(shuffle.Config{Pool: new(shuffle.Pool)})
	assert.ErrorContains(t, err, "NewPool")

	pool := newPool(t, 8<<20)
	assert.ErrorContains(t, pool.Reserve(t.Context(), -1), "cannot reserve")
	require.NoError(t, pool.Reserve(t.Context(), 4<<20))
	assert.ErrorContains(t, pool.Resize(t.Context(), 4<<20), "too small")
	assert.Panics(t, func() { pool.Release(5 << 20) })
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, pool.Reserve(cancelled, 1), context.Canceled)
	assert.Equal(t, shuffle.PoolStats{Size: 8 << 20, Host: 4 << 20, Peak: 4 << 20}, pool.Stats())
}

// takeAndReturn acts as a host's operators do, until ctx ends. It returns how many of its reservations were granted.
func takeAndReturn(ctx context.Context, pool *shuffle.Pool, size int64, use func(n int64) error) (granted int, _ error) {
	rng := rand.New(rand.NewPCG(1, 2))
	for ; ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
		n := rng.Int64N(size / 2)
		err := errors.Join(pool.Resize(ctx, size-rng.Int64N(size/4)), pool.Reserve(ctx, n))
		if errors.Is(err, shuffle.ErrMemory) || ctx.Err() != nil {
			continue
		}
		if err == nil {
			err = use(n)
		}
		if err != nil {
			return granted, err
		}
		granted++
		time.Sleep(5 * time.Millisecond)
		pool.Release(n)
	}
	return granted, nil
}

// query runs a shuffle of two maps, and returns what it reads.
func query(ctx context.Context, m *shuffle.Manager, d stringDependency, input []pair) ([]pair, error) {
	d.Maps = 2
	h, err := shuffle.Register(m, d)
	if err != nil {
		return nil, err
	}
	statuses, err := h.RunMaps(ctx, shuffle.Tasks[string, string]{Parallelism: 2, Map: func(_ context.Context, id int, w *shuffle.Writer[string, string]) error {
		return writeRecords(w, input[id*len(input)/2:(id+1)*len(input)/2])
	}})
	if err != nil {
		return nil, err
	}
	return tryRead(ctx, h, statuses, 0, h.Partitions())
}

func TestQueriesShareAPoolWithAHostWithinItsSizeAndGetTheRightAnswers(t *testing.T) {
	needsManyRecords(t)
	const size, queryCap = 32 << 20, 12 << 20
	pool, input := newPool(t, size), numbered(strings.Repeat(".", 200), 120_000/min(stride(), 3), 20_000)
	sorted := slices.SortedStableFunc(slices.Values(input), func(a, b pair) int { return strings.Compare(a.Key, b.Key) })
	var combined []pair
	for _, r := range sorted {
		if last := len(combined) - 1; last >= 0 && combined[last].Key == r.Key {
			combined[last].Value += r.Value
		} else {
			combined = append(combined, r)
		}
	}
	bypassing, sorting, comparing, combining := pairs(1), pairs(300), pairs(7), pairs(5)
	sorting.Sorted, comparing.Compare, combining.Combine = true, strings.Compare, concat

	hostCtx, stopHost := context.WithCancel(t.Context())
	defer stopHost()
	var host, queries errgroup.Group
	var granted int
	host.Go(func() (err error) {
		granted, err = takeAndReturn(hostCtx, pool, size, func(int64) error { return nil })
		return err
	})
	var managers [4]*shuffle.Manager
	var got [4][]pair
	for i, d := range []stringDependency{bypassing, sorting, comparing, combining} {
		managers[i] = newManager(t, shuffle.Config{Pool: pool, MemoryLimit: queryCap})
		queries.Go(func() (err error) {
			got[i], err = query(t.Context(), managers[i], d, input)
			return err
		})
	}
	require.NoError(t, queries.Wait())
	stopHost()
	require.NoError(t, host.Wait())

	var spills int64
	for i, want := range [][]pair{input, sorted, sorted, combined} {
		requireSameRecords(t, want, got[i])
		assert.LessOrEqual(t, managers[i].Stats().MemoryPeak, int64(queryCap))
		spills += managers[i].Stats().Spills
	}
	assert.Positive(t, spills)
	assert.Positive(t, granted)
	assert.LessOrEqual(t, pool.Stats().Peak, int64(size))
}
