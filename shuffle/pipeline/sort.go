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
	ranges    *ranges[K]

	// These are set for an input that can be read only once. The first holds it while the second takes a sample of its keys.
	unsorted *stage[K, V, V]
	sampled  store[[]byte]
}

func newSort[T, K, V any](r *run, s *step, input opener[T], encodeKey func([]byte, T) ([]byte, error), d shuffle.Dependency[K, V]) *sort[T, K, V] {
	so := &sort[T, K, V]{input: input, encodeKey: encodeKey, ranges: &ranges[K]{keys: d.Key, compare: d.Compare}}
	// Gob's values cannot be copied raw. With no sample they go to one range, which one task sorts.
	if s.inputs[0].origin().kind != "FromSlice" && d.Value.Relocatable() {
		so.unsorted, so.sampled = newStage(r, s, unpartitioned(d.Key, d.Value)), newStore[[]byte](r, s)
		so.unsorted.role, so.sampled.role = ", storing", ", sampling"
	}
	l := plain(d)
	l.partitioner = so.ranges.partitioner
	so.stage = newStage(r, s, l)
	return so
}

func (so *sort[T, K, V]) open() (_ source[T], err error) {
	if so.unsorted == nil {
		err = fill(so.stage, so.sampleSlice, so.record)
	} else {
		err = fill(so.stage, so.sampleUnsorted, so.copyRecord)
	}
	if err != nil {
		return source[T]{}, err
	}
	sections, err := so.divide()
	return reading(so.step, so.outputs, so.ranges.splitHot(sections), so.read), err
}

// sampleSlice opens the input, and chooses the ranges from the items that are at hand.
func (so *sort[T, K, V]) sampleSlice() (source[T], error) {
	in, err := so.input()
	if err != nil {
		return in, err
	}
	return in, so.chooseRanges(in.bytes, func(keys *sample) error {
		for range min(len(in.slice)/sampleEvery, samplesPerPartition*so.ranges.partitions, mostSamples) {
			key, err := so.encodeKey(nil, in.slice[rand.IntN(len(in.slice))])
			if err != nil {
				return err
			}
			keys.offer(key)
		}
		return nil
	})
}

type rawRecord struct{ key, value []byte }

// sampleUnsorted stores the input, and chooses the ranges from a pass over its records. It returns them undecoded.
func (so *sort[T, K, V]) sampleUnsorted() (source[rawRecord], error) {
	records := share(so.run, so.openUnsorted, 2)
	keys, err := so.sampled.of(func() (source[[]byte], error) {
		in, err := records()
		_, _, count := so.unsorted.totals()
		return sampleKeys(in, count), err
	})()
	if err != nil {
		return source[rawRecord]{}, err
	}
	in, err := records()
	if err != nil {
		return in, err
	}
	return in, so.chooseRanges(in.bytes, func(sample *sample) error {
		err := so.sampled.handle.Read(so.run.ctx, so.sampled.statuses, 0, 1, func(_ struct{}, key []byte) error {
			sample.offer(key)
			return nil
		})
		if err != nil || so.run.cluster != nil {
			return err
		}
		return keys.release()
	})
}

func (so *sort[T, K, V]) openUnsorted() (source[rawRecord], error) {
	from := so.unsorted
	err := fill(from, so.input, so.record)
	return readingOutputs(so.step, from.outputs, func(t *task, statuses []shuffle.MapStatus, _, _ int, emit func(rawRecord) error) error {
		return from.handle.ReadRaw(t.ctx, statuses, 0, 1, func(key, value []byte) error { return emit(rawRecord{key, value}) })
	}), err
}

func (so *sort[T, K, V]) copyRecord(_ *task, out *output[K, V]) func(rawRecord) error {
	return func(record rawRecord) error {
		partition, err := so.ranges.of(record.key)
		if err == nil {
			err = out.writer.WriteRaw(partition, record.key, record.value)
		}
		return out.wrote(err)
	}
}

// chooseRanges registers the stage for so many bytes, with bounds from the sample that take fills.
func (so *sort[T, K, V]) chooseRanges(bytes int64, take func(*sample) error) error {
	r := so.run
	if err := so.stage.open(r.partitions(bytes)); err != nil {
		return err
	}
	return r.task(r.ctx, so.step, func(*task) error {
		chosen, err := decide(r, func() (bounds, error) {
			keys := r.newSample()
			if err := take(keys); err != nil {
				return bounds{}, err
			}
			return so.ranges.choose(keys.keys)
		})
		if err != nil || !r.runsTasks() {
			return err
		}
		if r.cluster != nil { // where the plan of the next stage does not see this one's
			chosen.Hot = nil
		}
		return so.ranges.use(chosen)
	})
}
