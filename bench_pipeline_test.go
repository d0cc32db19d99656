package sortshuffle_test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/pipeline"
)

type sale struct {
	Customer, Cents int64
	Product         string
}

func customerOf(s sale) int64 { return s.Customer }

// A plainJob is one job as a pipeline, and as plain Go would do it in memory.
type plainJob struct {
	name     string
	pipeline func(ctx context.Context, m *shuffle.Manager, sales []sale) error
	plain    func(sales []sale) int
}

func collect[T any](ctx context.Context, m *shuffle.Manager, d pipeline.Dataset[T]) error {
	_, err := pipeline.Collect(ctx, m, d)
	return err
}

var plainJobs = []plainJob{
	{"sort", func(ctx context.Context, m *shuffle.Manager, sales []sale) error {
		return collect(ctx, m, pipeline.SortBy(pipeline.FromSlice(sales), customerOf))
	}, func(sales []sale) int {
		sorted := slices.Clone(sales)
		slices.SortFunc(sorted, func(a, b sale) int { return cmp.Compare(a.Customer, b.Customer) })
		return len(sorted)
	}},
	{"sum", func(ctx context.Context, m *shuffle.Manager, sales []sale) error {
		pair := func(s sale) (int64, int64) { return s.Customer, s.Cents }
		return collect(ctx, m, pipeline.ReduceBy(pipeline.FromSlice(sales), pair, func(a, b int64) int64 { return a + b }))
	}, func(sales []sale) int {
		totals := map[int64]int64{}
		for _, s := range sales {
			totals[s.Customer] += s.Cents
		}
		return len(totals)
	}},
	{"join", func(ctx context.Context, m *shuffle.Manager, sales []sale) error {
		left, right := pipeline.FromSlice(sales), pipeline.FromSlice(sales[:len(sales)/4])
		return collect(ctx, m, pipeline.Join(left, right, customerOf, customerOf, func(l, r sale) int64 { return l.Cents - r.Cents }))
	}, func(sales []sale) int {
		byCustomer := map[int64][]sale{}
		for _, r := range sales[:len(sales)/4] {
			byCustomer[r.Customer] = append(byCustomer[r.Customer], r)
		}
		var differences []int64
		for _, l := range sales {
			for _, r := range byCustomer[l.Customer] {
				differences = append(differences, l.Cents-r.Cents)
			}
		}
		return len(differences)
	}},
}

// BenchmarkPipeline times jobs that fit in memory, beside maps and slices.SortFunc. Each customer has about four sales.
func BenchmarkPipeline(b *testing.B) {
	for _, n := range []int{small, large} {
		r, sales := rand.New(rand.NewPCG(1, 2)), make([]sale, n)
		for i := range sales {
			sales[i] = sale{r.Int64N(int64(n / 4)), r.Int64N(10_000), word(r, i)}
		}
		for _, job := range plainJobs {
			name := fmt.Sprintf("job=%s/records=%d/by=", job.name, n)
			b.Run(name+"pipeline", func(b *testing.B) {
				m, err := shuffle.NewManager(shuffle.Config{Dirs: []string{b.TempDir()}})
				require.NoError(b, err)
				defer m.Close()
				measure(b, n, 0, func() error { return job.pipeline(b.Context(), m, sales) })
			})
			b.Run(name+"plain", func(b *testing.B) {
				for b.Loop() {
					job.plain(sales)
				}
			})
		}
	}
}
