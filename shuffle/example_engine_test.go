package shuffle_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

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
