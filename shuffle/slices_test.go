package shuffle_test

import (
	"io"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

func TestSlicesGiveWhatCallsForOneRecordDo(t *testing.T) {
	records := numbered("v", 5000, 700)
	gob, sorted, combined := pairs(3), pairs(3), pairs(3)
	gob.Value, sorted.Sorted, combined.Combine = codec.Gob[string](), true, concat
	byDigit := partitionedBy(partitioner.Func("last digit", 3, func(key string) int { return int(key[len(key)-1]) % 3 }))
	for _, d := range []stringDependency{pairs(3), gob, sorted, combined, byDigit} {
		h := register(t, newManager(t, shuffle.Config{SpillRecords: 1234}), d)
		w := openWriter(t, h, 0, nil)
		for some := range slices.Chunk(records, 333) {
			var keys, values []string
			for _, r := range some[1:] {
				keys, values = append(keys, r.Key), append(values, r.Value)
			}
			require.NoError(t, writeRecords(w, some[:1]))
			require.NoError(t, w.WriteSlice(keys, values))
		}
		status, err := w.Commit()
		require.NoError(t, err)

		r, err := h.Open(t.Context(), []shuffle.MapStatus{status}, 0, 3)
		require.NoError(t, err)
		var got []pair
		keys, values, err := r.NextSlice()
		for ; err == nil; keys, values, err = r.NextSlice() {
			for i := range keys {
				got = append(got, pair{Key: keys[i], Value: values[i]})
			}
			if key, value, err := r.Next(); err == nil {
				got = append(got, pair{Key: key, Value: value})
			}
		}
		require.Equal(t, io.EOF, err)
		requireSameRecords(t, readAll(t, h, writeMap(t, h, 1, records)), got)
		assert.Equal(t, [2]int64{5000, int64(len(got))}, [2]int64{w.Metrics().Records, r.Metrics().Records})
	}
}

func TestWriteSliceRefusesSlicesOfTwoLengths(t *testing.T) {
	w := openWriter(t, register(t, newManager(t, shuffle.Config{}), pairs(1)), 0, nil)
	assert.ErrorContains(t, w.WriteSlice([]string{"a", "b"}, []string{"1"}), "2 keys and 1 values")
	_, err := w.Commit()
	assert.ErrorContains(t, err, "2 keys and 1 values")
}
