package arrow_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/sortshuffle/sortshuffle/shuffle"
	arrowshuffle "github.com/sortshuffle/sortshuffle/shuffle/arrow"
)

// This repartitions a Parquet file of any size by one of its columns, into a file for each partition.
func Example() {
	check := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	ctx := context.Background()
	input, err := file.OpenParquetFile("testdata/trips.parquet", false)
	check(err)
	defer input.Close()
	columns, err := pqarrow.NewFileReader(input, pqarrow.ArrowReadProperties{BatchSize: 8192}, memory.DefaultAllocator)
	check(err)
	batches, err := columns.GetRecordReader(ctx, nil, nil)
	check(err)
	defer batches.Release()

	m, err := shuffle.NewManager(shuffle.Config{MemoryLimit: 64 << 20})
	check(err)
	defer m.Close()
	h, err := arrowshuffle.Register(m, arrowshuffle.Dependency{Schema: batches.Schema(), Keys: []string{"city"}, Partitions: 3})
	check(err)

	w, err := h.NewWriter(ctx, 0)
	check(err)
	defer w.Abort()
	for batches.Next() {
		check(w.Write(batches.RecordBatch()))
	}
	check(batches.Err())
	status, err := w.Commit()
	check(err)

	dir, err := os.MkdirTemp("", "trips")
	check(err)
	defer os.RemoveAll(dir)
	for p := range h.Partitions() {
		name := fmt.Sprintf("part-%d.parquet", p)
		created, err := os.Create(filepath.Join(dir, name))
		check(err)
		output, err := pqarrow.NewFileWriter(h.Schema(), created, nil, pqarrow.DefaultWriterProps())
		check(err)
		check(h.Read(ctx, []shuffle.MapStatus{status}, p, p+1, output.Write))
		check(output.Close())
		fmt.Println(name, "has", output.NumRows(), "rows")
	}
	// Output:
	// part-0.parquet has 430 rows
	// part-1.parquet has 260 rows
	// part-2.parquet has 310 rows
}
