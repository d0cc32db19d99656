package shuffle_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/shuffle"
)

func temporary() stringDependency {
	d := pairs(4)
	d.Temporary = true
	return d
}

func TestTemporaryOutputsStayInMemoryWhileTheyFit(t *testing.T) {
	const limit = 16 << 20
	r := newRig(t, shuffle.Config{MemoryLimit: limit}, temporary())
	for range 2 { // the second time, in the memory that Discard has freed
		var statuses []shuffle.MapStatus
		var inputs [][]pair
		for id := 0; id < 20 && r.manager.Stats().DiskBytes == 0; id++ {
			require.Empty(t, r.filesNamed("shuffle_"))
			inputs = append(inputs, noise(id, 500, 500, 1000))
			statuses = append(statuses, writeMap(t, r, id, inputs[id]))
		}
		assert.InDelta(t, 7, len(statuses), 4, "outputs of 0.5 MB, in a third of the budget")
		r.requireAnswer(statuses, inputs...)
		assert.Equal(t, statuses[0], writeMap(t, r, 0, inputs[0]), "a retry")

		for _, status := range statuses {
			require.NoError(t, r.Discard(status))
		}
		_, err := tryRead(t.Context(), r, statuses[:1], 0, 4)
		assert.ErrorIs(t, err, shuffle.ErrMissing)
	}
	require.NoError(t, r.Remove())
	assert.LessOrEqual(t, r.manager.Stats().MemoryPooled, int64(limit))
	r.close()
}

func TestTemporaryOutputIsCompressedOnlyWhereThatPays(t *testing.T) {
	records := numbered(strings.Repeat("v", 1000), 1000, 1000)
	compressed := func(status shuffle.MapStatus) bool { return status.Bytes < status.RawBytes/2 }
	for _, c := range []shuffle.Config{{DiskQuota: 1 << 30}, {Job: "job"}} {
		assert.True(t, compressed(writeMap(t, newRig(t, c, temporary()), 0, records)))
	}

	r := newRig(t, shuffle.Config{MemoryLimit: 1 << 20}, temporary())
	statuses := writeMaps(t, r, slices.Repeat([][]pair{records}, 12)...)
	assert.False(t, compressed(statuses[0]))
	assert.True(t, compressed(statuses[11]), "past eight times the budget")
	r.requireAnswer(statuses, slices.Repeat([][]pair{records}, 12)...)
}

func TestJobsTemporaryOutputHasItsFiles(t *testing.T) {
	r := newRig(t, shuffle.Config{Job: "job"}, temporary())
	writeMap(t, r, 0, numbered("v", 10, 10))
	assert.Len(t, r.filesNamed("shuffle_0_0_0.data"), 1)
}
