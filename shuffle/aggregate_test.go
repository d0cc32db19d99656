package shuffle_test

import (
	"encoding/gob"
	"maps"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

func listing(mapSide bool) shuffle.Aggregator[string, []string] {
	a := shuffle.Aggregator[string, []string]{
		Serializer: codec.Struct[[]string](),
		Create:     func(v string) []string { return []string{v} },
		Add:        func(list []string, v string) []string { return append(list, v) },
		MapSide:    mapSide,
	}
	if mapSide {
		a.Merge = func(a, b []string) []string { return append(a, b...) }
	}
	return a
}

func TestAggregatorGivesOneAccumulatorForEachKeyOnAnyWriter(t *testing.T) {
	for _, c := range []struct {
		mapSide    bool
		partitions int
		kind       shuffle.WriterKind
		stored     int64
	}{{true, 2, shuffle.Base, 2}, {false, 2, shuffle.Bypass, 3}, {false, 300, shuffle.Serialized, 3}} {
		h, err := shuffle.RegisterAggregate(newManager(t, shuffle.Config{}), pairs(c.partitions), listing(c.mapSide))
		require.NoError(t, err)
		assert.Equal(t, c.kind, h.Kind())
		statuses := writeMaps(t, h, spelled("b1 a1 b2"), spelled("c1 b3"))
		assert.Equal(t, c.stored, statuses[0].Records)
		want := []shuffle.Record[string, []string]{
			{Key: "a", Value: []string{"1"}}, {Key: "b", Value: []string{"1", "2", "3"}}, {Key: "c", Value: []string{"1"}},
		}
		assert.Equal(t, want, readAll(t, h, statuses...))

		var raw []shuffle.Record[string, []string]
		require.NoError(t, h.ReadRaw(t.Context(), statuses, 0, c.partitions, func(key, value []byte) error {
			list, err := codec.Struct[[]string]().Decode(value)
			raw = append(raw, shuffle.Record[string, []string]{Key: string(key), Value: list})
			return err
		}))
		assert.Equal(t, want, raw)
	}
}

func TestRegisterAggregateNamesWhatIsMissing(t *testing.T) {
	type aggregator = shuffle.Aggregator[string, []string]
	m := newManager(t, shuffle.Config{})
	for want, spoil := range map[string]func(*aggregator){
		"Create":                func(a *aggregator) { a.Create = nil },
		"Add":                   func(a *aggregator) { a.Add = nil },
		"Merge":                 func(a *aggregator) { a.Merge = nil },
		"Aggregator.Serializer": func(a *aggregator) { a.Serializer = codec.Serializer[[]string]{} },
	} {
		a := listing(true)
		spoil(&a)
		_, err := shuffle.RegisterAggregate(m, pairs(1), a)
		assert.ErrorContains(t, err, want)
	}
	d := pairs(1)
	d.Combine = concat
	_, err := shuffle.RegisterAggregate(m, d, listing(false))
	assert.ErrorContains(t, err, "Combine must not be set")
}

func TestCombineMayModifyAndReturnEitherArgument(t *testing.T) {
	type set = map[int]bool
	for name, combine := range map[string]func(a, b set) set{
		"first":  func(a, b set) set { maps.Copy(a, b); clear(b); return a },
		"second": func(a, b set) set { maps.Copy(b, a); clear(a); return b },
	} {
		t.Run(name, func(t *testing.T) {
			h := register(t, newManager(t, shuffle.Config{SpillRecords: 70}), shuffle.Dependency[string, set]{
				Key: codec.String, Value: codec.Struct[set](), Partitioner: byNumber(1), Combine: combine,
			})
			var statuses []shuffle.MapStatus
			want, reused := set{}, set{}
			for id := range 2 {
				w := openWriter(t, h, id, nil)
				for range 200 {
					n := len(want)
					want[n], reused[n] = true, true
					require.NoError(t, w.Write("k", reused))
					require.Equal(t, set{n: true}, reused, "the caller's value is untouched")
					clear(reused)
				}
				status, err := w.Commit()
				require.NoError(t, err)
				statuses = append(statuses, status)
			}
			assert.Equal(t, []shuffle.Record[string, set]{{Key: "k", Value: want}}, readAll(t, h, statuses...))
		})
	}
}

type (
	circle struct{ Radius int }
	square struct{ Side int }
	shapes struct{ All []any }
)

func TestGobCarriesInterfaceValuesWhoseTypesAppearLate(t *testing.T) {
	gob.Register(circle{})
	gob.Register(square{})
	var records []shuffle.Record[string, shapes]
	want := map[string][]any{}
	for i := range 300 {
		key, shape := strconv.Itoa(i*7%3), any(circle{i})
		if i > 40 && i%5 == 0 {
			shape = square{i}
		}
		records, want[key] = append(records, shuffle.Record[string, shapes]{Key: key, Value: shapes{[]any{shape}}}), append(want[key], shape)
	}
	for _, threshold := range []int{0, -1} {
		m := newManager(t, shuffle.Config{SpillRecords: 70, BypassThreshold: threshold})
		plain := shuffle.Dependency[string, shapes]{Key: codec.String, Value: codec.Gob[shapes](), Partitioner: byNumber(3)}
		sorted, combined := plain, plain
		sorted.ID, sorted.Sorted = 1, true
		combined.ID, combined.Combine = 2, func(a, b shapes) shapes { return shapes{append(a.All, b.All...)} }
		for _, d := range []shuffle.Dependency[string, shapes]{plain, sorted, combined} {
			h, got := register(t, m, d), map[string][]any{}
			for _, r := range readAll(t, h, writeMaps(t, h, records[:200], records[200:])...) {
				got[r.Key] = append(got[r.Key], r.Value.All...)
			}
			assert.Equal(t, want, got, "shuffle %d on the %s writer", d.ID, h.Kind())
		}
	}
}

func TestCombineOfEmptyValuesGivesTheDistinctKeys(t *testing.T) {
	type word = shuffle.Record[string, struct{}]
	h := register(t, newManager(t, shuffle.Config{SpillRecords: 2}), shuffle.Dependency[string, struct{}]{
		Key: codec.String, Value: codec.Empty, Partitioner: partitioner.Hash[string](3),
		Combine: func(a, _ struct{}) struct{} { return a },
	})
	statuses := writeMaps(t, h, []word{{Key: "b"}, {}, {Key: "b"}, {}, {Key: "a"}}, []word{{Key: "a"}, {}})
	assert.Equal(t, []word{{}, {Key: "a"}, {Key: "b"}}, readAll(t, h, statuses...))
}

func TestAccumulatorsThatAreLargeFromTheStartKeepToTheBudget(t *testing.T) {
	needsManyRecords(t)
	const bins = 16 << 10
	assertHistogramsFit(t, func() (h [bins]float64) { return h }, func(h *[bins]float64) []float64 { return h[:] })
	assertHistogramsFit(t, func() []float64 { return make([]float64, bins) }, func(h *[]float64) []float64 { return *h })
}

// assertHistogramsFit counts each key once, in the bin of its own number.
func assertHistogramsFit[H any](t *testing.T, empty func() H, bins func(*H) []float64) {
	t.Helper()
	const limit, keys = 4 << 20, 100
	add := func(h H, bin int) H {
		bins(&h)[bin]++
		return h
	}
	h, err := shuffle.RegisterAggregate(newManager(t, shuffle.Config{MemoryLimit: limit}),
		shuffle.Dependency[int, int]{Key: codec.Int, Value: codec.Int, Partitioner: partitioner.Hash[int](2)},
		shuffle.Aggregator[int, H]{
			Serializer: codec.Struct[H](), MapSide: true, Add: add,
			Create: func(bin int) H { return add(empty(), bin) },
			Merge:  func(H, H) H { panic("no key comes twice") },
		})
	require.NoError(t, err)
	w := openWriter(t, h, 0, nil)
	for key := range keys {
		require.NoError(t, w.Write(key, key))
	}
	status, err := w.Commit()
	require.NoError(t, err)
	assert.LessOrEqual(t, w.Metrics().PeakMemory, int64(limit), "%T", empty())

	var total float64
	require.NoError(t, h.Read(t.Context(), []shuffle.MapStatus{status}, 0, 2, func(key int, h H) error {
		total += bins(&h)[key]
		return nil
	}))
	assert.InDelta(t, keys, total, 0)
}
