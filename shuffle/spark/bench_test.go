package spark_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/spark"
)

// BenchmarkRows builds, writes and reads 500,000 rows of 40 bytes in 200 partitions.
func BenchmarkRows(b *testing.B) {
	random, words := rand.New(rand.NewPCG(1, 1)), make([]string, 500_000)
	for i := range words {
		words[i] = fmt.Sprintf("word %07d", random.IntN(1e6))
	}
	rows := func(yield func(spark.Row) bool) {
		var row spark.Row
		for i, word := range words {
			if row = must(pairs.RowIn(row.Bytes(), word, i)); !yield(row) {
				return
			}
		}
	}
	timed := func(name string, f func()) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				f()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(words)), "ns/row")
		})
	}
	for _, codec := range codecs {
		h := must(shuffle.Register(newManager(b, shuffle.Config{}), pairDependency(spark.Settings{Codec: codec}, 200)))
		status, _ := write(b, h, 0, rows)
		timed(string(codec)+"/write", func() {
			status, _ := write(b, h, 1, rows)
			require.NoError(b, h.Discard(status))
		})
		timed(string(codec)+"/read", func() {
			require.NoError(b, h.Read(b.Context(), []shuffle.MapStatus{status}, 0, 200, func(row spark.Row, _ struct{}) error {
				_, err := spark.Get[int64](row, 1)
				return err
			}))
		})
	}
}
