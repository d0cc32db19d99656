package shuffle_test

import (
	"cmp"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

func descending(a, b int64) int { return cmp.Compare(b, a) }

func boundsAt[K any](t *testing.T, key codec.Serializer[K], keys ...K) partitioner.Bounds {
	t.Helper()
	bounds, err := partitioner.NewBounds(key, keys...)
	require.NoError(t, err)
	return bounds
}

func TestRangesMustBeInTheOrderOfTheRead(t *testing.T) {
	m := newManager(t, shuffle.Config{})
	natural, err := partitioner.Range(codec.Int64, boundsAt(t, codec.Int64, 3))
	require.NoError(t, err)
	reversed, err := partitioner.RangeFunc("descending", codec.Int64, boundsAt(t, codec.Int64, 3, 1), descending)
	require.NoError(t, err)
	type dependency = shuffle.Dependency[int64, struct{}]
	for cause, d := range map[string]dependency{
		"use partitioner.RangeFunc": {Key: codec.Int64, Partitioner: natural, Compare: descending},
		"set Dependency.Compare":    {Key: codec.Int64, Partitioner: reversed, Sorted: true},
		"for the key serializer":    {Key: codec.Struct[int64](), Partitioner: natural, Sorted: true},
	} {
		d.Value = codec.Empty
		_, err := shuffle.Register(m, d)
		assert.ErrorContains(t, err, cause)
	}

	h := register(t, m, dependency{Key: codec.Int64, Value: codec.Empty, Partitioner: reversed, Compare: descending})
	statuses := writeMaps(t, h, []shuffle.Record[int64, struct{}]{{Key: 1}, {Key: 2}, {Key: 3}, {Key: 4}})
	var got []int64
	for p := range h.Partitions() {
		require.NoError(t, h.Read(t.Context(), statuses, p, p+1, func(key int64, _ struct{}) error {
			got = append(got, key)
			return nil
		}))
	}
	assert.Equal(t, []int64{4, 3, 2, 1}, got)
}

type visit struct {
	user   string
	second int
}

func TestNoPartitionerSplitsAGroup(t *testing.T) {
	key := codec.Struct[visit]()
	byWholeKey, err := partitioner.RangeFunc("whole", key, boundsAt(t, key, visit{"bob", 2}), func(a, b visit) int {
		return cmp.Or(cmp.Compare(a.user, b.user), cmp.Compare(a.second, b.second))
	})
	require.NoError(t, err)
	bySum := partitioner.Func("sum", 2, func(v visit) int { return (int(v.user[0]) + v.second) % 2 })
	var records []shuffle.Record[visit, string]
	for _, r := range spelled("a1 b3 c2 b1 a2 b2") {
		user := map[string]string{"a": "ann", "b": "bob", "c": "cy"}[r.Key]
		records = append(records, shuffle.Record[visit, string]{Key: visit{user, int(r.Value[0] - '0')}, Value: r.Value})
	}
	for _, p := range []partitioner.Partitioner[visit]{byWholeKey, bySum} {
		d := shuffle.Dependency[visit, string]{Key: key, Value: codec.String, Partitioner: p, GroupFields: 1}
		h := register(t, newManager(t, shuffle.Config{}), d)
		statuses := writeMaps(t, h, records)
		var got []string
		for partition := range 2 {
			require.NoError(t, h.ReadGroups(t.Context(), statuses, partition, partition+1, func(v visit, group shuffle.Group[visit, string]) error {
				got = append(got, v.user+valuesOf(t, group, 9))
				return nil
			}))
		}
		assert.ElementsMatch(t, []string{"ann12", "bob123", "cy2"}, got)
	}
}

func TestCoGroupRefusesTwoFunctionsOfOneName(t *testing.T) {
	m := newManager(t, shuffle.Config{})
	var sides [2]shuffle.Side[string, string]
	for id := range sides {
		d := pairs(2)
		d.ID, d.Partitioner = id, partitioner.Func("by letter", 2, func(key string) int { return (int(key[0]) + id) % 2 })
		h := register(t, m, d)
		sides[id] = h.Side(writeMaps(t, h, spelled("a1 b2")))
	}
	err := shuffle.CoGroup(t.Context(), sides[0], sides[1], 0, 1, func(string, shuffle.Group[string, string], shuffle.Group[string, string]) error {
		return nil
	})
	assert.ErrorContains(t, err, "give one key two partitions")
}

func TestOneTaskNeverComparesOrDecodesTwiceAtOnce(t *testing.T) {
	needsManyRecords(t)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	var inside atomic.Int32
	var overlapped atomic.Bool
	enter := func() (leave func()) {
		if inside.Add(1) > 1 {
			overlapped.Store(true)
		}
		return func() { inside.Add(-1) }
	}
	d := pairs(1)
	d.Compression = codec.None
	d.Key = codec.Funcs("watched", codec.String.Append, func(src []byte) (string, error) {
		defer enter()()
		return string(src), nil
	}).DeclareCanonical()
	d.Compare = func(a, b string) int {
		defer enter()()
		return strings.Compare(a, b)
	}
	records := noise(1, 70_000, 70_000, 400)
	h := register(t, newManager(t, shuffle.Config{MemoryLimit: 128 << 20}), d)
	got := readAll(t, h, writeMap(t, h, 0, records))
	assert.False(t, overlapped.Load())
	assert.True(t, slices.IsSortedFunc(got, func(a, b pair) int { return strings.Compare(a.Key, b.Key) }))
}

func TestComparisonThatDisagreesWithItsOwnResultFailsTheRead(t *testing.T) {
	records, calls := noise(1, 1000, 100, 2), 0
	read := func(compare func(a, b string) int) ([]pair, error) {
		d := pairs(1)
		d.Compare = compare
		h := register(t, newManager(t, shuffle.Config{}), d)
		return tryRead(t.Context(), h, writeMaps(t, h, records), 0, 1)
	}
	for name, compare := range map[string]func(a, b string) int{
		"disturbed, as by another task": func(a, b string) int {
			if calls++; calls%500 == 0 && calls < 5000 {
				a, b = b, a
			}
			return strings.Compare(a, b)
		},
		"never positive": func(a, b string) int { return min(strings.Compare(a, b), 0) },
		"never negative": func(a, b string) int { return max(strings.Compare(a, b), 0) },
	} {
		_, err := read(compare)
		assert.ErrorContains(t, err, "out of order", name)
	}

	got, err := read(func(a, b string) int { return cmp.Or(strings.Compare(a, b), 1) })
	require.NoError(t, err, "one that never ties still sorts")
	assert.True(t, slices.IsSortedFunc(got, func(a, b pair) int { return strings.Compare(a.Key, b.Key) }))
}
