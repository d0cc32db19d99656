package spark_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/spark"
)

// This writes a shuffle as a Spark executor would, and then opens it as if one had.
// Here must and check stand for error handling.
func Example() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "spark"))
	defer os.RemoveAll(dir)
	schema := must(spark.ParseSchema("string,long"))
	byWord := must(schema.Partitioner(200, 0))
	dependency := must(spark.Dependency(schema, spark.Settings{Codec: spark.Zstd}, byWord))

	writing := must(shuffle.NewManager(shuffle.Config{Dirs: []string{dir}, Job: "blockmgr"}))
	defer writing.Close()
	w := must(must(shuffle.Register(writing, dependency)).NewWriter(ctx, 0))
	defer w.Abort()
	check(w.Write(must(schema.Row("ABC", 3)), struct{}{}))
	must(w.Commit())

	reading := must(shuffle.NewManager(shuffle.Config{}))
	defer reading.Close()
	h, statuses, err := spark.Open(reading, dependency, filepath.Join(dir, "blockmgr"))
	check(err)
	check(h.Read(ctx, statuses, 0, h.Partitions(), func(row spark.Row, _ struct{}) error {
		fmt.Println(row, "is in partition", byWord.Partition(row, nil))
		return nil
	}))

	store := must(index.Open(filepath.Join(dir, "blockmgr")))
	defer store.Close()
	fmt.Println(spark.Verify(ctx, store, index.ID{Shuffle: 0, Map: 0}))
	// Output:
	// [ABC 3] is in partition 168
	// ADLER32 <nil>
}

func ExampleGet() {
	schema := must(spark.ParseSchema("string,int"))
	row := must(schema.Row("pear", nil))
	fmt.Println(spark.Get[string](row, 0))
	fmt.Println(spark.Get[int32](row, 1))
	// Output:
	// pear <nil>
	// 0 spark: the field is null
}

func ExampleRDDPartitioner() {
	fmt.Println(spark.RDDPartitioner[string](10).Partition("hello", nil)) // whose hashCode is 99162322
	// Output: 2
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
