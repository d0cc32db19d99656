package main

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/pipeline"
)

// A query is a whole job as a user of the library would write it. engines.py has the same in SQL.
type query func(ctx context.Context, m *shuffle.Manager, t *tpch) (answer, error)

// total adds up a number for each item, over all parts at once. Each part gets a measure of its own.
func total[T any](ctx context.Context, m *shuffle.Manager, d pipeline.Dataset[T], newMeasure func() func(T) int64) (sum answer, err error) {
	err = pipeline.EachPart(ctx, m, d, func(_ int, items iter.Seq2[T, error]) error {
		var a answer
		defer a.addTo(&sum)
		measure := newMeasure()
		for item, err := range items {
			if err != nil {
				return err
			}
			a.add(measure(item))
		}
		return nil
	})
	return sum, err
}

func always[T any](measure func(T) int64) func() func(T) int64 {
	return func() func(T) int64 { return measure }
}

type shipKey struct {
	Ship int32
	Part int64
}

func shipKeyOf(r keyed[line]) shipKey { return shipKey{r.Row.Ship, r.Row.Part} }

func (k shipKey) compare(other shipKey) int {
	return cmp.Or(cmp.Compare(k.Ship, other.Ship), cmp.Compare(k.Part, other.Part))
}

var errDisorder = errors.New("the lines are out of order")

// orderQuery sorts whole lines by ship date and part.
func orderQuery(ctx context.Context, m *shuffle.Manager, t *tpch) (answer, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	sum, err := total(ctx, m, pipeline.SortBy(pipeline.FromSlice(t.lines), shipKeyOf), func() func(keyed[line]) int64 {
		var last shipKey
		return func(r keyed[line]) int64 {
			key := shipKeyOf(r)
			if key.compare(last) < 0 {
				fail(errDisorder)
			}
			last = key
			return r.Row.Price
		}
	})
	return sum, cmp.Or(context.Cause(ctx), err)
}

// aggregateQuery totals the lines of each part and supplier: 800,000 groups.
func aggregateQuery(ctx context.Context, m *shuffle.Manager, t *tpch) (answer, error) {
	type key struct{ Part, Supplier int64 }
	type sums struct{ Quantity, Price, Lines int64 }
	totals := pipeline.ReduceBy(pipeline.FromSlice(t.lines),
		func(r keyed[line]) (key, sums) {
			return key{r.Row.Part, r.Row.Supplier}, sums{r.Row.Quantity, r.Row.Price, 1}
		},
		func(a, b sums) sums { return sums{a.Quantity + b.Quantity, a.Price + b.Price, a.Lines + b.Lines} })
	return total(ctx, m, totals, always(func(p pipeline.Pair[key, sums]) int64 { return p.Value.Quantity + p.Value.Price + p.Value.Lines }))
}

// distinctQuery counts each comment: 4.6 million groups, which do not fit the budget.
func distinctQuery(ctx context.Context, m *shuffle.Manager, t *tpch) (answer, error) {
	counts := pipeline.ReduceBy(pipeline.FromSlice(t.lines),
		func(r keyed[line]) (string, int64) { return r.Row.Comment, 1 },
		func(a, b int64) int64 { return a + b })
	return total(ctx, m, counts, always(func(p pipeline.Pair[string, int64]) int64 { return p.Value * int64(len(p.Key)) }))
}

// joinQuery pairs each whole line with its whole order.
func joinQuery(ctx context.Context, m *shuffle.Manager, t *tpch) (answer, error) {
	joined := pipeline.Join(pipeline.FromSlice(t.lines), pipeline.FromSlice(t.orders),
		func(l keyed[line]) int64 { return l.Order },
		func(o keyed[order]) int64 { return o.Order },
		func(l keyed[line], o keyed[order]) int64 { return o.Row.Customer * int64(l.Row.Number) })
	return total(ctx, m, joined, always(func(n int64) int64 { return n }))
}
