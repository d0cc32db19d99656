package arrow_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/shuffle"
	arrowshuffle "github.com/sortshuffle/sortshuffle/shuffle/arrow"
)

// BenchmarkColumn deals one column's rows to 100 partitions within 32 MiB, from one task, and reads them back.
func BenchmarkColumn(b *testing.B) {
	const batchRows = 8192
	rng, text, number := rand.New(rand.NewPCG(1, 2)), arrow.BinaryTypes.String, arrow.PrimitiveTypes.Int64
	name := func() string { return fmt.Sprintf(`"customer %d"`, rng.IntN(1e6)) }
	category := func() string { return fmt.Sprintf(`"category %d"`, rng.IntN(50)) }
	integer := func() string { return fmt.Sprint(rng.IntN(1e6)) }
	for _, c := range []struct {
		name     string
		dataType arrow.DataType
		value    func() string
		rows     int
	}{
		{"int64", number, integer, 1 << 20},
		{"int64-small", number, integer, 1 << 13},
		{"nulls", number, func() string { return []string{"null", integer()}[rng.IntN(2)] }, 1 << 20},
		{"bool", arrow.FixedWidthTypes.Boolean, func() string { return fmt.Sprint(rng.IntN(2) == 0) }, 1 << 20},
		{"float64", arrow.PrimitiveTypes.Float64, func() string { return fmt.Sprint(rng.NormFloat64()) }, 1 << 20},
		{"decimal128", &arrow.Decimal128Type{Precision: 20, Scale: 2}, integer, 1 << 20},
		{"string", text, name, 1 << 20},
		{"view", arrow.BinaryTypes.StringView, name, 1 << 20},
		{"dictionary", dictionaryOf(arrow.PrimitiveTypes.Int32, text), category, 1 << 20},
		{"struct", arrow.StructOf(arrow.Field{Name: "n", Type: number}, arrow.Field{Name: "s", Type: text}),
			func() string { return fmt.Sprintf(`{"n": %s, "s": %s}`, integer(), category()) }, 1 << 20},
		{"list", arrow.ListOf(number), func() string { return "[" + integer() + "," + integer() + "," + integer() + "]" }, 1 << 20},
		{"vector", arrow.FixedSizeListOf(64, arrow.PrimitiveTypes.Float32),
			func() string { return "[" + strings.Repeat(fmt.Sprint(rng.Float32(), ","), 63) + "0]" }, 1 << 17},
	} {
		b.Run(c.name, func(b *testing.B) {
			values := make([]string, batchRows)
			for i := range values {
				values[i] = c.value()
			}
			timeShuffles(b, fromJSON(b, c.dataType, "["+strings.Join(values, ",")+"]"), c.rows/batchRows)
		})
	}
}

func timeShuffles(b *testing.B, batch arrow.RecordBatch, batches int) {
	m := newManager(b, shuffle.Config{MemoryLimit: 32 << 20})
	var writing, reading time.Duration
	for b.Loop() {
		h, err := arrowshuffle.Register(m, arrowshuffle.Dependency{Schema: batch.Schema(), Partitions: 100, RoundRobin: true})
		require.NoError(b, err)
		start := time.Now()
		statuses := []shuffle.MapStatus{writeMap(b, h, 0, slices.Repeat([]arrow.RecordBatch{batch}, batches)...)}
		written := time.Now()
		for p := range h.Partitions() {
			require.NoError(b, h.Read(b.Context(), statuses, p, p+1, func(arrow.RecordBatch) error { return nil }))
		}
		writing += written.Sub(start)
		reading += time.Since(written)
		require.NoError(b, h.Remove())
	}
	rows := float64(b.N*batches) * float64(batch.NumRows())
	b.ReportMetric(float64(writing)/rows, "write-ns/row")
	b.ReportMetric(float64(reading)/rows, "read-ns/row")
}
