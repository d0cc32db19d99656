package shuffle_test

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/shuffle"
)

func keyed(n int, key func(i int) int) []pair {
	records := make([]pair, n)
	for i := range records {
		records[i] = pair{Key: "key " + strconv.Itoa(key(i)), Value: strconv.Itoa(i%10) + ";"}
	}
	return records
}

func TestTaskStopsCombiningOnlyWhileKeysRarelyRepeatAndGivesTheSameAnswer(t *testing.T) {
	needsManyRecords(t)
	rng := rand.New(rand.NewPCG(1, 2))
	for name, c := range map[string]struct {
		records []pair
		partly  bool
		most    int64 // records stored
	}{
		"rare repeats":       {keyed(120_000, func(int) int { return rng.IntN(30_000_000) }), true, 120_000},
		"many keys that fit": {keyed(150_000, func(int) int { return rng.IntN(60_000) }), false, 60_000},
		"keys that go round": {keyed(400_000, func(i int) int { return i % 40_000 }), true, 160_000},
	} {
		d := pairs(3)
		d.Combine = concat
		r := newRig(t, shuffle.Config{MemoryLimit: 64 << 20}, d)
		status := writeMap(t, r, 0, c.records)
		assert.Equal(t, c.partly, status.PartlyCombined, name)
		assert.LessOrEqual(t, status.Records, c.most, name)
		r.requireAnswer([]shuffle.MapStatus{status}, c.records)
		r.close()
	}
}

func TestAttemptsThatCombinedDifferentlyDoNotDiffer(t *testing.T) {
	needsManyRecords(t)
	d, records := pairs(3), keyed(110_000, func(i int) int { return i * i % 99_991 })
	d.Combine = concat
	var statuses []shuffle.MapStatus
	for _, c := range []shuffle.Config{{SpillRecords: 20_000}, {SpillRecords: 50_000}, {SpillRecords: 50_000, NoFastMerge: true}, {}} {
		c.MemoryLimit = 64 << 20
		r := newRig(t, c, d)
		status := writeMap(t, r, 0, records)
		r.requireAnswer([]shuffle.MapStatus{status}, records)
		found, err := r.Find(0)
		require.NoError(t, err)
		assert.Equal(t, status, found)
		statuses = append(statuses, status)
		assert.False(t, status.Differs(statuses[0]))
		r.close()
	}
	assert.False(t, statuses[0].PartlyCombined)
	assert.True(t, statuses[1].PartlyCombined)
	assert.Equal(t, statuses[2].Records, statuses[1].Records, "as counted in copying, and in decoding")
	assert.Equal(t, statuses[2].RawBytes, statuses[1].RawBytes)
}
