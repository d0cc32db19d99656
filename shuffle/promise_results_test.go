package shuffle_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

func rigFor(t *testing.T, w writerRecipe, c shuffle.Config, partitions int) *rig {
	c, d := w.apply(c, partitions)
	return newRig(t, c, d)
}

func TestTenRecordsIn2001PartitionsAllArriveWhateverTheSizesSay(t *testing.T) {
	forEachWriterRecipe(t, func(t *testing.T, w writerRecipe) {
		r, records := rigFor(t, w, shuffle.Config{}, 2001), numbered("", 10, 10)
		status := writeMap(t, r, 0, records)
		for _, record := range records {
			assert.Positive(t, status.Sizes.Of(partitionOfRecord(r.dependency, record)))
		}
		status.Sizes = nil
		var got []pair
		for partition := range 2001 {
			some, err := tryRead(t.Context(), r, []shuffle.MapStatus{status}, partition, partition+1)
			require.NoError(t, err)
			got = append(got, some...)
		}
		assert.ElementsMatch(t, records, got)
		r.close()
	})
}

// The keys also share a long prefix, or differ only in trailing zeros, which padded prefixes hide.
func TestKeysWithOneHashStayApartAcrossSpills(t *testing.T) {
	var records []pair
	for i := range 3000 {
		key := strings.Repeat("\x00", i%40)
		if i%3 > 0 {
			key = fmt.Sprint(strings.Repeat("k", 40), i%500)
		}
		records = append(records, pair{Key: key, Value: fmt.Sprint(i, ";")})
	}
	d := pairs(4)
	d.Partitioner, d.Combine = partitioner.Func("constant", 4, func(string) int { return 2 }), concat
	r := newRig(t, shuffle.Config{SpillRecords: 170}, d)
	r.requireAnswer(writeMaps(t, r, records, records), records, records)
	r.close()
}

func TestEmptyKeysAndValuesPassThroughSpills(t *testing.T) {
	records := slices.Repeat([]pair{{}, {Key: "k"}, {Value: "v"}, {}, {}}, 7)
	forEachWriterRecipe(t, func(t *testing.T, w writerRecipe) {
		for _, sorted := range []bool{false, true} {
			c, d := w.apply(shuffle.Config{SpillRecords: 2}, 3)
			d.Sorted = sorted
			r := newRig(t, c, d)
			r.requireAnswer(writeMaps(t, r, records, []pair{{}}), records, []pair{{}})
			r.close()
		}
	})
}

func TestRecordsStillInMemoryFollowEarlierSpills(t *testing.T) {
	records := numbered("v", 1050, 7)
	forEachWriterRecipe(t, func(t *testing.T, w writerRecipe) {
		r := rigFor(t, w, shuffle.Config{SpillRecords: 100}, 3)
		r.requireAnswer(writeMaps(t, r, records), records)
		r.close()
	})
}

func TestRetriedReadHasTheSameOrderWhateverTheOrderOfStatuses(t *testing.T) {
	inputs := make([][]pair, 9)
	for id := range inputs {
		inputs[id] = noise(id, 20, 6, 4)
	}
	for _, s := range reduceScenarios() {
		d := pairs(3)
		s.adjust(&d)
		r := newRig(t, s.config, d)
		statuses, random := writeMaps(t, r, inputs...), rand.New(rand.NewPCG(1, 2))
		for range 3 {
			random.Shuffle(len(statuses), func(i, j int) { statuses[i], statuses[j] = statuses[j], statuses[i] })
			r.requireAnswer(statuses, inputs...)
		}
		r.close()
	}
}

func TestPartitionOutOfRangeFailsTheWriteWithTheValueAndTheRange(t *testing.T) {
	forEachWriterRecipe(t, func(t *testing.T, w writerRecipe) {
		for _, partition := range []int{7, -1} {
			c, d := w.apply(shuffle.Config{}, 7)
			d.Partitioner = partitioner.Func("wrong", 7, func(string) int { return partition })
			r := newRig(t, c, d)
			err := openWriter(t, r, 0, nil).Write("k", "v")
			assert.ErrorContains(t, err, fmt.Sprint("partition ", partition))
			assert.ErrorContains(t, err, "0 to 6")
			r.close()
		}
	})
}

func TestAllWritersReportTheSameExactCounts(t *testing.T) {
	records := numbered("v", 1000, 1000)
	forEachWriterRecipe(t, func(t *testing.T, recipe writerRecipe) {
		for _, spillRecords := range []int64{0, 300, 1000} {
			r := rigFor(t, recipe, shuffle.Config{SpillRecords: spillRecords}, 5)
			w := openWriter(t, r, 0, records)
			status, err := w.Commit()
			require.NoError(t, err)
			size := int64(len(r.disk.Content(r.path(0, "data"))))
			assert.Equal(t, []int64{1000, 1000, 1000}, []int64{status.Records, w.Metrics().Records, r.manager.Stats().RecordsWritten})
			assert.Equal(t, []int64{size, size, size}, []int64{status.Bytes, w.Metrics().BytesWritten, r.manager.Stats().BytesWritten})
			r.close()
		}
	})
}
