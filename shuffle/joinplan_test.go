package shuffle_test

import (
	"encoding/json"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

func TestPlannedJoinSplitsAHotKeyAndKeepsTheAnswer(t *testing.T) {
	needsManyRecords(t)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	never := func(int) bool { return false }
	large := withKey(8000, 500, 20, func(i int) bool { return i%10 > 0 && i > 1000 && i/1000 != 4 }) // two outputs lack the key
	for name, c := range map[string]struct {
		left, right []pair
		splits      bool
	}{
		"hot left":                 {large, withKey(400, 600, 0, func(i int) bool { return i%200 == 0 }), true},
		"hot left, with no match":  {large, withKey(400, 600, 0, never), true},
		"hot right, with no match": {withKey(400, 600, 0, never), large, true},
		"hot right, with one":      {withKey(400, 600, 0, func(i int) bool { return i == 7 }), large, true},
		"hot right, with two":      {withKey(400, 600, 0, func(i int) bool { return i < 2 }), large, true},
		"hot right, with ten":      {withKey(400, 600, 0, func(i int) bool { return i%40 == 0 }), large, true},
		"no hot key":               {withKey(400, 600, 0, never), withKey(8000, 500, 20, never), false},
	} {
		d := pairs(16)
		d.HashOrder, d.Compression = true, codec.None
		whole := sides(t, newManager(t, shuffle.Config{}), d, c.left, c.right)
		parts, err := shuffle.PlanJoin(t.Context(), whole.left, whole.right, shuffle.Inner, 1000)
		require.NoError(t, err)
		assert.Equal(t, c.splits, len(parts) > 16+3, name)
		requireSameRecords(t, rightJoin(c.left, c.right, inHashOrder), whole.outer(t, parts...))
	}
}

// plan returns a join's plan as another process would get it.
func (j joined) plan(t *testing.T, kind shuffle.JoinType, target int64) (sent []shuffle.PartPair) {
	parts, err := shuffle.PlanJoin(t.Context(), j.left, j.right, kind, target)
	require.NoError(t, err)
	text, err := json.Marshal(parts)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &sent))
	return sent
}

// pull reads both sides of a pair, as an engine with a join of its own does.
func (j joined) pull(t *testing.T, parts shuffle.PartPair) (records [2][]pair) {
	for side, part := range []shuffle.Part{parts.Left, parts.Right} {
		r, err := j.handles[side].OpenPart(t.Context(), j.statuses[side], part)
		require.NoError(t, err)
		key, value, err := r.Next()
		for ; err == nil; key, value, err = r.Next() {
			records[side] = append(records[side], pair{Key: key, Value: value})
		}
		require.Equal(t, io.EOF, err)
	}
	return records
}

func TestPulledPartsGiveTheJoinAndNeverRepeatASideThatItKeepsWhole(t *testing.T) {
	large, small := withKey(8000, 500, 20, func(i int) bool { return i%10 > 0 }), withKey(400, 600, 0, func(i int) bool { return i%100 == 0 })
	gob, sorted := pairs(16), pairs(16)
	gob.Value, sorted.Sorted = codec.Gob[string](), true
	for _, d := range sampled(pairs(16), gob, sorted) {
		for hotSide, inputs := range sampled([2][]pair{large, small}, [2][]pair{small, large}) {
			j := sides(t, newManager(t, shuffle.Config{}), d, inputs[0], inputs[1])
			for kind, keptWhole := range map[shuffle.JoinType][2]bool{
				shuffle.Inner: {}, shuffle.LeftOuter: {true, false}, shuffle.RightOuter: {false, true}, shuffle.FullOuter: {true, true},
			} {
				var got []pair
				var read [2]int
				largest := 0
				for _, parts := range j.plan(t, kind, 30_000) {
					records := j.pull(t, parts)
					got = append(got, rightJoin(records[0], records[1], strings.Compare)...)
					read[0] += len(records[0])
					read[1] += len(records[1])
					largest = max(largest, len(records[hotSide]))
				}
				slices.SortFunc(got, func(a, b pair) int { return strings.Compare(a.Key+" "+a.Value, b.Key+" "+b.Value) })
				requireSameRecords(t, rightJoin(inputs[0], inputs[1], strings.Compare), got)
				for side := range read {
					assert.True(t, !keptWhole[side] || read[side] == len(inputs[side]), "side %d under type %d", side, kind)
				}
				assert.Equal(t, keptWhole[1-hotSide], largest > 1000, "the hot key is split where it may be")
			}
		}
	}
}

func TestPlannedJoinDividesASkewedPartitionThatHasNoHotKey(t *testing.T) {
	needsManyRecords(t)
	never := func(int) bool { return false }
	left, right := withKey(16_000, 2000, 20, never), withKey(800, 2400, 0, never)
	d := partitionedBy(partitioner.Func("crowded", 8, func(key string) int {
		n, _ := strconv.Atoi(key)
		return max(n%100-92, 0)
	}))
	j := sides(t, newManager(t, shuffle.Config{}), d, left, right)
	parts := j.plan(t, shuffle.FullOuter, 100_000)
	for _, p := range parts {
		assert.Less(t, len(j.pull(t, p)[0]), len(left)/4)
	}
	got := j.outer(t, parts...)
	slices.SortStableFunc(got, func(a, b pair) int { return strings.Compare(a.Key, b.Key) })
	requireSameRecords(t, rightJoin(left, right, strings.Compare), got)
}

func TestPlansSeeAPartitionThatIsLargeOnlyOnceItIsDecoded(t *testing.T) {
	rng := rand.NewChaCha8([32]byte{})
	var records []pair
	for i := range 8 * 890 {
		r, noise := pair{Key: "0", Value: strings.Repeat("x", 100)}, make([]byte, 100)
		if partition := i % 89; partition > 0 && partition < 8 {
			_, _ = rng.Read(noise)
			r = pair{Key: strconv.Itoa(partition), Value: string(noise)}
		}
		records = append(records, r)
	}
	for _, c := range []shuffle.Config{{}, {SpillRecords: 500, BypassThreshold: -1}, {SpillRecords: 500, NoFastMerge: true}} {
		j := sides(t, newManager(t, c), partitionedBy(byNumber(8)), records, records[:8])
		status := j.statuses[0][0]
		require.Less(t, status.Sizes.Of(0), 2*status.Sizes.Of(1))
		assert.InEpsilon(t, 82, status.RawSizes.Of(0)/status.RawSizes.Of(1), 0.15)
		found, err := j.handles[0].Find(0)
		require.NoError(t, err)
		assert.Equal(t, status, found)

		parts, err := j.handles[0].PlanSplit(j.statuses[0], 100_000)
		require.NoError(t, err)
		assert.Len(t, parts, 8+1)
		for _, p := range j.plan(t, shuffle.Inner, 100_000) {
			assert.LessOrEqual(t, len(j.pull(t, p)[0]), 890)
		}
	}
}

func TestJoinsRefuseWhatNoPlanGives(t *testing.T) {
	j := sides(t, newManager(t, shuffle.Config{}), pairs(2), numbered("l", 8, 8), numbered("r", 8, 8))
	_, err := shuffle.PlanJoin(t.Context(), j.left, j.right, 4, 1)
	assert.ErrorContains(t, err, "not a JoinType")
	apart := shuffle.PartPair{Left: shuffle.Part{To: 1}, Right: shuffle.Part{From: 1, To: 2}}
	assert.ErrorContains(t, shuffle.JoinPart(t.Context(), j.left, j.right, apart, func(_, _, _ string) error { return nil }), "cannot be joined")
	_, err = j.handles[0].OpenPart(t.Context(), j.statuses[0], shuffle.Part{To: 1, Filter: "hot"})
	assert.ErrorContains(t, err, "does not come from PlanJoin")
}
