package shuffle_test

import (
	"expvar"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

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
