package pipeline

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"github.com/sortshuffle/sortshuffle/shuffle/dag"
)

// Map returns what f makes of each item.
func Map[T, U any](d Dataset[T], f func(T) U) Dataset[U] {
	return newDataset(after(d, "Map", reflect.ValueOf(f)), func(r *run, s *step) opener[U] {
		return transform(planInput(r, d), func(t *task, emit func(U) error) func(T) error {
			return func(item T) error {
				t.at = s
				return emit(f(item))
			}
		})
	})
}

// Filter returns the items for which keep reports true.
func Filter[T any](d Dataset[T], keep func(T) bool) Dataset[T] {
	return newDataset(after(d, "Filter", reflect.ValueOf(keep)), func(r *run, s *step) opener[T] {
		return transform(planInput(r, d), func(t *task, emit func(T) error) func(T) error {
			return func(item T) error {
				t.at = s
				if !keep(item) {
					return nil
				}
				return emit(item)
			}
		})
	})
}

// FlatMap returns all that f emits for each item. It is also the step for a function that can fail.
func FlatMap[T, U any](d Dataset[T], f func(item T, emit func(U) error) error) Dataset[U] {
	return newDataset(after(d, "FlatMap", reflect.ValueOf(f)), func(r *run, s *step) opener[U] {
		open := transform(planInput(r, d), func(t *task, emit func(U) error) func(T) error {
			emit = guard(t, s, emit)
			return func(item T) error {
				t.at = s
				return t.fail(s, f(item, emit))
			}
		})
		return func() (source[U], error) {
			items, err := open()
			items.bytes = max(items.bytes, unknownSize) // an item may stand for a whole file
			return items, err
		}
	})
}

// transform returns a dataset that needs no shuffle of its own. For each part, into returns what takes the input's items.
func transform[T, U any](input opener[T], into func(t *task, emit func(U) error) func(T) error) opener[U] {
	return func() (source[U], error) {
		in, err := input()
		return transformed(in, into), err
	}
}

func transformed[T, U any](in source[T], into func(t *task, emit func(U) error) func(T) error) source[U] {
	read := func(t *task, part int, emit func(U) error) error { return in.read(t, part, into(t, emit)) }
	return source[U]{parts: in.parts, read: read, bytes: in.bytes, reads: in.reads, release: in.release}
}

// Concat returns the items of one dataset after another.
func Concat[T any](ds ...Dataset[T]) Dataset[T] {
	ds = slices.Clone(ds)
	s := step{kind: "Concat"}
	for _, d := range ds {
		s.inputs = append(s.inputs, d.step)
	}
	return newDataset(s, func(r *run, s *step) opener[T] {
		openers := make([]opener[T], len(ds))
		for i, d := range ds {
			openers[i] = planInput(r, d)
		}
		return func() (_ source[T], err error) {
			sources := make([]source[T], len(ds))
			for _, i := range s.deepestFirst() {
				if sources[i], err = openers[i](); err != nil {
					return source[T]{}, err
				}
			}
			return concatenated(sources), nil
		}
	})
}

// deepestFirst returns the order in which to open a step's inputs. Otherwise a shallow input
// of each round of a loop would wait on disk for all the rounds before it.
func (s *step) deepestFirst() []int {
	order := make([]int, len(s.inputs))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(s.inputs[b].depth, s.inputs[a].depth) })
	return order
}

func concatenated[T any](sources []source[T]) (all source[T]) {
	var ends []int
	for _, src := range sources {
		for _, read := range src.reads {
			read.From, read.To = all.parts+read.From, all.parts+read.To
			all.reads = append(all.reads, read)
		}
		all.parts += src.parts
		all.bytes += src.bytes
		ends = append(ends, all.parts)
	}
	all.read = func(t *task, part int, emit func(T) error) error {
		i, _ := slices.BinarySearch(ends, part+1)
		return sources[i].read(t, part-ends[i]+sources[i].parts, emit)
	}
	all.release = func() (err error) {
		for _, src := range sources {
			err = cmp.Or(err, src.release())
		}
		return err
	}
	return all
}

// Take returns the first n items. Straight after SortBy it gives the top n, and spares the sort most of the others.
func Take[T any](d Dataset[T], n int) Dataset[T] {
	s := after(d, "Take")
	s.identify = func(*run) string { return strconv.Itoa(n) }
	return newDataset(s, func(r *run, s *step) opener[T] {
		if n < 0 {
			r.refuse(s, fmt.Errorf("cannot take %d items", n))
		}
		r.limits[d.step] = n
		input := planInput(r, d)
		return func() (source[T], error) {
			in, err := input()
			read := func(t *task, _ int, emit func(T) error) error { return in.readFirst(t, n, emit) }
			first := source[T]{parts: 1, read: read, bytes: in.bytes, release: in.release}
			for _, read := range in.reads {
				first.reads = append(first.reads, dag.Read{Input: read.Input, To: 1})
			}
			return first, err
		}
	})
}

func (src source[T]) readFirst(t *task, n int, emit func(T) error) error {
	for part := 0; part < src.parts && n > 0 && t.err == nil; part++ {
		src.readWhile(t, part, func(item T) bool {
			n--
			return emit(item) == nil && n > 0
		})
	}
	return t.err
}
