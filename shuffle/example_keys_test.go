package shuffle_test

import (
	"context"
	"fmt"
	"maps"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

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
