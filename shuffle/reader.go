package shuffle

import (
	"context"
	"errors"
	"fmt"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/deep"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// reduceSide is the half of a handle that reads.
type reduceSide[K, V any] struct {
	s      *shuffle
	keys   *keying[K]
	value  codec.Serializer[V]
	folds  bool
	stages func() stages[V]
}

// A Reader pulls one reduce task's records. It is for one goroutine.
// Its first error sticks, after which the caller must discard what it has read.
type Reader[K, V any] struct {
	reduceTask
	key   keeper[K]
	value keeper[V]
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
	return r.each(f)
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
	for {
		key, value, err := r.next()
		if err != nil {
			return record.Ended(err)
		}
		if err := f(key, value); err != nil {
			return err
		}
	}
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
	r := &Reader[K, V]{key: newKeeper(h.keys.serializer)}
	if grouped = grouped || h.folds; grouped || h.s.sorted {
		stages := h.stages()
		if fold := stages.after; compare != nil {
			stages.after = func(ctx context.Context, sorted record.Cursor) record.Cursor {
				return fold(ctx, &orderCheck[K]{in: sorted, keeper: newKeeper(h.keys.serializer), compare: compare})
			}
		}
		r.value = newKeeper(stages.value)
		r.sorting = &sorting{newOrder(h.keys.serializer, compare, grouped), h.folds && !deep.Flat[V](), stages.before, stages.after}
	} else {
		r.value = newKeeper(h.value.Stream())
	}
	if err := r.begin(ctx, h.s, statuses, from, to); err != nil {
		return nil, annotate(h.s.id, err)
	}
	return r, nil
}

// each calls f on every record, and closes the reader.
func (r *Reader[K, V]) each(f func(K, V) error) error {
	defer r.Close()
	for {
		key, value, err := r.Next()
		if err != nil {
			return record.Ended(err)
		}
		if err := f(key, value); err != nil {
			return err
		}
	}
}

// Next returns the next record, which is the caller's to keep, and io.EOF after the last.
func (r *Reader[K, V]) Next() (key K, value V, err error) {
	encodedKey, encodedValue, err := r.next()
	if err != nil {
		return key, value, err
	}
	r.busy = true
	if key, err = r.key.decode(encodedKey); err != nil {
		return key, value, r.undecodable("key", err)
	}
	if value, err = r.value.decode(encodedValue); err != nil {
		return key, value, r.undecodable("value", err)
	}
	r.busy = r.err != nil
	return key, value, nil
}

// undecodable names the map output too, if the serializer found damage that the format's blocks could not show.
func (t *reduceTask) undecodable(what string, err error) error {
	err = fmt.Errorf("decoding a %s: %w", what, err)
	if t.sorting == nil && errors.Is(err, ErrCorrupt) {
		err = t.fetcher.Blame(err)
	}
	return t.fail(err)
}

// NextRaw is Next without decoding. It lends key and value until the reader's next call.
func (r *Reader[K, V]) NextRaw() (key, value []byte, err error) {
	if r.shuffle != nil && !r.value.Relocatable() {
		return nil, nil, r.fail(errNotRaw(r.value.Serializer))
	}
	return r.next()
}

// Close frees all that the reader holds. It returns nil, and closing again does nothing.
func (r *Reader[K, V]) Close() error {
	r.abort(errReaderClosed)
	return nil
}

// Metrics returns what the task has done so far.
func (r *Reader[K, V]) Metrics() Metrics { return r.metrics() }
