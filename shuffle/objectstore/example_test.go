package objectstore_test

import (
	"context"
	"fmt"
	"log"

	"gocloud.dev/blob/memblob"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/objectstore"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func Example() {
	ctx := context.Background()
	words := shuffle.Dependency[string, int64]{Key: codec.String, Value: codec.Int64, Partitioner: partitioner.Hash[string](1)}
	bucket := memblob.OpenBucket(nil) // or blob.OpenBucket(ctx, "s3://name?response_checksum_validation=when_required"), with s3blob imported
	defer bucket.Close()
	store := must(objectstore.New(bucket, objectstore.Config{Prefix: "jobs/17"}))

	// One machine writes, publishes, and goes away.
	mapper := must(shuffle.NewManager(shuffle.Config{}))
	w := must(must(shuffle.Register(mapper, words)).NewWriter(ctx, 0))
	check(w.Write("pear", 3))
	status := must(store.Publish(ctx, mapper.Store(), must(w.Commit())))
	check(mapper.Close())

	// Another reads.
	reducer := must(shuffle.NewManager(shuffle.Config{Source: store}))
	defer reducer.Close()
	check(must(shuffle.Register(reducer, words)).Read(ctx, []shuffle.MapStatus{status}, 0, 1, func(word string, n int64) error {
		fmt.Println(word, n, "from", status.Location)
		return nil
	}))
	check(store.Remove(ctx, words.ID))
	// Output: pear 3 from objectstore:jobs/17
}
