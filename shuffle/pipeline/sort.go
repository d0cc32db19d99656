package pipeline

import (
	"fmt"
	"math/rand/v2"
	"reflect"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// SortBy returns the items in the order of their keys, and equal keys in the order of the input. A key is a number,
// a string, a time, a pointer to one, a struct of those, or a []byte. The tag `shuffle:"desc"` reverses the order of a field.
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
		encode := func(dst []byte, item T) ([]byte, error) { return items.Stream().Append(dst, item) }
		decode := func(src []byte) (T, error) { return items.Stream().Decode(src) }
		keys := codec.Funcs(items.Name(), encode, decode).DeclareCanonical()
		sort := newSort(r, s, input, keys.Append, shuffle.Dependency[T, struct{}]{Key: keys, Value: codec.Empty, Compare: compare})
		sort.ranges.decode = decode // which spares the copy that keys would make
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

	unsorted *stage[K, V, V] // holds an input that can be read only once, while that is sampled
	sample   *sample
	ranges   *ranges[K]
}

func newSort[T, K, V any](r *run, s *step, input opener[T], encodeKey func([]byte, T) ([]byte, error), d shuffle.Dependency[K, V]) *sort[T, K, V] {
	so := &sort[T, K, V]{input: input, encodeKey: encodeKey, sample: newSample(r.memory), ranges: &ranges[K]{keys: d.Key, compare: d.Compare}}
	l := plain(d)
	l.partitioner = so.ranges.partitioner
	so.unsorted, so.stage = newStage(r, s, unpartitioned(d.Key, d.Value)), newStage(r, s, l)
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
	if so.unsorted.resume() {
		return so.copyUnsorted()
	}
	in, err := so.input()
	if err != nil {
		return err
	}
	// Gob's values cannot be copied raw. With no sample they go to one range, which one task sorts.
	if in.slice != nil || !so.dependency.Value.Relocatable() {
		if err := so.chooseRanges(in.bytes, in.slice); err != nil {
			return err
		}
		return write(so.stage, in, so.ranges.partitions, so.record)
	}
	if err := write(so.unsorted, in, 1, so.record); err != nil {
		return err
	}
	return so.copyUnsorted()
}

// chooseRanges registers the stage, with bounds from the sample and from any items that are at hand.
func (so *sort[T, K, V]) chooseRanges(bytes int64, items []T) error {
	if err := so.stage.open(so.run.partitions(bytes)); err != nil {
		return err
	}
	return so.run.task(so.run.ctx, so.step, func(*task) error {
		for range min(len(items)/sampleEvery, samplesPerPartition*so.ranges.partitions, mostSamples) {
			key, err := so.encodeKey(nil, items[rand.IntN(len(items))])
			if err != nil {
				return err
			}
			so.sample.add(key)
		}
		return so.ranges.choose(so.sample.keys)
	})
}

type rawRecord struct{ key, value []byte }

// copyUnsorted reads the stored records twice, and decodes none: for the sample, and then into their ranges.
func (so *sort[T, K, V]) copyUnsorted() error {
	r, s, from := so.run, so.step, so.unsorted
	records := reading(s, from.outputs, byOutput(from.statuses, 0, 1), func(t *task, statuses []shuffle.MapStatus, _, _ int, emit func(rawRecord) error) error {
		return from.handle.ReadRaw(t.ctx, statuses, 0, 1, func(key, value []byte) error { return emit(rawRecord{key, value}) })
	})
	err := r.tasks(s, records.parts, r.parallelism, func(t *task, part int) error {
		return records.read(t, part, func(record rawRecord) error {
			so.sample.offer(record.key)
			return nil
		})
	})
	if err == nil {
		err = so.chooseRanges(records.bytes, nil)
	}
	if err != nil {
		return err
	}
	return write(so.stage, records, so.ranges.partitions, func(_ *task, out *output[K, V]) func(rawRecord) error {
		return func(record rawRecord) error {
			partition, err := so.ranges.of(record.key)
			if err == nil {
				err = out.writer.WriteRaw(partition, record.key, record.value)
			}
			return out.wrote(err)
		}
	})
}
