package shuffle_test

import (
	"context"
	"errors"
	"expvar"
	"fmt"
	"io"
	"iter"
	"log"
	"maps"
	"os"
	"regexp"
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

// A writable is a Handle or an AggregateHandle.
type writable[K, V any] interface {
	NewWriter(ctx context.Context, mapID int) (*shuffle.Writer[K, V], error)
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

// Combine meets a key's values in map ID order, so it need not commute.
func ExampleDependency_combine() {
	m := must(shuffle.NewManager(shuffle.Config{}))
	defer m.Close()
	h := must(shuffle.Register(m, shuffle.Dependency[string, string]{
		Key: codec.String, Value: codec.String, Partitioner: partitioner.Hash[string](4),
		Combine: func(a, b string) string { return a + " > " + b },
	}))
	outputs := []shuffle.MapStatus{
		mapTask(h, 0, maps.All(map[string]string{"ann": "home", "bo": "search"})),
		mapTask(h, 1, maps.All(map[string]string{"ann": "cart"})),
	}
	check(h.Read(context.Background(), outputs, 0, h.Partitions(), show))
	// Output:
	// ann home > cart
	// bo search
}

// A mean needs an accumulator of another type than its values.
func ExampleRegisterAggregate() {
	type mean struct{ Sum, Count float64 }
	m := must(shuffle.NewManager(shuffle.Config{}))
	defer m.Close()
	h := must(shuffle.RegisterAggregate(m,
		shuffle.Dependency[string, float64]{Key: codec.String, Value: codec.Float64, Partitioner: partitioner.Hash[string](4)},
		shuffle.Aggregator[float64, mean]{
			Serializer: codec.Struct[mean](),
			Create:     func(v float64) mean { return mean{v, 1} },
			Add:        func(a mean, v float64) mean { return mean{a.Sum + v, a.Count + 1} },
			Merge:      func(a, b mean) mean { return mean{a.Sum + b.Sum, a.Count + b.Count} },
			MapSide:    true,
		}))
	outputs := []shuffle.MapStatus{
		mapTask(h, 0, maps.All(map[string]float64{"Oslo": 3, "Lima": 21})),
		mapTask(h, 1, maps.All(map[string]float64{"Oslo": 8})),
	}
	check(h.Read(context.Background(), outputs, 0, h.Partitions(), func(city string, a mean) error {
		return show(city, a.Sum/a.Count)
	}))
	// Output:
	// Lima 21
	// Oslo 5.5
}

// Sorted gives keys in their natural order, and Compare in any other.
func ExampleDependency_sorted() {
	m := must(shuffle.NewManager(shuffle.Config{}))
	defer m.Close()
	h := must(shuffle.Register(m, shuffle.Dependency[float64, string]{
		Key: codec.Float64, Value: codec.String, Partitioner: partitioner.Hash[float64](4),
		Sorted: true,
	}))
	output := mapTask(h, 0, maps.All(map[float64]string{100: "water boils", -38.8: "mercury melts", 0: "ice melts"}))
	check(h.Read(context.Background(), []shuffle.MapStatus{output}, 0, h.Partitions(), show))
	// Output:
	// -38.8 mercury melts
	// 0 ice melts
	// 100 water boils
}

// With bounds from a sample, sorted partitions laid end to end are sorted as a whole.
func ExampleDependency_rangePartitioning() {
	prices := map[string]int{"fig": 4, "apple": 1, "plum": 2, "date": 6, "lime": 1, "cherry": 5}
	sampler := must(partitioner.NewSampler(codec.String, 200, 0))
	for fruit := range prices {
		check(sampler.Add(fruit))
	}
	bounds := must(partitioner.ChooseBounds(2, sampler.Sample()))

	m := must(shuffle.NewManager(shuffle.Config{}))
	defer m.Close()
	h := must(shuffle.Register(m, shuffle.Dependency[string, int]{
		Key: codec.String, Value: codec.Int, Partitioner: must(partitioner.Range(codec.String, bounds)),
		Sorted: true,
	}))
	outputs := []shuffle.MapStatus{mapTask(h, 0, maps.All(prices))}
	for p := range h.Partitions() {
		fmt.Println("partition", p)
		check(h.Read(context.Background(), outputs, p, p+1, show))
	}
	// Output:
	// partition 0
	// apple 1
	// cherry 5
	// date 6
	// partition 1
	// fig 4
	// lime 1
	// plum 2
}

// A group streams its values, so it may be larger than memory.
func ExampleHandle_ReadGroups() {
	m := must(shuffle.NewManager(shuffle.Config{}))
	defer m.Close()
	h := must(shuffle.Register(m, shuffle.Dependency[string, int]{
		Key: codec.String, Value: codec.Int, Partitioner: partitioner.Hash[string](4),
	}))
	outputs := []shuffle.MapStatus{
		mapTask(h, 0, maps.All(map[string]int{"spill": 12, "merge": 14})),
		mapTask(h, 1, maps.All(map[string]int{"spill": 31})),
	}
	check(h.ReadGroups(context.Background(), outputs, 0, h.Partitions(), func(term string, pages shuffle.Group[string, int]) error {
		fmt.Print(term)
		for page, err := range pages.Values() {
			if err != nil {
				return err
			}
			fmt.Print(" p.", page)
		}
		fmt.Println()
		return nil
	}))
	// Output:
	// merge p.14
	// spill p.12 p.31
}

// Group visits by user, with each user's latest first.
func ExampleDependency_secondarySort() {
	type visit struct {
		User string
		Hour int `shuffle:"desc"`
	}
	m := must(shuffle.NewManager(shuffle.Config{}))
	defer m.Close()
	h := must(shuffle.Register(m, shuffle.Dependency[visit, string]{
		Key: codec.Struct[visit](), Value: codec.String, Partitioner: partitioner.Hash[visit](4),
		GroupFields: 1,
	}))
	outputs := []shuffle.MapStatus{
		mapTask(h, 0, maps.All(map[visit]string{{"ann", 9}: "home", {"bo", 11}: "search", {"ann", 17}: "cart"})),
	}
	check(h.ReadGroups(context.Background(), outputs, 0, h.Partitions(), func(first visit, visits shuffle.Group[visit, string]) error {
		fmt.Println(first.User)
		for v, err := range visits.Records() {
			if err != nil {
				return err
			}
			fmt.Println(" ", v.Key.Hour, v.Value)
		}
		return nil
	}))
	// Output:
	// ann
	//   17 cart
	//   9 home
	// bo
	//   11 search
}

// An inner join keeps one side of each key in memory, and streams the other.
func ExampleJoin() {
	m := must(shuffle.NewManager(shuffle.Config{}))
	defer m.Close()
	byID := partitioner.Hash[int](4)
	products := must(shuffle.Register(m, shuffle.Dependency[int, string]{ID: 0, Key: codec.Int, Value: codec.String, Partitioner: byID}))
	sales := must(shuffle.Register(m, shuffle.Dependency[int, float64]{ID: 1, Key: codec.Int, Value: codec.Float64, Partitioner: byID}))
	left := products.Side([]shuffle.MapStatus{mapTask(products, 0, maps.All(map[int]string{1: "tea", 2: "rice", 3: "salt"}))})
	right := sales.Side([]shuffle.MapStatus{mapTask(sales, 0, maps.All(map[int]float64{1: 4.5, 3: 0.8, 9: 2}))})

	check(shuffle.Join(context.Background(), left, right, 0, byID.Partitions(), func(id int, name string, amount float64) error {
		_, err := fmt.Println(id, name, amount)
		return err
	}))
	// Output:
	// 1 tea 4.5
	// 3 salt 0.8
}

// An engine that has columns of its own writes and reads them as they are.
func ExampleRegisterColumns() {
	check := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	ctx := context.Background()
	m, err := shuffle.NewManager(shuffle.Config{})
	check(err)
	defer m.Close()
	h, err := shuffle.RegisterColumns(m, shuffle.ColumnDependency{
		Partitions: 2,
		Keys:       shuffle.ColumnTypes{Kinds: []shuffle.ColumnKind{shuffle.BytesColumn}, Name: "city"},
		Values:     shuffle.ColumnTypes{Kinds: []shuffle.ColumnKind{shuffle.NumberColumn}, Name: "cents"},
	})
	check(err)

	w, err := h.NewWriter(ctx, 0)
	check(err)
	defer w.Abort()
	check(w.Write([]shuffle.Column{
		{Offsets: []int32{0, 4, 8, 12}, Bytes: []byte("OsloLimaOslo")},
		{Numbers: []int64{250, 990, 0}, Nulls: []bool{false, false, true}},
	}))
	status, err := w.Commit()
	check(err)

	r, err := h.Open(ctx, []shuffle.MapStatus{status}, 0, 2)
	check(err)
	defer r.Close()
	columns := make([]shuffle.Column, 2)
	for {
		n, err := r.Read(columns, 1000)
		if errors.Is(err, io.EOF) {
			break
		}
		check(err)
		fmt.Println(n, string(columns[0].Bytes), columns[1].Numbers, columns[1].Nulls)
	}
	// Output: 3 OsloLimaOslo [250 990 0] [false false true]
}

// The host takes memory for an operator of its own, and a query's shuffle spills to make room.
func ExamplePool() {
	check := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	ctx := context.Background()
	pool, err := shuffle.NewPool(64 << 20)
	check(err)
	query, err := shuffle.NewManager(shuffle.Config{Pool: pool, MemoryLimit: 48 << 20})
	check(err)
	defer query.Close()
	h, err := shuffle.Register(query, shuffle.Dependency[int, []byte]{
		Key: codec.Int, Value: codec.Bytes, Partitioner: partitioner.RoundRobin[int](500),
	})
	check(err)
	w, err := h.NewWriter(ctx, 0)
	check(err)
	defer w.Abort()
	for i := range 20_000 {
		check(w.Write(i, make([]byte, 1000)))
	}

	fmt.Println("spills:", w.Metrics().Spills)
	check(pool.Reserve(ctx, 50<<20))
	defer pool.Release(50 << 20)
	fmt.Println("spills:", w.Metrics().Spills)
	fmt.Println("refused:", errors.Is(pool.Reserve(ctx, 50<<20), shuffle.ErrMemory))
	// Output:
	// spills: 0
	// spills: 1
	// refused: true
}

// One user has most of the orders, and the plan shares those among several tasks.
func ExamplePlanJoin() {
	check := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	ctx := context.Background()
	m, err := shuffle.NewManager(shuffle.Config{})
	check(err)
	defer m.Close()
	write := func(id, maps, records int, user func(i int) int) shuffle.Side[int, string] {
		h, err := shuffle.Register(m, shuffle.Dependency[int, string]{
			ID: id, Maps: maps, Key: codec.Int, Value: codec.String, Partitioner: partitioner.Hash[int](16),
		})
		check(err)
		statuses, err := h.RunMaps(ctx, shuffle.Tasks[int, string]{Map: func(_ context.Context, _ int, w *shuffle.Writer[int, string]) error {
			for i := range records {
				check(w.Write(user(i), "some columns"))
			}
			return nil
		}})
		check(err)
		return h.Side(statuses)
	}
	orders := write(0, 4, 1000, func(i int) int { return max(i-900, 0) })
	users := write(1, 1, 100, func(i int) int { return i })

	pairs, err := shuffle.PlanJoin(ctx, orders, users, shuffle.Inner, 20_000)
	check(err)
	var results []int
	for _, pair := range pairs {
		n := 0
		check(shuffle.JoinPart(ctx, orders, users, pair, func(int, string, string) error {
			n++
			return nil
		}))
		results = append(results, n)
	}
	fmt.Println(results)
	// Output: [160 0 901 901 901 901 28 208]
}

// Events tell of each task's steps as they happen.
func ExampleEvent() {
	m := must(shuffle.NewManager(shuffle.Config{
		SpillRecords: 2,
		OnEvent: func(e shuffle.Event) {
			fmt.Printf("map %d: %s (spills: %d)\n", e.Map, e.Kind, e.Spills)
		},
	}))
	defer m.Close()
	writeThreeRecords(m)
	// Output:
	// map 0: spill (spills: 1)
	// map 0: merge (spills: 1)
	// map 0: commit (spills: 1)
}

// Publish a manager's figures at /debug/vars.
func ExampleManager_Stats_expvar() {
	m := must(shuffle.NewManager(shuffle.Config{}))
	defer m.Close()
	stats := expvar.Func(func() any { return m.Stats() }) // for expvar.Publish("shuffle", stats)

	writeThreeRecords(m)
	fmt.Println(regexp.MustCompile(`"RecordsWritten":\d+`).FindString(stats.String()))
	// Output: "RecordsWritten":3
}

// Prometheus's text format needs no client library: call such a function from the handler of /metrics.
func ExampleManager_Stats_prometheus() {
	m := must(shuffle.NewManager(shuffle.Config{}))
	defer m.Close()
	writeMetrics := func(w io.Writer) {
		metric := func(name, kind string, value int64) {
			fmt.Fprintf(w, "# TYPE shuffle_%[1]s %[2]s\nshuffle_%[1]s %[3]d\n", name, kind, value)
		}
		s := m.Stats()
		metric("memory_reserved_bytes", "gauge", s.MemoryReserved)
		metric("records_written_total", "counter", s.RecordsWritten)
		metric("spills_total", "counter", s.Spills)
	}

	writeThreeRecords(m)
	writeMetrics(os.Stdout)
	// Output:
	// # TYPE shuffle_memory_reserved_bytes gauge
	// shuffle_memory_reserved_bytes 0
	// # TYPE shuffle_records_written_total counter
	// shuffle_records_written_total 3
	// # TYPE shuffle_spills_total counter
	// shuffle_spills_total 0
}

func writeThreeRecords(m *shuffle.Manager) {
	h := must(shuffle.Register(m, shuffle.Dependency[int, string]{Key: codec.Int, Value: codec.String, Partitioner: partitioner.Hash[int](2)}))
	mapTask(h, 0, slices.All([]string{"a", "b", "c"}))
}
