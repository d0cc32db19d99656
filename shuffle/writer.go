package shuffle

import (
	"context"
	"fmt"
	"iter"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/partitioner"
)

// mapSide is the half of a handle that writes.
type mapSide[K, V any] struct {
	s     *shuffle
	keys  *keying[K]
	value codec.Serializer[V]
	// combining, if set, has a task combine the values that its writer puts beside its batch.
	combining func(*mapTask) *batchValues[V]
}

// A Writer takes one map task's records. It is for one goroutine. Its first error sticks, and frees all that it holds.
type Writer[K, V any] struct {
	mapTask
	key         codec.Serializer[K]
	value       codec.Serializer[V]
	partitioner partitioner.Partitioner[K]
	values      *batchValues[V] // nil unless the task combines
}

// NewWriter starts an attempt at a map task, which works until ctx ends. Defer its Abort.
func (h *mapSide[K, V]) NewWriter(ctx context.Context, mapID int) (*Writer[K, V], error) {
	w := &Writer[K, V]{key: h.keys.serializer, value: h.value.Private(), partitioner: h.keys.taskPartitioner()}
	if err := w.begin(ctx, h.s, mapID, h.keys.encodedKeying); err != nil {
		return nil, annotate(h.s.id, err)
	}
	if h.combining != nil {
		w.values = h.combining(&w.mapTask)
		return w, nil
	}
	if !w.value.Relocatable() {
		w.export = newExporter(&w.mapTask, w.value)
	}
	w.buffer = newFraming(&w.mapTask)
	return w, nil
}

// Write adds a record. Afterwards the caller may reuse all that it passed.
func (w *Writer[K, V]) Write(key K, value V) error {
	if w.due() {
		if err := w.poll(); err != nil {
			return err
		}
	}
	w.busy = true
	buf, err := w.key.Append(w.batch.next(), key)
	if err != nil {
		return w.failIn("encoding a key", err)
	}
	span := w.batch.keyed(buf, byEncoding)
	if w.keys.partition == nil {
		span.Partition = w.partitioner.Partition(key, w.keys.group(span.Key(buf)))
		if uint(span.Partition) >= uint(w.partitions) {
			return w.fail(w.outOfRange(span.Partition))
		}
	}
	if w.values == nil {
		buf, err = w.value.Append(buf, value)
	} else if w.values.values[w.batch.count] = value; w.values.shared {
		err = w.values.unshare(&w.batch)
	}
	if err != nil {
		return w.failIn("encoding a value", err)
	}
	if w.batch.add(buf) {
		return w.leaveFull()
	}
	w.leave()
	return nil
}

// WriteAll writes each record of a sequence, and stops at the first error.
func (w *Writer[K, V]) WriteAll(records iter.Seq2[K, V]) error {
	for key, value := range records {
		if err := w.Write(key, value); err != nil {
			return err
		}
	}
	return nil
}

// WriteRaw adds a record that the caller has encoded, with the dependency's serializers, and partitioned.
// The key's encoding is that of the serializer's Key form.
func (w *Writer[K, V]) WriteRaw(partition int, key, value []byte) error {
	if w.due() {
		if err := w.poll(); err != nil {
			return err
		}
	}
	w.busy = true
	if uint(partition) >= uint(w.partitions) {
		return w.fail(w.outOfRange(partition))
	}
	if !w.value.Relocatable() {
		return w.fail(errNotRaw(w.value))
	}
	if err := record.CheckSize(key, value); err != nil {
		return w.fail(err)
	}
	buf := append(w.batch.next(), key...)
	span := w.batch.keyed(buf, partition)
	if w.values == nil {
		buf = append(buf, value...)
	} else {
		if w.keys.partition != nil && w.keys.partition(key) == partition {
			span.Partition = byEncoding // so that it meets the same key from Write
		}
		if err := w.values.decode(&w.batch, value); err != nil {
			return w.failIn("decoding a value", err)
		}
	}
	if w.batch.add(buf) {
		return w.leaveFull()
	}
	w.leave()
	return nil
}

func errNotRaw[V any](value codec.Serializer[V]) error {
	return fmt.Errorf("raw calls need a relocatable serializer, which %s is not", value.Name())
}

// Commit publishes the output, whole, and ends the writer. If an earlier attempt at this map task has committed,
// that one stands, and Commit returns its status: with ErrChanged, unless both wrote the same records.
func (w *Writer[K, V]) Commit() (MapStatus, error) { return w.commit() }

// Abort ends the writer and removes all that it wrote. It does nothing after Commit.
func (w *Writer[K, V]) Abort() { w.abort(errAborted) }

// Metrics returns what the task has done so far.
func (w *Writer[K, V]) Metrics() Metrics { return w.metrics() }
