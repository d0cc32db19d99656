package remote_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/remote"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func Example() {
	ctx, token := context.Background(), rand.Text()
	words := shuffle.Dependency[string, int64]{Key: codec.String, Value: codec.Int64, Partitioner: partitioner.Hash[string](1)}

	// One machine writes, and serves what it has committed.
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	mapper := must(shuffle.NewManager(shuffle.Config{Location: "http://" + listener.Addr().String()}))
	defer mapper.Close()
	handler := must(remote.NewHandler(mapper.Store(), remote.HandlerConfig{Token: token}))
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()

	w := must(must(shuffle.Register(mapper, words)).NewWriter(ctx, 0))
	defer w.Abort()
	if err := w.Write("pear", 3); err != nil {
		log.Fatal(err)
	}
	status := must(w.Commit())

	// Another gets the status from its scheduler, and reads.
	client := must(remote.NewClient(remote.ClientConfig{Token: token, Peers: []string{"127.0.0.0/8"}}))
	defer client.Close()
	reducer := must(shuffle.NewManager(shuffle.Config{Source: client}))
	defer reducer.Close()
	err := must(shuffle.Register(reducer, words)).Read(ctx, []shuffle.MapStatus{status}, 0, 1, func(word string, n int64) error {
		fmt.Println(word, n)
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: pear 3
}
