package shuffle_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/zeebo/xxh3"

	"github.com/sortshuffle/sortshuffle/shuffle"
)

func TestHashOrderIsTheSameForAnyPartitionsAndSpillsThoughKeysCollide(t *testing.T) {
	records := numbered("v", 3000, 700)
	for i := 0; i < len(records); i += 5 { // these first bytes make XXH3 blind to the next eight
		records[i].Key = fmt.Sprintf("\xb8\xfe\x6c\x39\x23\xa4\x4b\xbe%08d%16s", i*i%7, "")
	}
	require.Equal(t, xxh3.HashString(records[0].Key), xxh3.HashString(records[5].Key))
	folded := map[string]string{}
	for _, r := range slices.Concat(records, records) {
		folded[r.Key] += r.Value
	}
	var want []pair
	for _, key := range slices.SortedFunc(maps.Keys(folded), inHashOrder) {
		want = append(want, pair{Key: key, Value: folded[key]})
	}

	for partitions, spillRecords := range map[int]int64{1: 0, 2: 100, 7: 0, 300: 450} {
		d := pairs(partitions)
		d.HashOrder, d.Combine = true, concat
		h := register(t, newManager(t, shuffle.Config{SpillRecords: spillRecords}), d)
		statuses := writeMaps(t, h, records, records)
		var got []pair
		for p := range partitions {
			part, err := tryRead(t.Context(), h, statuses, p, p+1)
			require.NoError(t, err)
			got = append(got, part...)
		}
		requireSameRecords(t, want, got)
		requireSameRecords(t, want, readAll(t, h, statuses...))
	}
}

func TestHashOrderIsRefusedBesideAnotherOrder(t *testing.T) {
	d := pairs(1)
	d.HashOrder, d.Sorted = true, true
	_, err := shuffle.Register(newManager(t, shuffle.Config{}), d)
	assert.ErrorContains(t, err, "HashOrder")
}
