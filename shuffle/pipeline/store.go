package pipeline

import (
	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// A store is a stage that only holds a dataset's items, in their order.
type store[T any] struct{ *stage[struct{}, T, T] }

func newStore[T any](r *run, s *step) store[T] {
	return store[T]{newStage(r, s, unpartitioned(codec.Empty, valuesOf[T](r, s)))}
}

// of returns the input's items, by way of the store.
func (st store[T]) of(input opener[T]) opener[T] {
	return func() (source[T], error) {
		err := fill(st.stage, input, keyedBy(st.step, func(T) (none struct{}) { return none }))
		return storedItems(st.step, st.handle, st.outputs), err
	}
}

// storedItems has a part for each output.
func storedItems[T any](s *step, h handle[struct{}, T, T], o *outputs) source[T] {
	return readingOutputs(s, o, readValues(s, func() handle[struct{}, T, T] { return h }))
}

// unpartitioned returns the layout of a shuffle that gives its records back as they were written.
func unpartitioned[K, V any](keys codec.Serializer[K], values codec.Serializer[V]) layout[K, V, V] {
	l := plain(shuffle.Dependency[K, V]{Key: keys, Value: values})
	l.partitioner = func(int) partitioner.Partitioner[K] { return partitioner.Hash[K](1) }
	return l
}
