package pipeline

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// SortBy returns the items in the order of their keys, and equal keys in the order of the input. A key is a number,
// a string, a time, a pointer to one, or a struct of those. The tag `shuffle:"desc"` reverses the order of a field.
func SortBy[T, K any](d Dataset[T], key func(T) K) Dataset[T] {
	return newDataset(after(d, "SortBy", reflect.ValueOf(key)), func(r *run, s *step) opener[T] {
		input, keys := planInput(r, d), keysOf[K](r, s)
		if r.err == nil && !keys.Ordered() {
			r.refuse(s, fmt.Errorf("a %v has no order: use SortFunc, or give it an ordered serializer with pipeline.Using", reflect.TypeFor[K]()))
		}
		encode := func(dst []byte, item T) ([]byte, error) { return keys.Append(dst, key(item)) }
		if limit, limited := r.limits[s]; limited {
			input = dropBeyond(s, input, limit, encode)
		}
		sort := newSort(r, s, input, encode, shuffle.Dependency[K, T]{Key: keys, Value: valuesOf[T](r, s), Sorted: true})
		sort.record, sort.read = keyedBy(s, key), readValues(s, func() handle[K, T, T] { return sort.handle })
		return sort.open
	})
}

// SortFunc returns the items in the order of a comparison such as slices.SortFunc takes, and equal ones in the order of the input.
// It is several times slower than SortBy.
func SortFunc[T any](d Dataset[T], compare func(a, b T) int) Dataset[T] {
	return newDataset(after(d, "SortFunc", reflect.ValueOf(compare)), func(r *run, s *step) opener[T] {
		input, items := planInput(r, d), valuesOf[T](r, s)
		// The items are the keys. Only compare looks at them, so they need not be canonical, and must stay as they are.
		keys := codec.Funcs(items.Name(),
			func(dst []byte, item T) ([]byte, error) { return items.Stream().Append(dst, item) },
			func(src []byte) (T, error) { return items.Stream().Decode(src) },
		).DeclareCanonical()
		sort := newSort(r, s, input, keys.Append, shuffle.Dependency[T, struct{}]{Key: keys, Value: codec.Empty, Compare: compare})
		sort.read = readRecords(sort.stage, first[T, struct{}])
		sort.record = func(t *task, out *output[T, struct{}]) func(T) error {
			return func(item T) error {
				t.at = s
				return out.wrote(out.writer.Write(item, struct{}{}))
			}
		}
		return sort.open
	})
}

// A sort samples its input, writes it to ranges of keys, and reads each range in order.
type sort[T, K, V any] struct {
	*stage[K, V, V]
	input     opener[T]
	encodeKey func(dst []byte, item T) ([]byte, error)
	record    recorder[T, K, V]
	read      readFunc[T]

	unsorted store[T] // holds an input that can be read only once while that is sampled
	ranges   *ranges[K]
}

func newSort[T, K, V any](r *run, s *step, input opener[T], encodeKey func([]byte, T) ([]byte, error), d shuffle.Dependency[K, V]) *sort[T, K, V] {
	so := &sort[T, K, V]{input: input, encodeKey: encodeKey, unsorted: newStore[T](r, s), ranges: &ranges[K]{keys: d.Key, compare: d.Compare}}
	l := plain(d)
	l.partitioner = so.ranges.partitioner
	so.stage = newStage(r, s, l)
	return so
}

func (so *sort[T, K, V]) open() (source[T], error) {
	if !so.resume() {
		if err := so.writeRanges(); err != nil {
			return source[T]{}, err
		}
	}
	sections, err := so.divide()
	return reading(so.step, so.outputs, so.ranges.splitHot(sections), so.read), err
}

func (so *sort[T, K, V]) writeRanges() error {
	r, sample := so.run, newSample(so.run.memory, so.encodeKey)
	in, err := so.sampleInput(sample)
	if err != nil {
		return err
	}
	partitions := r.partitions(in.bytes)
	if err := so.stage.open(partitions); err != nil {
		return err
	}
	err = r.tasks(so.step, 1, 1, func(*task, int) error {
		for range min(len(in.slice)/sampleEvery, samplesPerPartition*partitions) {
			if err := sample.add(in.slice[rand.IntN(len(in.slice))]); err != nil {
				return err
			}
		}
		return so.ranges.choose(sample.keys)
	})
	if err != nil {
		return err
	}
	return write(so.stage, in, partitions, so.record)
}

// sampleInput returns the input in a form that can be read now. Unless that is a slice, it has offered each item to the sample.
func (so *sort[T, K, V]) sampleInput(sample *sample[T]) (in source[T], err error) {
	r, s, st := so.run, so.step, so.unsorted
	offer := func(t *task, emit func(T) error) func(T) error {
		return func(item T) error {
			t.at = s
			if err := sample.offer(item); err != nil {
				return t.fail(s, err)
			}
			return emit(item)
		}
	}
	if st.resume() {
		in = st.items()
		return in, r.eachPart(s, in.parts, r.parallelism, func(t *task, part int) error {
			return in.read(t, part, offer(t, func(T) error { return nil }))
		})
	}
	if in, err = so.input(); err != nil || in.slice != nil {
		return in, err
	}
	err = st.write(transformed(in, offer))
	return st.items(), err
}

// dropBeyond passes on the items that may be among the first so many, by those that their part has had so far.
func dropBeyond[T any](s *step, input opener[T], limit int, encodeKey func([]byte, T) ([]byte, error)) opener[T] {
	const mostKeys, longestKey = 1 << 12, 256 // which keep its memory small
	if limit < 1 || limit > mostKeys {
		return input
	}
	return transform(input, func(t *task, emit func(T) error) func(T) error {
		var least []string // keys, of which the first limit are sorted once full is set
		var key []byte
		full := false
		return func(item T) (err error) {
			t.at = s
			if key, err = encodeKey(key[:0], item); err != nil || full && string(key) >= least[limit-1] {
				return t.fail(s, err)
			}
			if len(key) <= longestKey {
				least = append(least, string(key))
			}
			if len(least) == 2*limit {
				slices.Sort(least)
				least, full = least[:limit], true
			}
			return emit(item)
		}
	})
}
