package main

import (
	"context"
	"log"
	"net"
	"net/http"
	"os"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"gocloud.dev/blob"
	_ "gocloud.dev/blob/s3blob"

	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/objectstore"
	"github.com/sortshuffle/sortshuffle/shuffle/remote"
	"github.com/sortshuffle/sortshuffle/shuffle/temporal"
)

// work is a worker, until it is interrupted.
func work(ctx context.Context, o options) error {
	if o.bucket != "" {
		return workWithBucket(ctx, o)
	}
	return workWithPeers(ctx, o)
}

// workWithPeers keeps outputs on this worker's disk, and serves them to the others.
func workWithPeers(ctx context.Context, o options) error {
	token := os.Getenv("SHUFFLE_TOKEN")
	peers, err := remote.NewClient(remote.ClientConfig{Token: token, Peers: []string{"127.0.0.1/32"}})
	if err != nil {
		return err
	}
	defer peers.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	manager, err := shuffle.NewManager(shuffle.Config{
		Dirs: []string{o.dir}, Location: "http://" + listener.Addr().String(), Source: peers, OnEvent: logCommit,
	})
	if err != nil {
		return err
	}
	defer manager.Close()
	handler, err := remote.NewHandler(manager.Store(), remote.HandlerConfig{Token: token})
	if err != nil {
		return err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	defer server.Close()
	go func() { log.Print(server.Serve(listener)) }()
	return takeTasks(ctx, o, temporal.Config{Manager: manager, Source: peers})
}

// workWithBucket moves outputs to a bucket, and serves nothing.
func workWithBucket(ctx context.Context, o options) error {
	bucket, err := blob.OpenBucket(ctx, o.bucket)
	if err != nil {
		return err
	}
	defer bucket.Close()
	store, err := objectstore.New(bucket, objectstore.Config{Prefix: o.job})
	if err != nil {
		return err
	}
	manager, err := shuffle.NewManager(shuffle.Config{Dirs: []string{o.dir}, Source: store, OnEvent: logCommit})
	if err != nil {
		return err
	}
	defer manager.Close()
	return takeTasks(ctx, o, temporal.Config{Manager: manager, Source: store, Store: store})
}

func takeTasks(ctx context.Context, o options, config temporal.Config) error {
	c, err := dial(ctx, o.temporal)
	if err != nil {
		return err
	}
	defer c.Close()
	config.Queue = o.job
	w, err := newWorker(c, o, config)
	if err != nil {
		return err
	}
	if err := w.Start(); err != nil {
		return err
	}
	defer w.Stop()
	log.Print("ready")
	<-ctx.Done()
	return nil
}

func newWorker(c client.Client, o options, config temporal.Config) (worker.Worker, error) {
	if o.job == "pipeline" {
		return temporal.NewPool(c, config, ranking)
	}
	count, err := newWordCount(config.Manager, o)
	if err != nil {
		return nil, err
	}
	return temporal.NewWorker(c, count.handle, count.tasks(), config)
}

func logCommit(e shuffle.Event) {
	if e.Kind == shuffle.EventCommit {
		log.Print("committed ", e.Shuffle, "/", e.Map)
	}
}

// hold waits while a file exists, so that the script can harm a worker at a known point of the job.
func hold(ctx context.Context, file string) {
	for _, err := os.Stat(file); err == nil && ctx.Err() == nil; _, err = os.Stat(file) {
		log.Print("holding")
		time.Sleep(100 * time.Millisecond)
	}
}
