package pipeline

import (
	"context"
	"errors"
	"iter"
	"reflect"
	"slices"
	"strconv"

	"github.com/sortshuffle/sortshuffle/shuffle"
)

// Each runs a plan and calls f on its items, in order and on the caller's goroutine. It returns f's first error as it is.
// The functions of the steps after the plan's last shuffle run on that goroutine too: EachPart gives them all the cores.
func Each[T any](ctx context.Context, m *shuffle.Manager, d Dataset[T], f func(T) error) error {
	sink := newDataset[T](after(d, "Each"), nil).step
	return consume(ctx, m, d, func(r *run, items source[T]) error {
		items, stop := readAhead(r, sink, items)
		defer stop()
		return r.eachPart(sink, items.parts, 1, func(t *task, part int) error {
			return items.read(t, part, func(item T) error {
				t.at = sink
				return t.stop(f(item))
			})
		})
	})
}

var (
	errEnough     = errors.New("pipeline: no more items are wanted")
	errSecondLoop = errors.New("the items stream, so they take one loop; to go over them again, collect them in a slice")
)

// EachPart runs a plan and calls f on several of its parts at once. One after another, from 0 on, the parts have the items
// in order. How many there are depends on the data, the budget and the cores. It returns f's first error as it is.
//
// The items take one loop. If making them fails, their last pair holds the error, and the run fails whatever f returns.
func EachPart[T any](ctx context.Context, m *shuffle.Manager, d Dataset[T], f func(part int, items iter.Seq2[T, error]) error) error {
	sink := newDataset[T](after(d, "EachPart"), nil).step
	return consume(ctx, m, d, func(r *run, items source[T]) error {
		return r.eachPart(sink, items.parts, r.parallelism, func(t *task, part int) error {
			return t.stop(f(part, items.sequence(t, sink, part)))
		})
	})
}

// sequence returns a part's items, for a sink's one loop.
func (src source[T]) sequence(t *task, sink *step, part int) iter.Seq2[T, error] {
	looped := false
	return func(yield func(T, error) bool) {
		var none T
		if looped {
			yield(none, t.fail(sink, errSecondLoop))
			return
		}
		looped = true
		more := src.readWhile(t, part, func(item T) bool {
			t.at = sink
			return yield(item, nil)
		})
		t.at = sink
		if more && t.err != nil {
			yield(none, t.err)
		}
	}
}

// readWhile reads a part until f reports false, and returns f's last result. An error sticks to the task, but that stop does not.
func (src source[T]) readWhile(t *task, part int, f func(T) bool) (more bool) {
	more = true
	var failure error
	_ = t.fail(t.at, src.read(t, part, func(item T) error {
		if more = f(item); more {
			return nil
		}
		failure = t.err
		return t.stop(errEnough)
	}))
	if !more {
		t.err = failure
	}
	return more
}

// Collect runs a plan and returns its items, which are outside the budget.
func Collect[T any](ctx context.Context, m *shuffle.Manager, d Dataset[T]) ([]T, error) {
	sink := newDataset[T](after(d, "Collect"), nil).step
	var parts [][]T
	err := consume(ctx, m, d, func(r *run, items source[T]) error {
		parts = make([][]T, items.parts)
		return r.eachPart(sink, items.parts, r.parallelism, func(t *task, part int) error {
			return items.appendTo(t, part, &parts[part])
		})
	})
	if err != nil {
		return nil, err
	}
	return slices.Concat(parts...), nil
}

func (src source[T]) appendTo(t *task, part int, items *[]T) error {
	own := *items // which shares no cache line with another task's
	defer func() { *items = own }()
	return src.read(t, part, func(item T) error {
		own = append(own, item)
		return nil
	})
}

func consume[T any](ctx context.Context, m *shuffle.Manager, d Dataset[T], use func(*run, source[T]) error) error {
	return execute(ctx, m, d.step, func(r *run) opener[T] { return planInput(r, d) }, use)
}

var errReleased = errors.New("its items have been released")

// Keep runs a plan and stores its items in the manager, in memory while they fit. It returns them as a dataset
// for any number of later runs, until release is called or the manager is closed.
func Keep[T any](ctx context.Context, m *shuffle.Manager, d Dataset[T]) (kept Dataset[T], release func() error, _ error) {
	sink := newDataset[T](after(d, "Keep"), nil).step
	var st store[T]
	plan := func(r *run) opener[T] {
		st = newStore[T](r, sink)
		return st.of(planInput(r, d))
	}
	err := execute(ctx, m, d.step, plan, func(r *run, _ source[T]) error {
		r.stages = slices.DeleteFunc(r.stages, func(o *outputs) bool { return o == st.outputs })
		return nil
	})
	if err != nil {
		return kept, releaseNothing, err
	}
	return keptDataset(st.handle, st.outputs, sink.site), st.remove, nil
}

// keptDataset refers to nothing of the plan that made its items, so that a loop's earlier rounds can be collected.
func keptDataset[T any](h handle[struct{}, T, T], o *outputs, site uintptr) Dataset[T] {
	s := &step{kind: "Keep", site: site, items: reflect.TypeFor[T](), rereads: true}
	s.identify = func(*run) string { return strconv.Itoa(h.ID()) }
	return Dataset[T]{s, func(r *run, s *step) opener[T] {
		r.refuseOnCluster(s, "use the dataset that was given to Keep")
		if o.removed.Load() {
			r.refuse(s, errReleased)
		}
		return ready(storedItems(s, h, o))
	}}
}
