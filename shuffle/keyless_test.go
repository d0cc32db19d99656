package shuffle_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

func partitionedBy(p partitioner.Partitioner[string]) stringDependency {
	d := pairs(1)
	d.Partitioner = p
	return d
}

func readPartition(t *testing.T, h *shuffle.Handle[string, string], statuses []shuffle.MapStatus, partition int) []pair {
	t.Helper()
	records, err := tryRead(t.Context(), h, statuses, partition, partition+1)
	require.NoError(t, err)
	return records
}

func TestRoundRobinIsEvenOverSmallMapsAndTheSameOnARetry(t *testing.T) {
	d, input := partitionedBy(partitioner.RoundRobin[string](20)), numbered("v", 3, 1)
	h := register(t, newManager(t, shuffle.Config{}), d)
	statuses := writeMaps(t, h, slices.Repeat([][]pair{input}, 40)...)
	for partition := range 20 {
		assert.Len(t, readPartition(t, h, statuses, partition), 6)
	}
	elsewhere := register(t, newManager(t, shuffle.Config{SpillRecords: 2, BypassThreshold: -1}), d)
	assert.False(t, statuses[7].Differs(writeMap(t, elsewhere, 7, input)))
	slices.Reverse(input)
	_, err := openWriter(t, h, 7, input).Commit()
	assert.ErrorIs(t, err, shuffle.ErrChanged, "the same records in another order go to other partitions")
}

func TestManualTakesEachRecordsPartitionFromTheCaller(t *testing.T) {
	d := partitionedBy(partitioner.Manual[string](3))
	d.Combine = concat
	h := register(t, newManager(t, shuffle.Config{}), d)
	w := openWriter(t, h, 0, nil)
	for i, partition := range []int{2, 0, 2} {
		require.NoError(t, w.WritePartition(partition, "k", strconv.Itoa(i)))
	}
	status, err := w.Commit()
	require.NoError(t, err)
	for partition, want := range [][]pair{spelled("k1"), nil, spelled("k02")} {
		assert.Equal(t, want, readPartition(t, h, []shuffle.MapStatus{status}, partition))
	}

	w = openWriter(t, h, 1, nil)
	require.NoError(t, w.WritePartition(1, "k", "v"))
	assert.ErrorContains(t, w.Write("k", "v"), "call WritePartition")
	assert.ErrorContains(t, openWriter(t, h, 1, nil).WritePartition(-1, "k", "v"), "partition -1 is out of range")
	hashed := register(t, newManager(t, shuffle.Config{}), pairs(3))
	assert.ErrorContains(t, openWriter(t, hashed, 0, nil).WritePartition(1, "k", "v"), "only partitioner.Manual")
}

func TestWhatNeedsEqualKeysTogetherRefusesAPartitionerThatPartsThem(t *testing.T) {
	m, dealt := newManager(t, shuffle.Config{}), partitionedBy(partitioner.RoundRobin[string](2))
	for _, d := range []stringDependency{dealt, partitionedBy(partitioner.Manual[string](2))} {
		left, right := sideOf(t, m, d), sideOf(t, m, d)
		_, err := coGrouped(t, left, right, 2, 0)
		assert.ErrorContains(t, err, "must go by keys")
		assert.ErrorContains(t, shuffle.Join(t.Context(), left, right, 0, 2, func(_, _, _ string) error { return nil }), "must go by keys")
		_, err = shuffle.PlanJoin(t.Context(), left, right, shuffle.Inner, 1)
		assert.ErrorContains(t, err, "must go by keys")
	}
	dealt.ID = 9
	err := register(t, m, dealt).ReadGroups(t.Context(), nil, 0, 1, func(string, shuffle.Group[string, string]) error { return nil })
	assert.ErrorContains(t, err, "cannot be combined or grouped")
	dealt.ID, dealt.Combine = 10, concat
	_, err = shuffle.Register(m, dealt)
	assert.ErrorContains(t, err, "cannot be combined or grouped")
}

func TestJoinFailsOnKeysThatWriteRawHasPutInOtherPartitionsThanTheirHashes(t *testing.T) {
	m, input := newManager(t, shuffle.Config{}), numbered("v", 1000, 1000)
	dealtRaw := func() shuffle.Side[string, string] {
		d := pairs(4)
		d.ID = m.Stats().Shuffles
		h := register(t, m, d)
		w := openWriter(t, h, 0, nil)
		for i, r := range input {
			require.NoError(t, w.WriteRaw(i%4, []byte(r.Key), []byte(r.Value)))
		}
		status, err := w.Commit()
		require.NoError(t, err)
		return h.Side([]shuffle.MapStatus{status})
	}
	for _, sides := range [][2]shuffle.Side[string, string]{{dealtRaw(), sideOf(t, m, pairs(4), input)}, {dealtRaw(), dealtRaw()}} {
		for partition := range 4 {
			err := shuffle.Join(t.Context(), sides[0], sides[1], partition, partition+1, func(_, _, _ string) error { return nil })
			assert.ErrorContains(t, err, "as WriteRaw")
		}
	}
}
