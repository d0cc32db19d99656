package spark_test

import (
	"io"
	"iter"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/spark"
)

// rowsOf yields rows of one size, so that any two outputs of as many have the same offsets.
func rowsOf(text string, n int) iter.Seq[spark.Row] {
	return slices.Values(slices.Repeat([]spark.Row{must(pairs.Row(text, 0))}, n))
}

func TestOutputThatIsReplacedDuringAReadGivesItsOldRowsOrAnError(t *testing.T) {
	const rows = 20_000
	for _, c := range []spark.Codec{spark.None, spark.LZF} {
		m := newManager(t, shuffle.Config{MemoryLimit: shuffle.MinMemoryLimit})
		h := must(shuffle.Register(m, pairDependency(spark.Settings{Codec: c}, 1)))
		old, _ := write(t, h, 0, rowsOf("old", rows))
		segment := must(spark.OpenSegment(t.Context(), must(m.Store().Stat(old.Ref().ID, true)), 0, c, nil))
		seen := map[string]int{}
		err := h.Read(t.Context(), []shuffle.MapStatus{old}, 0, 1, func(row spark.Row, _ struct{}) error {
			if len(seen) == 0 {
				require.NoError(t, h.Discard(old))
				write(t, h, 0, rowsOf("new", rows))
			}
			seen[must(spark.Get[string](row, 0))]++
			return nil
		})
		assert.ErrorIs(t, err, shuffle.ErrMissing)
		assert.NotContains(t, seen, "new")
		_, err = io.ReadAll(segment)
		assert.ErrorContains(t, err, "replaced")
	}
}

func TestSecondWriterWithOtherRowsHearsOfIt(t *testing.T) {
	for _, key := range [][]byte{nil, testKey} {
		h := must(shuffle.Register(newManager(t, shuffle.Config{EncryptionKey: key}), pairDependency(spark.Settings{}, 3)))
		first, _ := write(t, h, 0, rowsOf("old", 10))
		retry, _ := write(t, h, 0, rowsOf("old", 10))
		assert.Equal(t, first, retry)

		w := must(h.NewWriter(t.Context(), 0))
		for row := range rowsOf("new", 10) {
			require.NoError(t, w.Write(row, struct{}{}))
		}
		standing, err := w.Commit()
		assert.ErrorIs(t, err, shuffle.ErrChanged)
		assert.Equal(t, first, standing)
	}
}

func TestRestartedJobFindsOnlyTheSameUseOfAnID(t *testing.T) {
	config, d := shuffle.Config{Dirs: []string{t.TempDir()}, Job: job}, pairDependency(spark.Settings{}, 1)
	m := newManager(t, config)
	require.NoError(t, must(shuffle.Register(m, d)).Remove())
	h := must(shuffle.Register(m, d))
	write(t, h, 0, rowsOf("second use", 1))
	must(h.Find(0))
	require.NoError(t, m.Close())

	h = must(shuffle.Register(newManager(t, config), d))
	_, err := h.Find(0)
	assert.ErrorIs(t, err, shuffle.ErrMissing)
	write(t, h, 0, rowsOf("first use", 1))
	rows := must(read(t, h, []shuffle.MapStatus{must(h.Find(0))}, 0, 1))
	assert.Equal(t, slices.Collect(rowsOf("first use", 1)), rows)
}
