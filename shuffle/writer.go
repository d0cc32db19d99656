package shuffle

import (
	"context"
	"fmt"
	"iter"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/sorter/packed"
)

// mapSide is the half of a handle that writes.
type mapSide[K, V any] struct {
	s     *shuffle
	keys  *keying[K]
	value codec.Serializer[V]
	// combining, if set, gives a writer a buffer that combines.
	combining func(*Writer[K, V])
}

// A Writer takes one map task's records. It is for one goroutine. Its first error sticks, and frees all that it holds.
type Writer[K, V any] struct {
	mapTask
	key         codec.Serializer[K]
	value       codec.Serializer[V]
	partitioner partitioner.Partitioner[K]
	flatValues  []V                 // if set, takes the batch's values, which are combined without being encoded
	gob         *gobWriter[V]       // if set, encodes the values
	chosen      *chosenPartition[K] // the partitioner, if that is partitioner.Manual
}

// NewWriter starts an attempt at a map task, which works until ctx ends. Defer its Abort.
func (h *mapSide[K, V]) NewWriter(ctx context.Context, mapID int) (*Writer[K, V], error) {
	w := &Writer[K, V]{key: h.keys.serializer, value: h.value.Private(), partitioner: h.keys.taskPartitioner()}
	var manual bool
	if w.keys, manual = h.keys.forMap(mapID); manual {
		w.chosen = &chosenPartition[K]{w.partitioner, unchosen}
		w.partitioner = w.chosen
	}
	if err := w.open(ctx, h.s, mapID, h.combining != nil || !w.value.Relocatable()); err != nil {
		return nil, annotate(h.s.id, err)
	}
	if h.combining != nil {
		h.combining(w)
		return w, nil
	}
	f := framer{keys: &w.keys, layout: h.s.format.Layout}
	if !w.value.Relocatable() {
		w.gob = newGobWriter(&w.task, w.value)
		f.recode = w.gob.sink
	}
	if mem := w.task.Memory; h.s.kind == Bypass {
		w.buffer.writerBuffer = &bypass{framer: f, buckets: packed.NewBuckets(mem, w.keys.partitions), runs: w.buffer.runs}
	} else {
		w.buffer.writerBuffer = &serialized{framer: f, ctx: w.task.Ctx, records: packed.NewPartitioned(mem, w.keys.partitions)}
	}
	w.task.StartInput(&w.buffer, record.BatchSize)
	return w, nil
}

// Write adds a record. Afterwards the caller may reuse all that it passed.
func (w *Writer[K, V]) Write(key K, value V) error {
	t := &w.task
	if t.Due() {
		if err := t.Poll(); err != nil {
			return err
		}
	}
	t.Enter()
	bytes, err := w.key.Append(t.Input.Begin(), key)
	if err != nil {
		return w.failIn("encoding a key", err)
	}
	span := t.Input.EndKey(bytes, byEncoding)
	if w.keys.partition == nil {
		span.Partition = w.partitioner.Partition(key, w.keys.group(bytes[span.Start:len(bytes):len(bytes)]))
		if !w.keys.has(span.Partition) {
			return w.failToPartition(span.Partition)
		}
	}
	switch {
	case w.flatValues != nil:
		w.flatValues[len(t.Input.Spans)] = value
	case w.gob != nil:
		bytes, err = w.gob.append(bytes, value)
	default:
		bytes, err = w.value.Append(bytes, value)
	}
	if err != nil {
		return w.failIn("encoding a value", err)
	}
	t.Records++
	if t.Input.End(bytes) {
		return t.Flush(w.buffer.prepare)
	}
	t.Leave()
	return nil
}

func (w *Writer[K, V]) failToPartition(partition int) error {
	if w.chosen != nil {
		return w.task.Fail(fmt.Errorf("%w: call WritePartition", errUnchosen))
	}
	return w.task.Fail(w.keys.outOfRange(partition))
}

// WritePartition is Write under partitioner.Manual, to the partition that the caller chooses.
func (w *Writer[K, V]) WritePartition(partition int, key K, value V) error {
	switch {
	case w.chosen == nil:
		return w.refuse(errNotManual)
	case !w.keys.has(partition):
		return w.refuse(w.keys.outOfRange(partition))
	}
	w.chosen.partition = partition
	err := w.Write(key, value)
	w.chosen.partition = unchosen
	return err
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

// WriteSlice is Write for each key and the value at the same index, and a little faster.
func (w *Writer[K, V]) WriteSlice(keys []K, values []V) (err error) {
	if len(keys) != len(values) {
		return w.refuse(fmt.Errorf("WriteSlice has %d keys and %d values", len(keys), len(values)))
	}
	encodesOnly := w.keys.partition != nil && w.flatValues == nil && w.gob == nil
	for done, n := 0, 1; done < len(keys) && err == nil; done += n {
		if encodesOnly {
			n, err = w.fillBatch(keys[done:], values[done:])
		} else {
			err = w.Write(keys[done], values[done])
		}
	}
	return err
}

// fillBatch is one call for as many records as the batch takes, if they need nothing but encoding. It returns how many.
func (w *Writer[K, V]) fillBatch(keys []K, values []V) (n int, _ error) {
	t := &w.task
	if err := t.Poll(); err != nil {
		return 0, err
	}
	t.Enter()
	for i := range keys {
		bytes, err := w.key.Append(t.Input.Begin(), keys[i])
		if err != nil {
			return i, w.failIn("encoding a key", err)
		}
		t.Input.EndKey(bytes, byEncoding)
		if bytes, err = w.value.Append(bytes, values[i]); err != nil {
			return i, w.failIn("encoding a value", err)
		}
		t.Records++
		if t.Input.End(bytes) {
			return i + 1, t.Flush(w.buffer.prepare)
		}
	}
	t.Leave()
	return len(keys), nil
}

// WriteRaw adds a record that the caller has encoded, with the dependency's serializers, and partitioned.
// The key's encoding is that of the serializer's Key form. For partitions that no partitioner would give, use partitioner.Manual.
func (w *Writer[K, V]) WriteRaw(partition int, key, value []byte) (err error) {
	if err := w.enter(); err != nil {
		return err
	}
	switch {
	case !w.value.Relocatable():
		return w.task.Fail(errNotRaw(w.value))
	case w.flatValues == nil:
		return w.writeRaw(partition, key, value)
	}
	if w.flatValues[len(w.task.Input.Spans)], err = w.value.Decode(value); err != nil {
		return w.failIn("decoding a value", err)
	}
	return w.writeRaw(partition, key, nil)
}

// enter begins a call. Write spells it out, which saves a call for each record.
func (t *mapTask) enter() error {
	if t.task.Due() {
		if err := t.task.Poll(); err != nil {
			return err
		}
	}
	t.task.Enter()
	return nil
}

// refuse is a whole call that fails the task.
func (t *mapTask) refuse(cause error) error {
	if err := t.enter(); err != nil {
		return err
	}
	return t.task.Fail(cause)
}

// writeRaw is not generic, and so has the compiler export the small functions that Write needs inlined too.
func (t *mapTask) writeRaw(partition int, key, value []byte) error {
	if !t.keys.has(partition) {
		return t.task.Fail(t.keys.outOfRange(partition))
	}
	if err := record.CheckSize(key, value); err != nil {
		return t.task.Fail(err)
	}
	if t.shuffle.schema.Combined && t.keys.partition != nil && t.keys.partition(key) == partition {
		partition = byEncoding // so that it meets the same key from Write
	}
	bytes := append(t.task.Input.Begin(), key...)
	t.task.Input.EndKey(bytes, partition)
	t.task.Records++
	if t.task.Input.End(append(bytes, value...)) {
		return t.task.Flush(t.buffer.prepare)
	}
	t.task.Leave()
	return nil
}

func errNotRaw[V any](value codec.Serializer[V]) error {
	return fmt.Errorf("raw calls need a relocatable serializer, which %s is not", value.Name())
}

// Commit publishes the output, whole, and ends the writer. If an earlier attempt at this map task has committed,
// that one stands, and Commit returns its status: with ErrChanged, unless both wrote the same records.
func (w *Writer[K, V]) Commit() (MapStatus, error) { return w.commit() }

// Abort ends the writer and removes all that it wrote. It does nothing after Commit.
func (w *Writer[K, V]) Abort() { w.task.Abort(errAborted) }

// Metrics returns what the task has done so far.
func (w *Writer[K, V]) Metrics() Metrics { return w.metrics() }
