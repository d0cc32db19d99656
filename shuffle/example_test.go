package shuffle_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"log"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// Count words: a map task for each line, and a reduce task for each partition.
func Example() {
	lines := []string{"to be or not to be", "to do is to be"}
	m, err := shuffle.NewManager(shuffle.Config{MemoryLimit: 64 << 20})
	check(err)
	defer m.Close()

	h, err := shuffle.Register(m, shuffle.Dependency[string, int64]{
		Maps:        len(lines),
		Key:         codec.String,
		Value:       codec.Int64,
		Partitioner: partitioner.Hash[string](4),
		Combine:     func(a, b int64) int64 { return a + b },
	})
	check(err)

	check(h.Run(context.Background(), shuffle.Tasks[string, int64]{
		Map: func(_ context.Context, id int, w *shuffle.Writer[string, int64]) error {
			for word := range strings.FieldsSeq(lines[id]) {
				if err := w.Write(word, 1); err != nil {
					return err
				}
			}
			return nil
		},
		Reduce: func(ctx context.Context, outputs []shuffle.MapStatus, p int) error {
			return h.Read(ctx, outputs, p, p+1, func(word string, n int64) error {
				_, err := fmt.Println(word, n)
				return err
			})
		},
	}))
	// Unordered output:
	// to 4
	// be 3
	// or 1
	// not 1
	// do 1
	// is 1
}

// With a scheduler of your own, each map task commits a writer, and reduce tasks get all the statuses.
func ExampleHandle_NewWriter() {
	ctx := context.Background()
	m := must(shuffle.NewManager(shuffle.Config{}))
	defer m.Close()
	h := must(shuffle.Register(m, shuffle.Dependency[string, int]{
		Key: codec.String, Value: codec.Int, Partitioner: partitioner.Hash[string](8),
	}))
	fmt.Println(h.Kind(), "writer:", h.Reason())

	w := must(h.NewWriter(ctx, 0))
	defer w.Abort()
	check(w.Write("pears", 3))
	check(w.Write("apples", 5))
	status := must(w.Commit())

	check(h.Read(ctx, []shuffle.MapStatus{status}, 0, h.Partitions(), show))
	// Unordered output:
	// bypass writer: no map-side combine, and 8 partitions are at most 200
	// pears 3
	// apples 5
}

// Run starts the reduce tasks in order, so with one at a time their output is in order too.
func ExampleHandle_Run() {
	m := must(shuffle.NewManager(shuffle.Config{}))
	defer m.Close()
	h := must(shuffle.Register(m, shuffle.Dependency[int, string]{
		Maps: 4, Key: codec.Int, Value: codec.String,
		Partitioner: partitioner.Func("parity", 2, func(n int) int { return n % 2 }),
	}))

	check(h.Run(context.Background(), shuffle.Tasks[int, string]{
		Parallelism: 1,
		Map: func(_ context.Context, id int, w *shuffle.Writer[int, string]) error {
			return w.Write(id, strings.Repeat("*", id+1))
		},
		Reduce: func(ctx context.Context, outputs []shuffle.MapStatus, p int) error {
			return h.Read(ctx, outputs, p, p+1, show)
		},
	}))
	// Output:
	// 0 *
	// 2 ***
	// 1 **
	// 3 ****
}

// An engine that pulls its input opens a Reader.
func ExampleHandle_Open() {
	m := must(shuffle.NewManager(shuffle.Config{}))
	defer m.Close()
	h := must(shuffle.Register(m, shuffle.Dependency[int, string]{
		Key: codec.Int, Value: codec.String, Partitioner: partitioner.Hash[int](1),
	}))
	outputs := []shuffle.MapStatus{mapTask(h, 0, slices.All([]string{"zero", "one"}))}

	r := must(h.Open(context.Background(), outputs, 0, 1))
	defer r.Close()
	for {
		n, name, err := r.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		check(err)
		fmt.Println(n, name)
	}
	// Output:
	// 0 zero
	// 1 one
}

// A plan makes fewer reduce tasks, of about equal size, out of many small partitions.
func ExampleHandle_Plan() {
	m := must(shuffle.NewManager(shuffle.Config{}))
	defer m.Close()
	h := must(shuffle.Register(m, shuffle.Dependency[int, []byte]{
		Key: codec.Int, Value: codec.Bytes, Compression: codec.None,
		Partitioner: partitioner.Func("own", 100, func(n int) int { return n }),
	}))
	sizes := map[int][]byte{3: make([]byte, 300), 20: make([]byte, 300), 50: make([]byte, 5000), 80: make([]byte, 300)}
	outputs := []shuffle.MapStatus{mapTask(h, 0, maps.All(sizes))}

	for _, part := range must(h.Plan(outputs, 1000)) {
		fmt.Printf("partitions %d to %d:", part.From, part.To)
		check(h.ReadPart(context.Background(), outputs, part, func(n int, _ []byte) error {
			_, err := fmt.Print(" key ", n)
			return err
		}))
		fmt.Println()
	}
	// Output:
	// partitions 0 to 50: key 3 key 20
	// partitions 50 to 80: key 50
	// partitions 80 to 100: key 80
}

// A job's output outlives its manager, so a second run does only the map tasks that are left.
func ExampleConfig_job() {
	dir := must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(dir)

	run := func(failAt int) error {
		m := must(shuffle.NewManager(shuffle.Config{Dirs: []string{dir}, Job: "nightly"}))
		defer m.Close()
		h := must(shuffle.Register(m, shuffle.Dependency[string, int]{
			Maps: 3, Key: codec.String, Value: codec.Int, Partitioner: partitioner.Hash[string](1),
			Combine: func(a, b int) int { return a + b },
		}))
		return h.Run(context.Background(), shuffle.Tasks[string, int]{
			Parallelism: 1,
			Map: func(_ context.Context, id int, w *shuffle.Writer[string, int]) error {
				if id == failAt {
					return errors.New("the input is not ready")
				}
				fmt.Println("map", id)
				return w.Write("total", 10)
			},
			Reduce: func(ctx context.Context, outputs []shuffle.MapStatus, p int) error {
				return h.Read(ctx, outputs, p, p+1, show)
			},
		})
	}
	fmt.Println(run(2))
	check(run(-1))
	// Output:
	// map 0
	// map 1
	// the input is not ready
	// map 2
	// total 30
}

// A read that fails names the output to make again.
func ExampleFetchError() {
	m := must(shuffle.NewManager(shuffle.Config{}))
	defer m.Close()
	h := must(shuffle.Register(m, shuffle.Dependency[int, string]{
		Key: codec.Int, Value: codec.String, Partitioner: partitioner.Hash[int](1),
	}))
	input := slices.All([]string{"found again"})
	outputs := []shuffle.MapStatus{mapTask(h, 0, input)}
	check(h.Discard(outputs[0])) // as if its disk were lost

	err := h.Read(context.Background(), outputs, 0, 1, show)
	lost := errors.Is(err, shuffle.ErrMissing) || errors.Is(err, shuffle.ErrCorrupt)
	if failed, ok := errors.AsType[*shuffle.FetchError](err); ok && lost {
		check(h.Discard(failed.Status))
		outputs[failed.Status.Map] = mapTask(h, failed.Status.Map, input)
		err = h.Read(context.Background(), outputs, 0, 1, show)
	}
	check(err)
	// Output: 0 found again
}

// mapTask writes and commits one map output.
func mapTask[K, V any](h writable[K, V], id int, records iter.Seq2[K, V]) shuffle.MapStatus {
	w := must(h.NewWriter(context.Background(), id))
	defer w.Abort()
	check(w.WriteAll(records))
	return must(w.Commit())
}

func show[K, V any](key K, value V) error {
	_, err := fmt.Println(key, value)
	return err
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
