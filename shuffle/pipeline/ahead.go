package pipeline

import (
	"context"

	"github.com/sortshuffle/sortshuffle/internal/fork"
)

// readAhead returns a source for one goroutine that reads the parts in order. Other cores meanwhile
// sort and decode the next ones, where those are known to be small. Call stop at the end.
func readAhead[T any](r *run, sink *step, in source[T]) (_ source[T], stop func()) {
	if in.weigh == nil || r.parallelism == 1 {
		return in, func() {}
	}
	type slot struct {
		items  []T
		reader fork.Group
	}
	slots, started := make([]slot, r.parallelism+1), 0
	small := func(part int) bool { return in.weigh(part) <= r.memory/int64(4*len(slots)) }
	ctx, cancel := context.WithCancel(r.ctx)
	start := func(part int) {
		own := &slots[part%len(slots)]
		own.items = own.items[:0]
		own.reader.Go(func() error {
			return r.task(ctx, sink, func(t *task) error { return in.appendTo(t, part, &own.items) })
		})
	}
	out := in
	out.read = func(t *task, part int, emit func(T) error) error {
		for ; started < min(part+len(slots), in.parts); started++ {
			if small(started) {
				start(started)
			}
		}
		if !small(part) {
			return in.read(t, part, emit)
		}
		own := &slots[part%len(slots)]
		if err := own.reader.Wait(); err != nil {
			return t.stop(err)
		}
		return emitAll(t, own.items, emit)
	}
	return out, func() {
		cancel()
		for i := range slots {
			slots[i].reader.Abandon()
		}
	}
}
