package temporal_test

import (
	"context"
	"fmt"
	"io"
	"iter"
	"log"
	"os"
	"path/filepath"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/dag"
	"github.com/sortshuffle/sortshuffle/shuffle/pipeline"
	"github.com/sortshuffle/sortshuffle/shuffle/remote"
	"github.com/sortshuffle/sortshuffle/shuffle/temporal"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Every machine runs this. The folder examples/cluster has a whole program.
func ExampleNewWorker() {
	var (
		c       client.Client                  // from client.Dial
		peers   *remote.Client                 // the manager's Source
		manager *shuffle.Manager               // served by remote.NewHandler at its Location
		handle  *shuffle.Handle[string, int64] // from shuffle.Register
		tasks   shuffle.Tasks[string, int64]   // as for handle.Run
	)
	w, err := temporal.NewWorker(c, handle, tasks, temporal.Config{Queue: "words", Manager: manager, Source: peers})
	check(err)
	check(w.Run(worker.InterruptCh()))
}

type countParams struct{ In, Out string }

// Workers and whoever starts a job share this.
var countLines = temporal.NewPipeline("count", func(_ context.Context, p countParams) (dag.Builder, error) {
	counts := pipeline.ReduceBy(pipeline.Lines(p.In),
		func(line string) (string, int) { return line, 1 },
		func(a, b int) int { return a + b })
	return temporal.Files(counts, p.Out, func(w io.Writer, counts iter.Seq[pipeline.Pair[string, int]]) error {
		for count := range counts {
			if _, err := fmt.Fprintln(w, count.Value, count.Key); err != nil {
				return err
			}
		}
		return nil
	}), nil
})

func ExampleNewPool() {
	var (
		c       client.Client    // from client.Dial
		peers   *remote.Client   // the manager's Source
		manager *shuffle.Manager // served by remote.NewHandler at its Location
	)
	w, err := temporal.NewPool(c, temporal.Config{Queue: "pool", Manager: manager, Source: peers}, countLines)
	check(err)
	check(w.Run(worker.InterruptCh()))
}

func ExamplePipeline_Job() {
	c, err := client.Dial(client.Options{})
	check(err)
	defer c.Close()
	job, err := countLines.Job(countParams{In: "/shared/lines", Out: "/shared/counts"})
	check(err)
	run, err := temporal.Start(context.Background(), c, "pool", job)
	check(err)
	check(run.Get(context.Background(), nil))
}

func ExampleStart() {
	c, err := client.Dial(client.Options{})
	check(err)
	defer c.Close()
	run, err := temporal.Start(context.Background(), c, "words", temporal.Job{})
	check(err)
	var summary temporal.Summary
	check(run.Get(context.Background(), &summary))
	fmt.Println(summary.Records, "records")
}

func ExampleWriteOnce() {
	dir, err := os.MkdirTemp("", "results")
	check(err)
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "part-0")
	for attempt := 1; attempt <= 2; attempt++ {
		check(temporal.WriteOnce(path, func(w io.Writer) error {
			_, err := fmt.Fprintln(w, "from attempt", attempt)
			return err
		}))
	}
	text, err := os.ReadFile(path)
	check(err)
	fmt.Print(string(text))
	// Output: from attempt 1
}
