package shuffle

import (
	"context"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/deep"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// reduceSide is the half of a handle that reads.
type reduceSide[K, V any] struct {
	s     *shuffle
	keys  *keying[K]
	value codec.Serializer[V]
	folds bool
	steps func() valueSteps[V]
}

// A Reader pulls one reduce task's records. It is for one goroutine.
// Its first error sticks, after which the caller must discard what it has read.
type Reader[K, V any] struct {
	reduceTask
	key   slabDecoder[K]
	value slabDecoder[V]
}

// Read calls f on each record in the partitions from (inclusive) to (exclusive) of the given map outputs,
// and stops at the first error. Keys and values are f's to keep.
//
// Records come by map ID, then by partition, then as written; or, if the shuffle sorts or combines, by key.
func (h *reduceSide[K, V]) Read(ctx context.Context, statuses []MapStatus, from, to int, f func(key K, value V) error) error {
	r, err := h.Open(ctx, statuses, from, to)
	if err != nil {
		return err
	}
	defer r.Close()
	return record.Each(r.Next, f)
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
	return record.Each(r.task.Next, f)
}

// Open returns a reader of what Read would give. It must be closed.
func (h *reduceSide[K, V]) Open(ctx context.Context, statuses []MapStatus, from, to int) (*Reader[K, V], error) {
	statuses, err := h.s.checkStatuses(statuses)
	if err != nil {
		return nil, annotate(h.s.id, err)
	}
	return h.open(ctx, statuses, from, to, false, h.keys.compare)
}

// open takes checked statuses. A read that is grouped or folded needs equal keys side by side.
func (h *reduceSide[K, V]) open(ctx context.Context, statuses []MapStatus, from, to int, grouped bool, compare func(a, b K) int) (*Reader[K, V], error) {
	r := &Reader[K, V]{key: newSlabDecoder(h.keys.serializer)}
	if grouped || h.folds || h.s.sorted {
		steps := h.steps()
		r.value, r.sorting = newSlabDecoder(steps.result), h.sorting(steps, grouped || h.folds, compare)
	} else {
		r.value = newSlabDecoder(h.value.Stream())
	}
	if err := r.open(ctx, h.s, statuses, from, to); err != nil {
		return nil, annotate(h.s.id, err)
	}
	return r, nil
}

func (h *reduceSide[K, V]) sorting(steps valueSteps[V], grouped bool, compare func(a, b K) int) *sorting {
	after := func(ctx context.Context, work *memory.Account, sorted record.Cursor) record.Cursor {
		if compare != nil {
			sorted = &orderCheck[K]{in: sorted, decoder: newSlabDecoder(h.keys.serializer), compare: compare}
		}
		if h.folds {
			return steps.fold(ctx, work, sorted)
		}
		return sorted
	}
	return &sorting{newOrder(h.keys.serializer, compare, grouped), h.folds && !deep.Flat[V](), steps.relocate, after}
}

// Next returns the next record, which is the caller's to keep, and io.EOF after the last.
func (r *Reader[K, V]) Next() (key K, value V, err error) {
	encodedKey, encodedValue, err := r.task.Next()
	if err != nil {
		return key, value, err
	}
	r.task.Enter()
	if key, err = r.key.decode(encodedKey); err != nil {
		return key, value, r.undecodable("key", err)
	}
	if value, err = r.value.decode(encodedValue); err != nil {
		return key, value, r.undecodable("value", err)
	}
	r.task.Leave()
	return key, value, nil
}

// NextRaw is Next without decoding. It lends key and value until the reader's next call.
func (r *Reader[K, V]) NextRaw() (key, value []byte, err error) {
	if r.shuffle != nil && !r.value.Relocatable() {
		return nil, nil, r.task.Fail(errNotRaw(r.value.Serializer))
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
