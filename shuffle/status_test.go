package shuffle_test

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// throughJSON returns what another process would get of v.
func throughJSON[T any](t *testing.T, v T) (decoded T) {
	t.Helper()
	text, err := json.Marshal(v)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &decoded))
	return decoded
}

func TestStatusIsPlainDataWithExactTotals(t *testing.T) {
	m := newManager(t, shuffle.Config{Location: "worker-3:7337", SpillRecords: 30})
	d := pairs(5)
	d.ID = 4
	h, records := register(t, m, d), slices.Repeat([]pair{{Key: "key", Value: "value"}}, 100)
	status := writeMap(t, h, 9, records)
	file, err := os.Stat(m.Store().Path(status.Ref().ID, index.DataSuffix))
	require.NoError(t, err)

	assert.Equal(t, index.ID{Shuffle: 4, Map: 9}, status.Ref().ID)
	assert.Equal(t, "worker-3:7337", status.Location)
	assert.Equal(t, index.Totals{Records: 100, Bytes: file.Size(), RawBytes: 100 * (1 + 3 + 5), Digest: status.Digest}, status.Totals)
	assert.Equal(t, status, throughJSON(t, status))
	found, err := h.Find(9)
	require.NoError(t, err)
	assert.Equal(t, status, found)

	status.Sizes = nil
	assert.Equal(t, records, readAll(t, h, status), "a read needs no sizes")

	empty := writeMap(t, h, 10, nil)
	assert.Zero(t, empty.Totals)
	assert.Equal(t, empty, throughJSON(t, empty))
	assert.Empty(t, readAll(t, h, empty))
}

func TestSizesEstimateEachPartitionFromAboveInAboutAByte(t *testing.T) {
	for _, c := range []struct{ partitions, filled, mostBytes int }{
		{1, 1, 2}, {4, 2, 5}, {300, 300, 301}, {300, 70, 301}, {300, 50, 301}, {100_000, 20, 101}, {9, 0, 0},
	} {
		m, d := newManager(t, shuffle.Config{}), pairs(c.partitions)
		d.Partitioner, d.Compression = byNumber(c.partitions), codec.None
		rng := rand.New(rand.NewPCG(1, 2))
		var records []pair
		for _, partition := range rng.Perm(c.partitions)[:c.filled] {
			records = append(records, pair{Key: strconv.Itoa(partition), Value: strings.Repeat("x", rng.IntN(1<<rng.IntN(18)))})
		}
		status := writeMap(t, register(t, m, d), 0, records)
		assert.LessOrEqual(t, len(status.Sizes), c.mostBytes)

		output, err := m.Store().Output(status.Ref())
		require.NoError(t, err)
		estimates := maps.Collect(status.Sizes.All())
		assert.Len(t, estimates, c.filled)
		require.NoError(t, output.Each(func(s index.Segment) error {
			assert.GreaterOrEqual(t, estimates[s.Partition], s.Length)
			assert.InEpsilon(t, s.Length, estimates[s.Partition], 0.12)
			return nil
		}))
		for partition := -1; partition <= c.partitions; partition++ {
			if got := status.Sizes.Of(partition); got != estimates[partition] {
				require.Equal(t, estimates[partition], got, "partition %d of %d", partition, c.partitions)
			}
		}
	}
}

func TestDigestDependsOnRecordsAndPartitionsButNotOnOrder(t *testing.T) {
	h := register(t, newManager(t, shuffle.Config{}), pairs(2))
	next := 0
	digest := func(partition int, records ...pair) uint64 {
		next++
		w := openWriter(t, h, next, nil)
		for _, r := range records {
			require.NoError(t, w.WriteRaw(partition, []byte(r.Key), []byte(r.Value)))
		}
		status, err := w.Commit()
		require.NoError(t, err)
		return status.Digest
	}
	a, b := pair{Key: "a", Value: "1"}, pair{Key: "b", Value: "2"}
	assert.Equal(t, digest(0, a, b), digest(0, b, a))
	different := []uint64{
		digest(0, a, b), digest(1, a, b), digest(0, a), digest(0, a, b, b), digest(0, a, b, b, b), digest(0, a, b, pair{}),
		digest(0, pair{Key: "a1"}, b), digest(0, pair{Key: "a", Value: "2"}, pair{Key: "b", Value: "1"}),
	}
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(different))), len(different))
}

func TestDigestOfMapsDoesNotDependOnTheirOrderOfIteration(t *testing.T) {
	value := map[int]bool{}
	for i := range 50 {
		value[i] = true
	}
	for _, gob := range []bool{false, true} {
		h := register(t, newManager(t, shuffle.Config{}), shuffle.Dependency[string, map[int]bool]{
			Key: codec.String, Value: gobIf[map[int]bool](gob), Partitioner: byNumber(1),
		})
		records := []shuffle.Record[string, map[int]bool]{{Value: value}}
		statuses := writeMaps(t, h, records, records)
		assert.Equal(t, statuses[0].Digest, statuses[1].Digest, "gob: %t", gob)
	}
}

func TestReadRefusesStatusesThatCouldGiveAWrongAnswer(t *testing.T) {
	d := pairs(2)
	d.Maps = 3
	h := register(t, newManager(t, shuffle.Config{}), d)
	s := writeMaps(t, h, nil, nil, numbered("v", 5, 5))
	foreign := func(change func(*shuffle.Dependency[string, string])) []shuffle.MapStatus {
		other := pairs(2)
		change(&other)
		return []shuffle.MapStatus{s[0], s[1], writeMap(t, register(t, newManager(t, shuffle.Config{}), other), 2, nil)}
	}
	for want, statuses := range map[string][]shuffle.MapStatus{
		"empty":               {s[0], s[1], {}},
		"map 1 is repeated":   {s[1], s[0], s[2], s[1]},
		"map 1 is lacking":    {s[2], s[0]},
		"map 0 is lacking":    nil,
		"from shuffle 5":      foreign(func(d *shuffle.Dependency[string, string]) { d.ID = 5 }),
		"another partitioner": foreign(func(d *shuffle.Dependency[string, string]) { d.Partitioner = byNumber(2) }),
		"serializer":          foreign(func(d *shuffle.Dependency[string, string]) { d.Value = codec.Struct[string]() }),
		"compression":         foreign(func(d *shuffle.Dependency[string, string]) { d.Compression = codec.Zstd }),
		"combine":             foreign(func(d *shuffle.Dependency[string, string]) { d.Combine = concat }),
	} {
		got, err := tryRead(t.Context(), h, statuses, 0, 2)
		assert.ErrorContains(t, err, want)
		assert.Empty(t, got)
		assert.ErrorContains(t, h.ReadGroups(t.Context(), statuses, 0, 2, func(string, shuffle.Group[string, string]) error { return nil }), want)
		_, err = h.Plan(statuses, 1)
		assert.ErrorContains(t, err, want)
	}
}

func TestAMergedStatusStandsForTheMapsThatSharedItsWriter(t *testing.T) {
	d := pairs(1)
	d.Maps = 5
	h, records := register(t, newManager(t, shuffle.Config{}), d), numbered("v", 10, 10)
	read := func(firstMerged, lastMerged int, part shuffle.Part) (got []pair, _ error) {
		first, last := writeMap(t, h, 0, records[:6]), writeMap(t, h, 3, records[6:])
		first.Merged, last.Merged, part.To = firstMerged, lastMerged, 1
		err := h.ReadPart(t.Context(), []shuffle.MapStatus{last, first}, part, func(key, value string) error {
			got = append(got, pair{Key: key, Value: value})
			return nil
		})
		return got, err
	}
	got, err := read(2, 1, shuffle.Part{})
	require.NoError(t, err)
	assert.Equal(t, records, got)
	got, err = read(2, 1, shuffle.Part{FromMap: 3})
	require.NoError(t, err)
	assert.Equal(t, records[6:], got)

	for text, merged := range map[string][2]int{
		"map 2 is lacking": {1, 1}, "map 4 is lacking": {2, 0}, "map 3 is repeated": {3, 1}, "5 is not below": {2, 2}, "negative": {-1, 1},
	} {
		_, err = read(merged[0], merged[1], shuffle.Part{})
		assert.ErrorContains(t, err, text)
	}
	for _, part := range []shuffle.Part{{FromMap: 2}, {ToMap: 1}} {
		_, err = read(2, 1, part)
		assert.ErrorContains(t, err, "maps 0 to 2 share one output")
	}
}

func TestAPlanCanGoByRawSizesAlone(t *testing.T) {
	h := register(t, newManager(t, shuffle.Config{}), pairs(4))
	status := writeMap(t, h, 0, numbered("v", 10, 10))
	status.Sizes, status.RawSizes = nil, shuffle.NewSizes([]int64{400, 0, 400, 900})
	parts, err := h.Plan([]shuffle.MapStatus{status}, 1000)
	require.NoError(t, err)
	require.Len(t, parts, 2)
	assert.Equal(t, 3, parts[1].From)
}
