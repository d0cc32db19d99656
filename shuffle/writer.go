package shuffle

import (
	"context"
	"fmt"
	"iter"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// mapSide is the half of a handle that writes.
type mapSide[K, V any] struct {
	s        *shuffle
	keys     *keying[K]
	value    codec.Serializer[V]
	combiner func(*mapTask) combiner[V] // nil unless map tasks combine
}

// A Writer takes one map task's records. It is for one goroutine. Its first error sticks, and frees all that it holds.
type Writer[K, V any] struct {
	mapTask
	keys     keying[K]
	value    codec.Serializer[V]
	combiner combiner[V]
	scratch  []byte // room for a header, then the record being encoded
}

// NewWriter starts an attempt at a map task, which works until ctx ends. Defer its Abort.
func (h *mapSide[K, V]) NewWriter(ctx context.Context, mapID int) (*Writer[K, V], error) {
	w := &Writer[K, V]{keys: *h.keys, value: h.value.Private(), scratch: make([]byte, record.MaxHeader, 512)}
	if err := w.begin(ctx, h.s, mapID); err != nil {
		return nil, annotate(h.s.id, err)
	}
	switch {
	case h.combiner != nil:
		w.combiner = h.combiner(&w.mapTask)
		w.buffer = w.combiner
		return w, nil
	case !w.value.Relocatable():
		w.export = newExporter(&w.mapTask, w.value)
	}
	switch h.s.kind {
	case Bypass:
		w.records = newBypass(&w.mapTask)
	case Serialized:
		w.records = newSerialized(&w.mapTask)
	case Base:
		w.records = newBase(&w.mapTask)
	}
	w.buffer = w.records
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
	buf, err := w.keys.serializer.Append(w.scratch, key)
	if err != nil {
		return w.fail(fmt.Errorf("encoding a key: %w", err))
	}
	encodedKey := buf[record.MaxHeader:]
	partition := w.keys.partitioner.Partition(key, w.keys.group(encodedKey))
	if uint(partition) >= uint(w.partitions) {
		return w.fail(w.outOfRange(partition))
	}
	if w.combiner != nil {
		w.keep(buf)
		return w.leave(w.combiner.add(partition, encodedKey, value))
	}
	if buf, err = w.value.Append(buf, value); err != nil {
		return w.fail(fmt.Errorf("encoding a value: %w", err))
	}
	w.keep(buf)
	return w.leave(w.add(partition, buf, len(encodedKey)))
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
	if w.combiner != nil {
		decoded, err := w.value.Decode(value)
		if err != nil {
			return w.fail(fmt.Errorf("decoding a value: %w", err))
		}
		return w.leave(w.combiner.add(partition, key, decoded))
	}
	buf := append(append(w.scratch, key...), value...)
	w.keep(buf)
	return w.leave(w.add(partition, buf, len(key)))
}

func errNotRaw[V any](value codec.Serializer[V]) error {
	return fmt.Errorf("raw calls need a relocatable serializer, which %s is not", value.Name())
}

// keep makes buf the scratch buffer if a record has outgrown that.
func (w *Writer[K, V]) keep(buf []byte) {
	if cap(buf) > cap(w.scratch) {
		w.grow(buf)
	}
}

func (w *Writer[K, V]) grow(buf []byte) {
	w.Memory.Work.Charge(int64(cap(buf) - cap(w.scratch)))
	w.scratch = buf[:record.MaxHeader]
}

// Commit publishes the output, whole, and ends the writer. If an earlier attempt at this map task
// has committed, that one stands, and Commit returns its status.
func (w *Writer[K, V]) Commit() (MapStatus, error) { return w.commit() }

// Abort ends the writer and removes all that it wrote. It does nothing after Commit.
func (w *Writer[K, V]) Abort() { w.abort(errAborted) }

// Metrics returns what the task has done so far.
func (w *Writer[K, V]) Metrics() Metrics { return w.metrics() }
