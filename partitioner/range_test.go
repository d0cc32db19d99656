package partitioner_test

import (
	"cmp"
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errorOf[T any](_ T, err error) error { return err }

func viaJSON[T any](t *testing.T, v T) (received T) {
	require.NoError(t, json.Unmarshal(must(json.Marshal(v)), &received))
	return received
}

func sampleOf[K any](t *testing.T, key codec.Serializer[K], size int, seed uint64, keys []K) partitioner.Sample {
	sampler := must(partitioner.NewSampler(key, size, seed))
	for _, k := range keys {
		require.NoError(t, sampler.Add(k))
	}
	return viaJSON(t, sampler.Sample())
}

// sampledSizes samples each map's keys, and returns the sizes of the n partitions that come of it.
func sampledSizes(t *testing.T, n int, maps ...[]int) []int {
	var samples []partitioner.Sample
	for id, keys := range maps {
		samples = append(samples, sampleOf(t, codec.Int, 400*n, uint64(id), keys))
	}
	bounds := viaJSON(t, must(partitioner.ChooseBounds(n, samples...)))
	return sizes(t, must(partitioner.Range(codec.Int, bounds)), slices.Concat(maps...))
}

func TestRangeCountsTheBoundsUpToTheKey(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	randomKey := func() (key string) {
		for range random.IntN(6) {
			key += []string{"\x00", "a", "\xff", "shared--"}[random.IntN(4)]
		}
		return key
	}
	for n := range 70 {
		var keys []string
		for range n {
			keys = append(keys, randomKey())
		}
		keys = slices.Compact(slices.Sorted(slices.Values(keys)))
		bounds := viaJSON(t, must(partitioner.NewBounds(codec.String, keys...)))
		byBytes := must(partitioner.Range(codec.String, bounds))
		byFunc := must(partitioner.RangeFunc("text", codec.String, bounds, strings.Compare))
		require.Equal(t, len(keys)+1, byBytes.Partitions())
		for range 100 {
			key := randomKey()
			want := len(slices.DeleteFunc(slices.Clone(keys), func(bound string) bool { return bound > key }))
			require.Equal(t, want, partitionOf(t, byBytes, codec.String, key))
			require.Equal(t, want, partitionOf(t, byFunc, codec.String, key))
		}
	}
}

func TestBoundsAreCanonical(t *testing.T) {
	assert.Equal(t, must(partitioner.NewBounds(codec.Float64, 0)), must(partitioner.NewBounds(codec.Float64, math.Copysign(0, -1))))
}

func TestFingerprintCoversBoundsAndOrder(t *testing.T) {
	fingerprint := func(keys ...string) string {
		return must(partitioner.Range(codec.String, must(partitioner.NewBounds(codec.String, keys...)))).Fingerprint()
	}
	assert.Equal(t, fingerprint("a", "bc"), fingerprint([]string{"a", "bc"}...))
	assert.NotEqual(t, fingerprint("a", "bc"), fingerprint("ab", "c"))
	own := must(partitioner.RangeFunc("own", codec.String, must(partitioner.NewBounds(codec.String, "a")), strings.Compare))
	assert.NotEqual(t, fingerprint("a"), own.Fingerprint())
}

func TestBadBoundsAndSamplesAreRefused(t *testing.T) {
	ints, lists := must(partitioner.NewBounds(codec.Int, 1, 2)), codec.Struct[[]int]()
	damaged := partitioner.Bounds{Serializer: "int", Partitions: 2, Keys: [][]byte{{0xff}}}
	mixed := []partitioner.Sample{sampleOf(t, codec.Int, 1, 0, nil), sampleOf(t, codec.String, 1, 0, nil)}
	for want, err := range map[string]error{
		"must ascend":            errorOf(partitioner.Range(codec.Int, must(partitioner.NewBounds(codec.Int, 1, 1)))),
		"bound 1 does not come":  errorOf(partitioner.RangeFunc("down", codec.Int, ints, descending)),
		`by "int", not by "time`: errorOf(partitioner.Range(codec.Time, ints)),
		"use RangeFunc":          errorOf(partitioner.Range(lists, must(partitioner.NewBounds(lists)))),
		"do not fit 0":           errorOf(partitioner.Range(codec.Int, partitioner.Bounds{})),
		"malformed":              errorOf(partitioner.Range(codec.Int, damaged)),
		"comparison is nil":      errorOf(partitioner.RangeFunc("none", codec.Int, ints, nil)),
		"gob cannot":             errorOf(partitioner.NewSampler(codec.Gob[int](), 1, 0)),
		"size must be positive":  errorOf(partitioner.NewSampler(codec.Int, 0, 0)),
		"partitions must be":     errorOf(partitioner.ChooseBounds(0)),
		"cannot merge":           errorOf(partitioner.ChooseBounds(2, mixed...)),
		"size -1":                errorOf(partitioner.Merge(partitioner.Sample{Size: -1})),
	} {
		assert.ErrorContains(t, err, want)
	}
}

func descending(a, b int) int { return cmp.Compare(b, a) }

func TestSampledBoundsBalanceUnequalMaps(t *testing.T) {
	for _, size := range sampledSizes(t, 10, span(0, 1, 90_000), span(1e6, 1000, 9000), span(-1e9, 7, 1000), nil) {
		assert.InEpsilon(t, 10_000, size, 0.2)
	}
}

func TestCommonKeyLeavesTheOtherPartitionsToTheRest(t *testing.T) {
	for _, common := range []int{-1, 18_000, 1e6} {
		counts := sampledSizes(t, 10, span(0, 1, 36_000), span(common, 0, 36_000))
		slices.Sort(counts)
		assert.InEpsilon(t, 38_000, counts[9], 0.06)
		assert.Less(t, counts[8], 6500)
		assert.Greater(t, counts[0], 1500)
	}
}

func TestFewDistinctKeysGetAPartitionEach(t *testing.T) {
	assert.Equal(t, []int{500, 1, 20, 0, 0}, sampledSizes(t, 5, span(1, 0, 500), span(2, 0, 1), span(3, 0, 20)))
	assert.Equal(t, []int{9, 0, 0}, sampledSizes(t, 3, span(1, 0, 9)))
	assert.Equal(t, []int{9}, sampledSizes(t, 1, span(1, 1, 9)))
}

func TestNoKeysGiveEmptyPartitions(t *testing.T) {
	assert.Equal(t, []int{0, 0, 0}, sampledSizes(t, 3))
	assert.Equal(t, []int{0, 0, 0}, sampledSizes(t, 3, nil, nil))
}

func TestSamplesAreBoundedRepeatableAndMergeInAnyOrder(t *testing.T) {
	keys := span(0, 1, 5000)
	a, b, c := sampleOf(t, codec.Int, 50, 1, keys), sampleOf(t, codec.Int, 50, 2, keys), sampleOf(t, codec.Int, 40, 3, keys)
	assert.Len(t, a.Keys, 50)
	assert.Equal(t, a, sampleOf(t, codec.Int, 50, 1, keys))
	assert.NotEqual(t, a, b)
	all := must(partitioner.Merge(a, b, c))
	assert.Len(t, all.Keys, 40)
	assert.Equal(t, all, must(partitioner.Merge(c, partitioner.Sample{}, must(partitioner.Merge(b, a)))))
}

func TestBoundsFollowAComparison(t *testing.T) {
	bounds := must(partitioner.ChooseBoundsFunc(codec.Int, descending, 3, sampleOf(t, codec.Int, 100, 0, span(0, 1, 90))))
	assert.Equal(t, must(partitioner.NewBounds(codec.Int, 59, 29)), bounds)
	assert.Equal(t, []int{1, 0, 2}, sizes(t, must(partitioner.RangeFunc("down", codec.Int, bounds, descending)), []int{60, 29, 0}))
}

func TestRangeKeepsGroupsWholeAndInOrder(t *testing.T) {
	type click struct{ User, Time int }
	key := codec.Struct[click]()
	var clicks []click
	for i := range 1000 {
		clicks = append(clicks, click{i / 37, i})
	}
	p := must(partitioner.Range(key, must(partitioner.ChooseBounds(4, sampleOf(t, key, 1000, 0, clicks)))))
	user := must(key.Leading(1))
	var partitions []int
	for i, c := range clicks {
		partitions = append(partitions, p.Partition(c, user(must(key.Append(nil, c)))))
		require.Equal(t, partitions[i/37*37], partitions[i])
	}
	assert.Equal(t, []int{0, 1, 2, 3}, slices.Compact(partitions))
}
