package shuffle_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/faultfs"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// manyMaps writes 450 small outputs of 20 partitions.
func manyMaps(t *testing.T) (r *rig, inputs [][]pair, statuses []shuffle.MapStatus) {
	r, inputs = newRig(t, shuffle.Config{MemoryLimit: 64 << 20}, pairs(20)), make([][]pair, 450)
	for id := range inputs {
		inputs[id] = numbered(fmt.Sprint(id, "-"), id%40, 1000)
	}
	return r, inputs, writeMaps(t, r, inputs...)
}

func countOperations(r *rig, kind faultfs.Kind) *atomic.Int64 {
	count := new(atomic.Int64)
	r.disk.Intercept(func(op faultfs.Op) error {
		if op.Kind == kind {
			count.Add(1)
		}
		return nil
	})
	return count
}

func TestReducersOfManySmallOutputsReadEachOnlyOnce(t *testing.T) {
	r, inputs, statuses := manyMaps(t)
	all, reads := rightAnswer(r.dependency, inputs...), countOperations(r, faultfs.Read)
	var reducers sync.WaitGroup
	for _, p := range rand.New(rand.NewPCG(1, 2)).Perm(r.Partitions()) {
		reducers.Go(func() {
			got, err := tryRead(t.Context(), r, statuses, p, p+1)
			assert.NoError(t, err)
			assertSameSequence(t, slices.DeleteFunc(slices.Clone(all), func(record pair) bool { return partitionOfRecord(r.dependency, record) != p }), got)
		})
	}
	reducers.Wait()
	assert.LessOrEqual(t, reads.Load(), int64(5*len(inputs)), "four reads of each index, and one of its data")
	r.close()
}

func TestOutputThatWasReadAheadIsForgottenWhenDiscardedOrDamaged(t *testing.T) {
	r, _, statuses := manyMaps(t)
	path := r.path(38, index.DataSuffix)
	sound := r.disk.Content(path)
	r.disk.Overwrite(path, append(slices.Clone(sound[:len(sound)-1]), ^sound[len(sound)-1]))
	_, err := tryRead(t.Context(), r, statuses, 0, 1)
	require.NoError(t, err, "the damage is in another partition")
	_, err = tryRead(t.Context(), r, statuses, 18, 20)
	require.ErrorIs(t, err, shuffle.ErrCorrupt)
	r.disk.Overwrite(path, sound)
	_, err = tryRead(t.Context(), r, statuses, 18, 20)
	require.NoError(t, err)

	require.NoError(t, r.Discard(statuses[39]))
	_, err = tryRead(t.Context(), r, statuses, 2, 6)
	require.ErrorIs(t, err, shuffle.ErrMissing)
	r.close()
}

func TestEmptySegmentCostsNoFileAccessUnlessTheSizesWereChanged(t *testing.T) {
	r, records := newRig(t, shuffle.Config{}, pairs(100)), numbered("v", 1, 1)
	statuses, filled := writeMaps(t, r, records, nil), partitionOfRecord(r.dependency, records[0])
	opens := countOperations(r, faultfs.Open)
	for _, bounds := range [][2]int{{0, filled}, {filled + 1, 100}} {
		got, err := tryRead(t.Context(), r, statuses, bounds[0], bounds[1])
		require.NoError(t, err)
		assert.Empty(t, got)
	}
	assert.Zero(t, opens.Load())
	for _, sizes := range []shuffle.Sizes{nil, {1, 0, 0}} {
		statuses[0].Sizes = sizes
		r.requireAnswer(statuses, records)
	}
	r.close()
}
