package pipeline

import (
	"iter"
	"reflect"

	"github.com/sortshuffle/sortshuffle/shuffle"
)

// GroupBy returns all that f emits for each key, given that key's items in the order of the input.
//
// The items stream, so a group may be far larger than memory. They take one loop, in part or whole, before f returns:
// a second fails the run. If reading them fails, the loop ends and so does the run, and emit passes nothing on.
func GroupBy[T, K, U any](d Dataset[T], key func(T) K, f func(key K, items iter.Seq[T], emit func(U) error) error) Dataset[U] {
	return newDataset(after(d, "GroupBy", reflect.ValueOf(key), reflect.ValueOf(f)), planGroups(d, key, f))
}

// FoldBy returns one pair for each key, whose value is what add makes of the zero A and each of the key's items in turn.
// An A is never stored, so it may be of any type, and one key's must fit in memory.
func FoldBy[T, K, A any](d Dataset[T], key func(T) K, add func(acc A, item T) A) Dataset[Pair[K, A]] {
	fold := func(key K, items iter.Seq[T], emit func(Pair[K, A]) error) error {
		var acc A
		for item := range items {
			acc = add(acc, item)
		}
		return emit(Pair[K, A]{key, acc})
	}
	return newDataset(after(d, "FoldBy", reflect.ValueOf(key), reflect.ValueOf(add)), planGroups(d, key, fold))
}

func planGroups[T, K, U any](d Dataset[T], key func(T) K, f func(K, iter.Seq[T], func(U) error) error) func(*run, *step) opener[U] {
	return func(r *run, s *step) opener[U] {
		input, exactKeys := planInput(r, d), exact[K]()
		st := newStage(r, s, plain(byHash(keysOf[K](r, s), valuesOf[T](r, s))))
		return unweighed(through(st, input, keyedBy(s, key), func(t *task, statuses []shuffle.MapStatus, from, to int, emit func(U) error) error {
			emit = guard(t, s, emit)
			return st.handle.ReadGroups(t.ctx, statuses, from, to, func(decoded K, records shuffle.Group[K, T]) error {
				g := &group[K, T]{task: t, step: s, records: records}
				if !exactKeys {
					_, item, err := records.Next()
					if err != nil {
						return err
					}
					g.first, decoded = &item, key(item)
				}
				return t.fail(s, f(decoded, g.items, emit))
			})
		}))
	}
}

// unweighed is for what a user's function emits, which may be lent, and of any size.
func unweighed[T any](open opener[T]) opener[T] {
	return func() (source[T], error) {
		items, err := open()
		items.weigh = nil
		return items, err
	}
}

// A group has one key's items, and fails its task where they cannot be given whole.
type group[K, T any] struct {
	task    *task
	step    *step
	first   *T // if it has been taken from the records
	records shuffle.Group[K, T]
	looped  bool
}

func (g *group[K, T]) items(yield func(T) bool) {
	if g.looped {
		_ = g.task.fail(g.step, errSecondLoop) // it sticks
		return
	}
	g.looped = true
	if g.first != nil && !yield(*g.first) {
		return
	}
	for item, err := range g.records.Values() {
		if g.task.fail(g.step, err) != nil || !yield(item) {
			return
		}
	}
}
