package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// A query is a whole job as a user of the library would write it. engines.py has the same in SQL.
type query func(ctx context.Context, m *shuffle.Manager, t *tpch) (answer, error)

const queryPartitions = 32

type shipKey struct {
	Ship int32
	Part int64
}

func shipKeyOf(l *line) shipKey { return shipKey{l.Ship, l.Part} }

// orderQuery sorts whole lines by ship date and part.
func orderQuery(ctx context.Context, m *shuffle.Manager, t *tpch) (total answer, err error) {
	keys := codec.Struct[shipKey]()
	byRange, err := sampleRanges(keys, t.lines)
	if err != nil {
		return total, err
	}
	h, err := shuffle.Register(m, shuffle.Dependency[shipKey, keyed[line]]{
		Maps: threads, Key: keys, Value: codec.Struct[keyed[line]](), Partitioner: byRange, Sorted: true,
	})
	if err != nil {
		return total, err
	}
	err = h.Run(ctx, shuffle.Tasks[shipKey, keyed[line]]{
		Map: writing(t.lines, func(w *shuffle.Writer[shipKey, keyed[line]], r *keyed[line]) error {
			return w.Write(shipKeyOf(&r.Row), *r)
		}),
		Reduce: func(ctx context.Context, statuses []shuffle.MapStatus, p int) error {
			var a answer
			var last shipKey
			defer a.addTo(&total)
			return h.Read(ctx, statuses, p, p+1, func(k shipKey, r keyed[line]) error {
				if cmp.Or(cmp.Compare(k.Ship, last.Ship), cmp.Compare(k.Part, last.Part)) < 0 {
					return errors.New("the lines are out of order")
				}
				last = k
				a.add(r.Row.Price)
				return nil
			})
		},
	})
	return total, err
}

// sampleRanges chooses ranges of about equal size from every thousandth line.
func sampleRanges(keys codec.Serializer[shipKey], lines []keyed[line]) (none partitioner.Partitioner[shipKey], _ error) {
	sampler, err := partitioner.NewSampler(keys, 2000, 1)
	if err != nil {
		return none, err
	}
	for i := 0; i < len(lines); i += 1000 {
		if err := sampler.Add(shipKeyOf(&lines[i].Row)); err != nil {
			return none, err
		}
	}
	bounds, err := partitioner.ChooseBounds(queryPartitions, sampler.Sample())
	if err != nil {
		return none, err
	}
	return partitioner.Range(keys, bounds)
}

// aggregateQuery totals the lines of each part and supplier: 800,000 groups.
func aggregateQuery(ctx context.Context, m *shuffle.Manager, t *tpch) (total answer, err error) {
	type key struct{ Part, Supplier int64 }
	type sums struct{ Quantity, Price, Lines int64 }
	h, err := shuffle.Register(m, shuffle.Dependency[key, sums]{
		Maps: threads, Key: codec.Struct[key](), Value: codec.Struct[sums](), Partitioner: partitioner.Hash[key](queryPartitions),
		Combine: func(a, b sums) sums { return sums{a.Quantity + b.Quantity, a.Price + b.Price, a.Lines + b.Lines} },
	})
	if err != nil {
		return total, err
	}
	err = h.Run(ctx, shuffle.Tasks[key, sums]{
		Map: writing(t.lines, func(w *shuffle.Writer[key, sums], r *keyed[line]) error {
			return w.Write(key{r.Row.Part, r.Row.Supplier}, sums{r.Row.Quantity, r.Row.Price, 1})
		}),
		Reduce: reading(h, &total, func(_ key, s sums) int64 { return s.Quantity + s.Price + s.Lines }),
	})
	return total, err
}

// distinctQuery counts each comment: 4.6 million groups, which do not fit the budget.
func distinctQuery(ctx context.Context, m *shuffle.Manager, t *tpch) (total answer, err error) {
	h, err := shuffle.Register(m, shuffle.Dependency[string, int64]{
		Maps: threads, Key: codec.String, Value: codec.Int64, Partitioner: partitioner.Hash[string](queryPartitions),
		Combine: func(a, b int64) int64 { return a + b },
	})
	if err != nil {
		return total, err
	}
	err = h.Run(ctx, shuffle.Tasks[string, int64]{
		Map:    writing(t.lines, func(w *shuffle.Writer[string, int64], r *keyed[line]) error { return w.Write(r.Row.Comment, 1) }),
		Reduce: reading(h, &total, func(comment string, n int64) int64 { return n * int64(len(comment)) }),
	})
	return total, err
}

// joinQuery pairs each whole line with its whole order.
func joinQuery(ctx context.Context, m *shuffle.Manager, t *tpch) (total answer, err error) {
	orders, err := registerByOrder[order](m, 1, queryPartitions)
	if err != nil {
		return total, err
	}
	defer func() { err = errors.Join(err, orders.Remove()) }()
	written, err := orders.RunMaps(ctx, shuffle.Tasks[int64, order]{Map: writing(t.orders, writeByOrder[order])})
	if err != nil {
		return total, err
	}
	lines, err := registerByOrder[line](m, 2, queryPartitions)
	if err != nil {
		return total, err
	}
	err = lines.Run(ctx, shuffle.Tasks[int64, line]{
		Map: writing(t.lines, writeByOrder[line]),
		Reduce: func(ctx context.Context, statuses []shuffle.MapStatus, p int) error {
			var a answer
			defer a.addTo(&total)
			return shuffle.CoGroup(ctx, orders.Side(written), lines.Side(statuses), p, p+1,
				func(_ int64, left shuffle.Group[int64, order], right shuffle.Group[int64, line]) error {
					for o, err := range left.Values() { // an order key is unique
						if err != nil {
							return err
						}
						for l, err := range right.Values() {
							if err != nil {
								return err
							}
							a.add(o.Customer * int64(l.Number))
						}
					}
					return nil
				})
		},
	})
	return total, err
}
