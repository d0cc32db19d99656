package pipeline_test

import (
	"database/sql"
	"encoding/gob"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/pipeline"
)

func TestTimesAreEqualByInstantAndComeBackAsFirstWritten(t *testing.T) {
	noon := time.Date(2024, 5, 1, 12, 0, 0, 0, time.FixedZone("", 2*3600))
	m, times := newManager(t, shuffle.Config{}), pipeline.FromSlice([]time.Time{noon, noon.UTC(), noon.In(time.FixedZone("", -3600))})
	one := func(at time.Time) (time.Time, int) { return at, 1 }
	counted := []pipeline.Pair[time.Time, int]{{Key: noon, Value: 3}}
	assert.Equal(t, fmt.Sprint(counted), fmt.Sprint(collect(t, m, pipeline.ReduceBy(times, one, sum))))
	assert.Equal(t, fmt.Sprint(counted), fmt.Sprint(collect(t, m, pipeline.Using(pipeline.ReduceBy(times, one, sum), codec.Gob[int]()))))
	assert.Equal(t, fmt.Sprint(counted), fmt.Sprint(collect(t, m, pipeline.FoldBy(times, identity, func(n int, _ time.Time) int { return n + 1 }))))
	assert.Equal(t, fmt.Sprint([]time.Time{noon}), fmt.Sprint(collect(t, m, pipeline.Distinct(times))))
	assert.Equal(t, fmt.Sprint(collect(t, m, times)), fmt.Sprint(collect(t, m, pipeline.SortBy(times, identity))))
	assert.Equal(t, fmt.Sprint(collect(t, m, times)), fmt.Sprint(collect(t, m, pipeline.SortFunc(times, time.Time.Compare))))
}

func TestNullsAreEqualAndSortFirst(t *testing.T) {
	m := newManager(t, shuffle.Config{})
	low, high, null, stale := sql.NullInt64{Int64: -5, Valid: true}, sql.NullInt64{Int64: 5, Valid: true}, sql.NullInt64{}, sql.NullInt64{Int64: 9}
	numbers := pipeline.FromSlice([]sql.NullInt64{high, stale, low, null})
	assert.Equal(t, []sql.NullInt64{stale, null, low, high}, collect(t, m, pipeline.SortBy(numbers, identity)))
	assert.ElementsMatch(t, []sql.NullInt64{stale, low, high}, collect(t, m, pipeline.Distinct(numbers)))

	type falling struct {
		N sql.Null[int64] `shuffle:"desc"`
	}
	assert.Equal(t, []sql.NullInt64{high, low, stale, null}, collect(t, m, pipeline.SortBy(numbers, func(n sql.NullInt64) falling {
		return falling{sql.Null[int64]{V: n.Int64, Valid: n.Valid}}
	})))
	assert.Equal(t, []*int{nil, new(-1), new(1)}, collect(t, m, pipeline.SortBy(stream([]*int{new(1), nil, new(-1)}), identity)))
}

func TestBytesSortAndZeroesAreOneKey(t *testing.T) {
	m := newManager(t, shuffle.Config{})
	assert.Equal(t, [][]byte{{}, nil, {0}, {1}}, collect(t, m, pipeline.SortBy(stream([][]byte{{1}, {}, {0}, nil}), identity)))
	zeros := collect(t, m, pipeline.Distinct(stream([]float64{math.Copysign(0, -1), 0})))
	assert.Equal(t, "[-0]", fmt.Sprint(zeros))
}

func TestFloatSumIsThatOfAPlainLoopUnderAnyBudget(t *testing.T) {
	rng, values, want := rand.New(rand.NewPCG(1, 2)), make([]float64, 30_000), 0.0
	for i := range values {
		values[i] = math.Ldexp(rng.NormFloat64(), rng.IntN(40))
		want += values[i]
	}
	total := pipeline.ReduceBy(pipeline.FromSlice(values), func(v float64) (bool, float64) { return true, v }, func(a, b float64) float64 { return a + b })
	for _, c := range []shuffle.Config{{}, {MemoryLimit: 1 << 20, SpillRecords: 1000}} {
		requireSame(t, []pipeline.Pair[bool, float64]{{Key: true, Value: want}}, collect(t, newManager(t, c), total))
	}
}

func TestGobCarriesItemsThatStructCannot(t *testing.T) {
	type event struct {
		ID      int
		Payload fmt.Stringer
	}
	gob.Register(time.Duration(0))
	events := pipeline.Map(stream(upTo(2000)), func(n int) event { return event{n % 2, time.Duration(n)} })
	id := func(e event) int { return e.ID }
	pairs := pipeline.Join(pipeline.Take(events, 4), pipeline.SortBy(events, id), id, id, func(l, r event) string { return fmt.Sprint(l.Payload, r.Payload) })
	got := collect(t, newManager(t, shuffle.Config{MemoryLimit: 1 << 20}), pipeline.Using(pairs, codec.Gob[event]()))
	assert.Len(t, got, 4000)
	assert.Subset(t, got, []string{"0s 0s", "3ns 1.999µs", "2ns 1.998µs"})
}
