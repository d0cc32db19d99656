package pipeline_test

import (
	"cmp"
	"context"
	"encoding/gob"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/pipeline"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// show prints a dataset's items.
func show[T any](d pipeline.Dataset[T]) {
	m, err := shuffle.NewManager(shuffle.Config{})
	check(err)
	defer m.Close()
	items, err := pipeline.Collect(context.Background(), m, d)
	check(err)
	fmt.Println(items)
}

type Sale struct {
	Product string
	Cents   int64
}

var sales = pipeline.FromSlice([]Sale{{"tea", 450}, {"rice", 120}, {"tea", 300}, {"salt", 80}})

func Example() {
	m, err := shuffle.NewManager(shuffle.Config{MemoryLimit: 64 << 20})
	check(err)
	defer m.Close()

	sales := pipeline.FromSlice([]Sale{{"tea", 450}, {"rice", 120}, {"tea", 300}})
	totals := pipeline.ReduceBy(sales,
		func(s Sale) (string, int64) { return s.Product, s.Cents },
		func(a, b int64) int64 { return a + b })
	ranked := pipeline.SortBy(totals, func(p pipeline.Pair[string, int64]) int64 { return -p.Value })

	check(pipeline.Each(context.Background(), m, ranked, func(p pipeline.Pair[string, int64]) error {
		_, err := fmt.Println(p.Key, p.Value)
		return err
	}))
	// Output:
	// tea 750
	// rice 120
}

func ExampleTake() {
	show(pipeline.Take(pipeline.SortBy(sales, func(s Sale) int64 { return -s.Cents }), 2))
	// Output: [{tea 450} {tea 300}]
}

func ExampleSortFunc() {
	show(pipeline.SortFunc(sales, func(a, b Sale) int { return len(b.Product) - len(a.Product) }))
	// Output: [{rice 120} {salt 80} {tea 450} {tea 300}]
}

func ExampleFoldBy() {
	prices := pipeline.FoldBy(sales, func(s Sale) string { return s.Product }, func(all []int64, s Sale) []int64 { return append(all, s.Cents) })
	show(pipeline.SortBy(prices, func(p pipeline.Pair[string, []int64]) string { return p.Key }))
	// Output: [{rice [120]} {salt [80]} {tea [450 300]}]
}

func ExampleLeftJoin() {
	type Origin struct{ Product, Country string }
	origins := pipeline.FromSlice([]Origin{{"tea", "Kenya"}, {"rice", "India"}})
	countries := pipeline.LeftJoin(sales, origins,
		func(s Sale) string { return s.Product }, func(o Origin) string { return o.Product },
		func(_ Sale, o *Origin) string { return cmp.Or(o, &Origin{Country: "unknown"}).Country })
	show(pipeline.SortFunc(countries, strings.Compare))
	// Output: [India Kenya Kenya unknown]
}

func ExampleUsing() {
	type Event struct{ Cause fmt.Stringer } // which codec.Struct refuses
	gob.Register(time.Second)
	events := pipeline.FromSlice([]Event{{time.Second}, {time.Hour}})
	show(pipeline.SortBy(pipeline.Using(events, codec.Gob[Event]()), func(e Event) string { return e.Cause.String() }))
	// Output: [{1h0m0s} {1s}]
}

// Each round is kept for two runs: one that decides whether to go on, and the next round.
func ExampleKeep() {
	ctx := context.Background()
	m, err := shuffle.NewManager(shuffle.Config{})
	check(err)
	defer m.Close()

	numbers, release := pipeline.FromSlice([]int{3, 40, 41, 900}), func() error { return nil }
	for left := 4; left > 1; {
		next, releaseNext, err := pipeline.Keep(ctx, m, pipeline.Distinct(pipeline.Map(numbers, func(n int) int { return n / 8 })))
		check(err)
		check(release())
		numbers, release = next, releaseNext

		all, err := pipeline.Collect(ctx, m, numbers)
		check(err)
		left = len(all)
		fmt.Print(left, " ")
	}
	check(release())
	// Output: 3 2 2 1
}

func ExampleDataset_String() {
	words := pipeline.Lines("words.txt").Named("words")
	short := pipeline.Filter(words, func(word string) bool { return len(word) < 4 }).Named("short")
	start := func(word string) string { return word[:min(len(word), 3)] }
	pairs := pipeline.Join(pipeline.Distinct(short).Named("stems"), words, start, start, func(stem, word string) string { return stem + " " + word })
	fmt.Println(pairs.Named("by stem"))
	// Output:
	// Join "by stem"
	// ├─ #1
	// Distinct "stems"
	// Filter "short"
	// #1 Lines "words"
}
