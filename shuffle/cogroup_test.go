package shuffle_test

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// coGrouped spells each key with up to limit bytes of its values on each side.
func coGrouped[K any](t *testing.T, left, right shuffle.Side[K, string], partitions, limit int) (lines []string, err error) {
	t.Helper()
	err = shuffle.CoGroup(t.Context(), left, right, 0, partitions, func(key K, l, r shuffle.Group[K, string]) error {
		rights := valuesOf(t, r, limit)
		lines = append(lines, fmt.Sprintf("%v:%s|%s", key, valuesOf(t, l, limit), rights))
		return nil
	})
	return lines, err
}

func sideOf[K any](t *testing.T, m *shuffle.Manager, d shuffle.Dependency[K, string], inputs ...[]shuffle.Record[K, string]) shuffle.Side[K, string] {
	t.Helper()
	d.ID = m.Stats().Shuffles
	h := register(t, m, d)
	return h.Side(writeMaps(t, h, inputs...))
}

func TestCoGroupMeetsEveryKeyOfEitherSide(t *testing.T) {
	m := newManager(t, shuffle.Config{})
	left := sideOf(t, m, pairs(3), spelled("d1 b1 a1 b2"), spelled("b3"))
	right := sideOf(t, m, pairs(3), spelled("e1 b4 c1 b5"))
	nothing := sideOf(t, m, pairs(3))
	for _, c := range []struct {
		left, right shuffle.Side[string, string]
		limit       int
		want        string
	}{
		{left, right, 9, "a:1| b:123|45 c:|1 d:1| e:|1"},
		{right, left, 1, "a:|1 b:4|1 c:1| d:|1 e:1|"},
		{left, left, 9, "a:1|1 b:123|123 d:1|1"},
		{left, nothing, 9, "a:1| b:123| d:1|"},
		{nothing, left, 9, "a:|1 b:|123 d:|1"},
		{nothing, nothing, 9, ""},
	} {
		got, err := coGrouped(t, c.left, c.right, 3, c.limit)
		require.NoError(t, err)
		assert.Equal(t, c.want, strings.Join(got, " "))
	}
}

func TestCoGroupFollowsTheLeftOrderWhateverEachSideStores(t *testing.T) {
	m, ordered, combined := newManager(t, shuffle.Config{SpillRecords: 2}), pairs(2), pairs(2)
	ordered.Compare = func(a, b string) int { return strings.Compare(strings.ToLower(b), strings.ToLower(a)) }
	combined.Combine, combined.Value, combined.Compression = concat, codec.Gob[string](), codec.Zstd
	left, right := sideOf(t, m, ordered, spelled("a1 b1 B1 b2")), sideOf(t, m, combined, spelled("b3 A1 c1 b4"), spelled("b5"))
	got, err := coGrouped(t, left, right, 2, 9)
	require.NoError(t, err)
	assert.Equal(t, []string{"c:|1", "B:1|", "b:12|345", "A:|1", "a:1|"}, got)
}

func TestCoGroupJoinsByLeadingFields(t *testing.T) {
	m := newManager(t, shuffle.Config{})
	left := sideOf(t, m, clicks(0, 4), clicksOf("ann", 1, 3), clicksOf("bo", 5))
	right := sideOf(t, m, clicks(0, 4), clicksOf("ann", 2, 4))
	var got []string
	require.NoError(t, shuffle.CoGroup(t.Context(), left, right, 0, 4, func(key click, l, r shuffle.Group[click, string]) error {
		got = append(got, key.User+":"+valuesOf(t, l, 9)+"|"+valuesOf(t, r, 9))
		return nil
	}))
	assert.Equal(t, []string{"ann:31|42", "bo:5|"}, got)
}

func TestCoGroupStreamsTwoSidesLargerThanMemory(t *testing.T) {
	m, padding := newManager(t, shuffle.Config{MemoryLimit: 1 << 20}), strings.Repeat(".", 200)
	inputs := [2][]pair{numbered(padding+"l", 8000, 300), numbered(padding+"r", 8000, 500)}
	joined := [2]map[string]string{{}, {}}
	for side, records := range inputs {
		for _, r := range records {
			joined[side][r.Key] += r.Value
		}
	}
	var want []string
	for _, key := range slices.Sorted(maps.Keys(joined[1])) {
		want = append(want, key+":"+joined[0][key]+"|"+joined[1][key])
	}
	left, right := sideOf(t, m, pairs(2), inputs[0]), sideOf(t, m, pairs(2), inputs[1])
	before := m.Stats().Spills
	got, err := coGrouped(t, left, right, 2, math.MaxInt)
	require.NoError(t, err)
	assertSameSequence(t, want, got)
	assert.Greater(t, m.Stats().Spills, before)
}

func TestCoGroupRefusesDifferentPartitionings(t *testing.T) {
	m := newManager(t, shuffle.Config{})
	ranged := func(bound string) shuffle.Dependency[string, string] {
		bounds, err := partitioner.NewBounds(codec.String, bound)
		require.NoError(t, err)
		d := pairs(2)
		d.Partitioner, err = partitioner.Range(codec.String, bounds)
		require.NoError(t, err)
		return d
	}
	otherKey := pairs(2)
	otherKey.Key = codec.Struct[string]()
	for _, d := range [][2]shuffle.Dependency[string, string]{
		{pairs(2), pairs(3)}, {pairs(2), ranged("m")}, {ranged("m"), ranged("n")}, {pairs(2), otherKey},
	} {
		_, err := coGrouped(t, sideOf(t, m, d[0]), sideOf(t, m, d[1]), 2, 0)
		assert.ErrorContains(t, err, "cannot be co-grouped")
	}
	wholeKey := clicks(0, 2)
	wholeKey.GroupFields = 0
	_, err := coGrouped(t, sideOf(t, m, clicks(0, 2)), sideOf(t, m, wholeKey), 2, 0)
	assert.ErrorContains(t, err, "cannot be co-grouped")

	_, err = coGrouped(t, sideOf(t, m, ranged("m")), sideOf(t, m, ranged("m")), 2, 0)
	assert.NoError(t, err, "equal bounds")
	_, err = coGrouped(t, sideOf(t, m, pairs(2)), shuffle.Side[string, string]{}, 2, 0)
	assert.ErrorContains(t, err, "does not come from a handle")
}

func TestCoGroupReturnsEitherSidesErrorOrTheCallbacks(t *testing.T) {
	m := newManager(t, shuffle.Config{})
	h := register(t, m, pairs(1))
	statuses := writeMaps(t, h, spelled("a1"))
	require.NoError(t, h.Discard(statuses[0]))
	sound, gone := sideOf(t, m, pairs(1), spelled("a1 b1")), h.Side(statuses)
	for _, sides := range [][2]shuffle.Side[string, string]{{sound, gone}, {gone, sound}} {
		got, err := coGrouped(t, sides[0], sides[1], 1, 9)
		assert.ErrorIs(t, err, shuffle.ErrMissing)
		assert.Empty(t, got, "a side that failed is not an empty one")
	}
	_, err := coGrouped(t, sound, h.Side(make([]shuffle.MapStatus, 1)), 1, 9)
	assert.ErrorContains(t, err, "a status is empty")
	assert.Equal(t, io.EOF, shuffle.CoGroup(t.Context(), sound, sound, 0, 1, func(string, shuffle.Group[string, string], shuffle.Group[string, string]) error {
		return io.EOF
	}))
}
