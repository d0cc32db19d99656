package shuffle

import (
	"cmp"
	"context"
	"fmt"

	"github.com/sortshuffle/sortshuffle/internal/deep"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/internal/task"
	"github.com/sortshuffle/sortshuffle/spill"
)

// A heldGroup holds a group's values for a join to read many times: the first ones decoded, and any others on disk.
type heldGroup[K, V any] struct {
	ctx       context.Context
	source    *groups[K, V]
	values    []V
	limit     int64 // bytes
	estimator deep.Estimator[V]
	overflow  *task.Task // its own, since the reader's ends with its last record
	rest      *spill.Run
}

// hold takes what is left of the current group.
func (h *heldGroup[K, V]) hold(s *groups[K, V]) error {
	if h.source == nil {
		mem := s.reader.task.Memory
		h.source, h.limit, h.estimator.Decode = s, int64(mem.Portion(16, 16<<10, 4<<20)), s.reader.value.serializer.Decode
		mem.Work.Charge(h.limit)
	}
	for bytes := int64(0); bytes < h.limit; {
		value := s.nextValue()
		if value == nil {
			return record.Ended(s.err)
		}
		h.values = append(h.values, *value)
		bytes += 2*memory.SizeOf[V](1) + 1                         // as append leaves room
		if len(h.values) > 1 || len(s.value) > record.BatchBytes { // a lone small value is the usual case, and not worth weighing
			bytes += int64(h.estimator.Estimate(value, s.value).Bytes)
		}
	}
	if !s.inGroup() {
		return record.Ended(s.err)
	}
	return h.spillRest(s)
}

func (h *heldGroup[K, V]) spillRest(s *groups[K, V]) (err error) {
	owner := s.reader.shuffle
	h.overflow = new(task.Task)
	h.overflow.Open(h.ctx, task.Config{Budget: owner.manager.budget, Area: owner.manager.area, Observer: task.Named("joining")})
	format := owner.format.WithColumns(nil)
	format.Layout = record.Pair
	h.rest, err = spill.NewSet(h.overflow, format).Write(0, func(w *spill.Writer) error {
		for ; s.inGroup(); s.taken = true {
			if err := w.Blocks.WriteRecord(0, nil, s.value); err != nil {
				return err
			}
		}
		return record.Ended(s.err)
	})
	return annotate(owner.id, err)
}

// each lends f the values.
func (h *heldGroup[K, V]) each(f func(*V) error) error {
	for i := range h.values {
		if err := f(&h.values[i]); err != nil {
			return err
		}
	}
	if h.rest == nil {
		return nil
	}
	reader, err := h.rest.Open()
	if err != nil {
		return err
	}
	defer reader.Close()
	var value V
	return record.EachBatch(reader.Records(), func(batch *record.Batch) (err error) {
		for i := 0; i < len(batch.Spans) && err == nil; i++ {
			if value, err = h.estimator.Decode(batch.Value(&batch.Spans[i])); err != nil {
				return fmt.Errorf("decoding a value: %w", err)
			}
			err = f(&value)
		}
		return cmp.Or(err, h.ctx.Err())
	})
}

// drop frees the values and their file.
func (h *heldGroup[K, V]) drop() {
	clear(h.values)
	h.values = h.values[:0]
	if h.overflow != nil {
		h.overflow.Abort(ErrClosed)
		h.overflow, h.rest = nil, nil
	}
}
