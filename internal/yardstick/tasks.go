package main

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// An answer sums up a job's result, so that two engines can be compared.
type answer struct {
	Rows int64 `json:"rows"`
	Sum  int64 `json:"sum"`
}

func (a *answer) add(n int64) {
	a.Rows++
	a.Sum += n
}

func (a *answer) check(peers answer) error {
	if *a != peers {
		return fmt.Errorf("the answer is %+v, and the peer's %+v", *a, peers)
	}
	return nil
}

// addTo adds one task's answer to the job's.
func (a *answer) addTo(total *answer) {
	atomic.AddInt64(&total.Rows, a.Rows)
	atomic.AddInt64(&total.Sum, a.Sum)
}

// writing returns a map function that writes its task's share of the rows.
func writing[R, K, V any](rows []R, write func(*shuffle.Writer[K, V], *R) error) mapFunc[K, V] {
	return func(_ context.Context, id int, w *shuffle.Writer[K, V]) error {
		for i := len(rows) * id / threads; i < len(rows)*(id+1)/threads; i++ {
			if err := write(w, &rows[i]); err != nil {
				return err
			}
		}
		return nil
	}
}

// registerByOrder registers a shuffle of whole rows under their order keys.
func registerByOrder[V any](m *shuffle.Manager, id, partitions int) (*shuffle.Handle[int64, V], error) {
	return shuffle.Register(m, shuffle.Dependency[int64, V]{
		ID: id, Maps: threads, Key: codec.Int64, Value: codec.Struct[V](), Partitioner: partitioner.Hash[int64](partitions),
	})
}

func writeByOrder[V any](w *shuffle.Writer[int64, V], r *keyed[V]) error {
	return w.Write(r.Order, r.Row)
}

// reading returns a reduce function that adds a number for each record to the total.
func reading[K, V any](h *shuffle.Handle[K, V], total *answer, measure func(K, V) int64) func(context.Context, []shuffle.MapStatus, int) error {
	return func(ctx context.Context, statuses []shuffle.MapStatus, p int) error {
		var a answer
		defer a.addTo(total)
		return h.Read(ctx, statuses, p, p+1, func(key K, value V) error {
			a.add(measure(key, value))
			return nil
		})
	}
}
