package shuffle_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// valuesOf returns up to limit of a group's values, joined.
func valuesOf[K any](t *testing.T, group shuffle.Group[K, string], limit int) (joined string) {
	t.Helper()
	for value, err := range group.Values() {
		require.NoError(t, err)
		if joined += value; len(joined) >= limit {
			break
		}
	}
	return joined
}

// spelled turns "a1 b2" into records with the first letter as the key.
func spelled(text string) (records []pair) {
	for word := range strings.FieldsSeq(text) {
		records = append(records, pair{Key: word[:1], Value: word[1:]})
	}
	return records
}

func TestGroupMayBeReadWholeInPartOrNotAtAll(t *testing.T) {
	h := register(t, newManager(t, shuffle.Config{SpillRecords: 2}), pairs(3))
	statuses := writeMaps(t, h, spelled("d1 c1 b1 a1 b2 c2 d2"), spelled("a2 b3 c3 d3 e1"))
	var got []string
	require.NoError(t, h.ReadGroups(t.Context(), statuses, 0, 3, func(key string, group shuffle.Group[string, string]) error {
		switch key {
		case "a":
		case "b":
			key += valuesOf(t, group, 1)
		case "c":
			_, first, _ := group.Next()
			key += first + "," + valuesOf(t, group, 1) + ","
			lastKey, last, _ := group.Next()
			key += lastKey + last
			_, _, err := group.Next()
			assert.Equal(t, io.EOF, err)
		default:
			key += valuesOf(t, group, 9)
		}
		got = append(got, key)
		return nil
	}))
	assert.Equal(t, []string{"a", "b1", "c1,2,c3", "d123", "e1"}, got)
}

func TestGroupKeptPastItsCallbackGivesAnErrorAndNoOtherKeysValues(t *testing.T) {
	h := register(t, newManager(t, shuffle.Config{}), pairs(1))
	var kept []shuffle.Group[string, string]
	assertClosed := func() {
		for _, group := range kept {
			var errs []error
			for _, err := range group.Values() {
				errs = append(errs, err)
			}
			require.Len(t, errs, 1)
			assert.ErrorIs(t, errs[0], shuffle.ErrClosed)
		}
	}
	require.NoError(t, h.ReadGroups(t.Context(), writeMaps(t, h, spelled("a1 a2 b1 b2")), 0, 1, func(_ string, group shuffle.Group[string, string]) error {
		assertClosed()
		assert.Equal(t, "1", valuesOf(t, group, 1))
		kept = append(kept, group)
		return nil
	}))
	assertClosed()
}

func TestErrorInsideAGroupFailsTheReadThoughTheCallbackIgnoresIt(t *testing.T) {
	d := pairs(1)
	d.Value = codec.Funcs("digits", codec.String.Append, func(src []byte) (string, error) {
		if string(src) == "x" {
			return "", io.EOF
		}
		return string(src), nil
	})
	h := register(t, newManager(t, shuffle.Config{}), d)
	var got []string
	err := h.ReadGroups(t.Context(), writeMaps(t, h, spelled("a1 ax a3 b1")), 0, 1, func(key string, group shuffle.Group[string, string]) error {
		for value, err := range group.Values() {
			got = append(got, fmt.Sprint(key, value, err != nil))
		}
		return nil
	})
	assert.ErrorContains(t, err, "decoding a value")
	assert.Equal(t, []string{"a1false", "atrue"}, got)
}

type click struct {
	User string
	At   time.Time `shuffle:"desc"`
}

func clicks(id, partitions int) shuffle.Dependency[click, string] {
	return shuffle.Dependency[click, string]{
		ID: id, Key: codec.Struct[click](), Value: codec.String, Partitioner: partitioner.Hash[click](partitions), GroupFields: 1,
	}
}

func clicksOf(user string, seconds ...int64) (records []shuffle.Record[click, string]) {
	for _, s := range seconds {
		records = append(records, shuffle.Record[click, string]{Key: click{user, time.Unix(s, 0)}, Value: fmt.Sprint(s)})
	}
	return records
}

func TestSecondarySortGroupsByLeadingFieldsAndOrdersByTheRest(t *testing.T) {
	sampler, err := partitioner.NewSampler(codec.Struct[click](), 100, 0)
	require.NoError(t, err)
	first := slices.Concat(clicksOf("ann", 2, 9, 4), clicksOf("an", 5), clicksOf("ann\x00", 1), clicksOf("", 7))
	second := slices.Concat(clicksOf("ann", 3, 8), clicksOf("an", 6, 0))
	for _, r := range slices.Concat(first, second) {
		require.NoError(t, sampler.Add(r.Key))
	}
	bounds, err := partitioner.ChooseBounds(7, sampler.Sample())
	require.NoError(t, err)
	byRange, err := partitioner.Range(codec.Struct[click](), bounds)
	require.NoError(t, err)

	for _, p := range []partitioner.Partitioner[click]{partitioner.Hash[click](7), byRange} {
		d := clicks(0, 7)
		d.Partitioner = p
		h := register(t, newManager(t, shuffle.Config{}), d)
		statuses := writeMaps(t, h, first, second)
		var got []string
		for partition := range 7 {
			require.NoError(t, h.ReadGroups(t.Context(), statuses, partition, partition+1, func(key click, group shuffle.Group[click, string]) error {
				got = append(got, fmt.Sprintf("%s from %d: %s", key.User, key.At.Unix(), valuesOf(t, group, 9)))
				return nil
			}))
		}
		assert.ElementsMatch(t, []string{" from 7: 7", "an from 6: 650", "ann from 9: 98432", "ann\x00 from 1: 1"}, got)
	}
}

func TestGroupFieldsMustBeFieldsOfTheKey(t *testing.T) {
	d := clicks(0, 1)
	d.GroupFields = 3
	_, err := shuffle.Register(newManager(t, shuffle.Config{}), d)
	assert.ErrorContains(t, err, "GroupFields")
}

func TestSecondLoopOverAGroupFailsTheReadAndPointsToTheJoin(t *testing.T) {
	type group = shuffle.Group[string, string]
	m, d := newManager(t, shuffle.Config{}), pairs(1)
	left := register(t, m, d)
	d.ID++
	right := register(t, m, d)
	lefts, rights := writeMaps(t, left, spelled("a1 a2 k1 k2 k3")), writeMaps(t, right, spelled("k4 k5"))
	var visited, joined []string
	err := shuffle.CoGroup(t.Context(), left.Side(lefts), right.Side(rights), 0, 1, func(key string, l, r group) error {
		visited = append(visited, key)
		for a, err := range l.Values() {
			require.NoError(t, err)
			for b, err := range r.Values() {
				if err == nil { // the callback drops the error
					joined = append(joined, a+b)
				}
			}
		}
		return nil
	})
	assert.ErrorContains(t, err, "shuffle.Join")
	assert.Equal(t, []string{"14", "15"}, joined)
	assert.Equal(t, []string{"a", "k"}, visited, "an empty group may be looped over again")

	for _, failAt := range []string{"a", "k"} {
		for _, firstLoop := range []int{1, 9} {
			err := left.ReadGroups(t.Context(), lefts, 0, 1, func(key string, g group) error {
				if valuesOf(t, g, firstLoop); key == failAt {
					for _, err := range g.Records() {
						assert.ErrorContains(t, err, "second loop")
					}
				}
				return nil
			})
			assert.ErrorContains(t, err, "second loop")
		}
	}
}
