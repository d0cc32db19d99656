package pipeline

import (
	"reflect"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// ReduceBy returns one pair for each key. Pair gives each item a key and a value, and combine folds a key's values
// in the order of the input. It must be associative, need not commute, and may change and return either argument.
// One key's value must fit in memory.
//
// Values are combined before the shuffle too, unless they hold floats. Those are folded strictly from left to right,
// which is slower, since the last bits of a sum would otherwise depend on the budget.
func ReduceBy[T, K, V any](d Dataset[T], pair func(T) (K, V), combine func(a, b V) V) Dataset[Pair[K, V]] {
	return newDataset(after(d, "ReduceBy", reflect.ValueOf(pair), reflect.ValueOf(combine)), func(r *run, s *step) opener[Pair[K, V]] {
		input, associative := planInput(r, d), !holds[V](mayBeFloat)
		if exact[K]() {
			return reduce(r, s, input, folding[T, K, V, Pair[K, V]]{
				pair, valuesOf[V](r, s), combine, associative, func(key K, value V) Pair[K, V] { return Pair[K, V]{key, value} },
			})
		}
		return reduce(r, s, input, folding[T, K, Pair[K, V], Pair[K, V]]{
			record: func(item T) (K, Pair[K, V]) {
				key, value := pair(item)
				return key, Pair[K, V]{key, value}
			},
			values:      pairsOf[K, V](r, s),
			combine:     func(a, b Pair[K, V]) Pair[K, V] { return Pair[K, V]{a.Key, combine(a.Value, b.Value)} },
			associative: associative,
			result:      func(_ K, p Pair[K, V]) Pair[K, V] { return p },
		})
	})
}

// Distinct returns the first of each set of items that are equal as keys.
func Distinct[T any](d Dataset[T]) Dataset[T] {
	return newDataset(after(d, "Distinct"), func(r *run, s *step) opener[T] {
		input := planInput(r, d)
		if exact[T]() {
			return reduce(r, s, input, folding[T, T, struct{}, T]{
				func(item T) (T, struct{}) { return item, struct{}{} }, codec.Empty, first[struct{}, struct{}], true, first[T, struct{}],
			})
		}
		return reduce(r, s, input, folding[T, T, T, T]{
			func(item T) (T, T) { return item, item }, valuesOf[T](r, s), first[T, T], true, func(_, item T) T { return item },
		})
	})
}

func first[A, B any](a A, _ B) A { return a }

// A folding makes a record of K and V of each T, combines each key's values, and makes a U of the result.
type folding[T, K, V, U any] struct {
	record      func(T) (K, V)
	values      codec.Serializer[V]
	combine     func(a, b V) V
	associative bool
	result      func(K, V) U
}

func reduce[T, K, V, U any](r *run, s *step, input opener[T], f folding[T, K, V, U]) opener[U] {
	aggregator := shuffle.Aggregator[V, V]{
		Serializer: f.values, Create: func(v V) V { return v }, Add: f.combine, Merge: f.combine, MapSide: f.associative,
	}
	st := newStage(r, s, layout[K, V, V]{
		dependency: byHash(keysOf[K](r, s), f.values),
		combines:   f.associative,
		register: func(m *shuffle.Manager, d shuffle.Dependency[K, V]) (handle[K, V, V], error) {
			return shuffle.RegisterAggregate(m, d, aggregator)
		},
	})
	record := func(t *task, out *output[K, V]) func(T) error {
		return func(item T) error {
			t.at = s
			return out.wrote(out.writer.Write(f.record(item)))
		}
	}
	return through(st, input, record, readRecords(st, f.result))
}
