package shuffle

import (
	"context"
	"sync"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/column"
	"github.com/sortshuffle/sortshuffle/internal/deep"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// reduceSide is the half of a handle that reads.
type reduceSide[K, V any] struct {
	s       *shuffle
	keys    *keying[K]
	value   codec.Serializer[V]
	columns *column.Schema // of what is read, which may be folded from what is stored
	folds   bool
	steps   func() valueSteps[V]
	ended   *sync.Pool // of *decoders[K, V]
}

// A Reader pulls one reduce task's records. It is for one goroutine.
// Its first error sticks, after which the caller must discard what it has read.
type Reader[K, V any] struct {
	reduceTask
	decoders[K, V]
}

// Read calls f on each record in the partitions from (inclusive) to (exclusive) of the given map outputs,
// and stops at the first error. Keys and values are f's to keep.
//
// Records come by map ID, then by partition, then as written; or, if the shuffle sorts or combines, by key.
func (h *reduceSide[K, V]) Read(ctx context.Context, statuses []MapStatus, from, to int, f func(key K, value V) error) error {
	return h.ReadPart(ctx, statuses, Part{From: from, To: to}, f)
}

// ReadRaw is Read without decoding. It lends key and value until f returns.
func (h *reduceSide[K, V]) ReadRaw(ctx context.Context, statuses []MapStatus, from, to int, f func(key, value []byte) error) error {
	if !h.value.Relocatable() {
		return annotate(h.s.id, errNotRaw(h.value))
	}
	r, err := h.Open(ctx, statuses, from, to)
	if err != nil {
		return err
	}
	defer r.Close()
	r.wantRaw()
	return r.task.Each(f)
}

// Open returns a reader of what Read would give. It must be closed.
func (h *reduceSide[K, V]) Open(ctx context.Context, statuses []MapStatus, from, to int) (*Reader[K, V], error) {
	return h.OpenPart(ctx, statuses, Part{From: from, To: to})
}

// open starts a read. One that is grouped or folded needs equal keys side by side.
func (h *reduceSide[K, V]) open(ctx context.Context, wanted selection, grouped bool, order keyOrder[K]) (*Reader[K, V], error) {
	r, value := new(Reader[K, V]), h.value.Stream()
	if sorts := grouped || h.folds || h.s.sorted; sorts || wanted.keep != nil {
		steps := h.steps()
		value, r.relocate = steps.result, steps.relocate
		if sorts {
			r.sorting = h.sorting(steps, grouped || h.folds, order)
		}
	}
	r.key, r.value = newDecoder(h.keys.serializer, h.columns, false), newDecoder(value, h.columns, true)
	r.batchSize = h.columns.BatchSize()
	if err := r.open(ctx, h.s, wanted); err != nil {
		return nil, annotate(h.s.id, err)
	}
	return r, nil
}

func (h *reduceSide[K, V]) sorting(steps valueSteps[V], grouped bool, order keyOrder[K]) *sorting {
	after := func(ctx context.Context, work *memory.Account, sorted record.Cursor) record.Cursor {
		if order.compare != nil {
			sorted = &orderCheck[K]{in: sorted, decoder: newSlabDecoder(h.keys.serializer), compare: order.compare}
		}
		if h.folds {
			return steps.fold(ctx, work, sorted)
		}
		return sorted
	}
	return &sorting{order: order.merging(h.keys.serializer, grouped), grows: h.folds && !deep.Flat[V](), after: after}
}

// Next returns the next record, which is the caller's to keep, and io.EOF after the last.
func (r *Reader[K, V]) Next() (key K, value V, err error) {
	k, v, err := r.next()
	if err != nil {
		return key, value, err
	}
	return *k, *v, nil
}

// NextSlice is Next for as many records as were decoded together, which is faster. There is at least one.
// It lends the two slices until the reader's next call, and what they hold is the caller's to keep.
func (r *Reader[K, V]) NextSlice() (keys []K, values []V, err error) {
	t := &r.task
	if err := t.Fill(); err != nil {
		return nil, nil, err
	}
	if _, _, err := r.next(); err != nil {
		return nil, nil, err
	}
	keys, values = r.key.after(t.Records-1), r.value.after(t.Records-1)
	n := min(len(keys), len(values))
	t.Records += int64(len(t.Output.TakeUpTo(n - 1)))
	return keys[:n:n], values[:n:n], nil
}

// next lends the next record, which spares a large one a copy.
func (r *Reader[K, V]) next() (key *K, value *V, err error) {
	if !r.task.Ready() {
		if err := r.task.Fill(); err != nil {
			return nil, nil, err
		}
	}
	r.task.Take()
	key, value = r.key.decoded(r.task.Records), r.value.decoded(r.task.Records)
	if key != nil && value != nil {
		return key, value, nil
	}
	if key, err = r.key.decode(&r.reduceTask); err != nil {
		return nil, nil, err
	}
	value, err = r.value.decode(&r.reduceTask)
	return key, value, err
}

// each calls f on every record, and closes the reader.
func (r *Reader[K, V]) each(f func(K, V) error) error {
	defer r.Close()
	for {
		key, value, err := r.next()
		if err != nil {
			return record.Ended(err)
		}
		if err := f(*key, *value); err != nil {
			return err
		}
		if err := r.eachDecoded(f); err != nil {
			return err
		}
	}
}

// eachDecoded goes on through the records that need neither decoding nor a poll.
func (r *Reader[K, V]) eachDecoded(f func(K, V) error) error {
	t := &r.task
	keys, values := r.key.after(t.Records), r.value.after(t.Records)
	for i := range min(len(keys), len(values), t.Coming()) {
		if t.Stopped() {
			break
		}
		t.Take()
		if err := f(keys[i], values[i]); err != nil {
			return err
		}
	}
	return nil
}

// NextRaw is Next without decoding. It lends key and value until the reader's next call.
func (r *Reader[K, V]) NextRaw() (key, value []byte, err error) {
	if !r.raw && r.shuffle != nil {
		if !r.value.serializer.Relocatable() {
			return nil, nil, r.task.Fail(errNotRaw(r.value.serializer.Serializer))
		}
		r.wantRaw()
	}
	return r.task.Next()
}

// Close frees all that the reader holds. It returns nil, and closing again does nothing.
func (r *Reader[K, V]) Close() error {
	r.task.Abort(errReaderClosed)
	return nil
}

// Metrics returns what the task has done so far.
func (r *Reader[K, V]) Metrics() Metrics { return r.metrics() }
