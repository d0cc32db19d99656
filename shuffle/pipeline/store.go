package pipeline

import (
	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// A store is a stage that only holds a dataset's items, in their order.
type store[T any] struct{ *stage[struct{}, T, T] }

func newStore[T any](r *run, s *step) store[T] {
	l := plain(shuffle.Dependency[struct{}, T]{Key: codec.Empty, Value: valuesOf[T](r, s)})
	l.partitioner = func(int) partitioner.Partitioner[struct{}] { return partitioner.Hash[struct{}](1) }
	return store[T]{newStage(r, s, l)}
}

// of returns the input's items, by way of the store.
func (st store[T]) of(input opener[T]) opener[T] {
	return func() (source[T], error) {
		err := fill(st.stage, input, st.recorder())
		return st.items(), err
	}
}

func (st store[T]) write(in source[T]) error { return write(st.stage, in, 1, st.recorder()) }

func (st store[T]) recorder() recorder[T, struct{}, T] {
	return keyedBy(st.step, func(T) (none struct{}) { return none })
}

func (st store[T]) items() source[T] { return storedItems(st.step, st.handle, st.outputs) }

// storedItems has a part for each output.
func storedItems[T any](s *step, h handle[struct{}, T, T], o *outputs) source[T] {
	sections := make([]section, len(o.statuses))
	for i := range sections {
		sections[i] = section{statuses: o.statuses[i : i+1], to: 1}
	}
	return reading(s, o, sections, readValues(s, func() handle[struct{}, T, T] { return h }))
}
