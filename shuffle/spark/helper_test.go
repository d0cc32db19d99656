package spark_test

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/spark"
)

var (
	codecs  = []spark.Codec{spark.LZ4, spark.Snappy, spark.Zstd, spark.LZF, spark.None}
	testKey = []byte("sixteen byte key")
	pairs   = must(spark.ParseSchema("string,long"))
)

type dependency = shuffle.Dependency[spark.Row, struct{}]

func newManager(t testing.TB, config shuffle.Config) *shuffle.Manager {
	t.Helper()
	if config.Dirs == nil {
		config.Dirs = []string{t.TempDir()}
	}
	m, err := shuffle.NewManager(config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, m.Close()) })
	return m
}

func openStore(t testing.TB, dirs ...string) *index.Store {
	t.Helper()
	store, err := index.Open(dirs...)
	require.NoError(t, err)
	t.Cleanup(func() { store.Close() })
	return store
}

// pairDependency partitions pairs by their string.
func pairDependency(settings spark.Settings, partitions int) dependency {
	return must(spark.Dependency(pairs, settings, must(pairs.Partitioner(partitions, 0))))
}

// randomPairs yields rows whose strings hardly compress, and whose numbers count up. Every thousandth is longer than a block.
func randomPairs(seed uint64, n int) iter.Seq[spark.Row] {
	return func(yield func(spark.Row) bool) {
		random := rand.New(rand.NewPCG(seed, 0))
		for i := range n {
			text := fmt.Sprintf("%c padding ", 'a'+random.IntN(26))
			for range random.IntN(24) {
				text += strconv.FormatUint(random.Uint64(), 36)
			}
			if i%1000 == 999 {
				text += strings.Repeat("long", 20_000)
			}
			if !yield(must(pairs.Row(text, i))) {
				return
			}
		}
	}
}

func write(t testing.TB, h *spark.Handle, mapID int, rows iter.Seq[spark.Row]) (shuffle.MapStatus, shuffle.Metrics) {
	t.Helper()
	w, err := h.NewWriter(t.Context(), mapID)
	require.NoError(t, err)
	defer w.Abort()
	for row := range rows {
		if err := w.Write(row, struct{}{}); err != nil {
			require.NoError(t, err)
		}
	}
	status, err := w.Commit()
	require.NoError(t, err)
	return status, w.Metrics()
}

func read(t testing.TB, h *spark.Handle, statuses []shuffle.MapStatus, from, to int) (rows []spark.Row, err error) {
	err = h.Read(t.Context(), statuses, from, to, func(row spark.Row, _ struct{}) error {
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

// requirePartitions reads each partition that should have rows, and then all at once to see that no other has any.
func requirePartitions(t *testing.T, h *spark.Handle, statuses []shuffle.MapStatus, want map[int][][]byte) {
	t.Helper()
	total := 0
	for partition, rows := range want {
		got, err := read(t, h, statuses, partition, partition+1)
		require.NoError(t, err)
		require.Equal(t, rows, bytesOf(got), "partition %d", partition)
		total += len(rows)
	}
	all, err := read(t, h, statuses, 0, h.Partitions())
	require.NoError(t, err)
	require.Len(t, all, total)
}

func bytesOf(rows []spark.Row) [][]byte {
	data := slices.Grow([][]byte(nil), len(rows))
	for _, row := range rows {
		data = append(data, row.Bytes())
	}
	return data
}
