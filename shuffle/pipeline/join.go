package pipeline

import (
	"cmp"
	"reflect"

	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/dag"
)

// Join returns what f makes of each pair of a left and a right item that have equal keys. Each left item of a key,
// in the order of the input, meets the right ones in theirs. Either side of a key may be larger than memory.
// An item may come in several calls, so f must not change what it refers to.
func Join[L, R, K, U any](l Dataset[L], r Dataset[R], leftKey func(L) K, rightKey func(R) K, f func(L, R) U) Dataset[U] {
	j := join[L, R, K, U]{l, r, leftKey, rightKey}
	return newDataset(j.step("Join", reflect.ValueOf(f)), j.plan(func(t *task, s *step, p joinPart[K, L, R], emit func(U) error) error {
		return shuffle.JoinPart(t.ctx, p.left, p.right, p.parts, func(_ K, left L, right R) error {
			err := emit(f(left, right))
			t.at = s
			return err
		})
	}))
}

// LeftJoin is Join that also gives f each left item that has no match, with nil for the right.
func LeftJoin[L, R, K, U any](l Dataset[L], r Dataset[R], leftKey func(L) K, rightKey func(R) K, f func(L, *R) U) Dataset[U] {
	j := join[L, R, K, U]{l, r, leftKey, rightKey}
	return newDataset(j.step("LeftJoin", reflect.ValueOf(f)), j.outer(func(left *L, right *R, emit func(U) error) error {
		if left == nil {
			return nil
		}
		return emit(f(*left, right))
	}))
}

// FullJoin is Join that also gives f each item of either side that has no match, with nil for the other.
func FullJoin[L, R, K, U any](l Dataset[L], r Dataset[R], leftKey func(L) K, rightKey func(R) K, f func(*L, *R) U) Dataset[U] {
	j := join[L, R, K, U]{l, r, leftKey, rightKey}
	return newDataset(j.step("FullJoin", reflect.ValueOf(f)), j.outer(func(left *L, right *R, emit func(U) error) error {
		return emit(f(left, right))
	}))
}

type join[L, R, K, U any] struct {
	left     Dataset[L]
	right    Dataset[R]
	leftKey  func(L) K
	rightKey func(R) K
}

// A joinPart is what one task of a join reads.
type joinPart[K, L, R any] struct {
	left  shuffle.Side[K, L]
	right shuffle.Side[K, R]
	parts shuffle.PartPair
}

func (j join[L, R, K, U]) step(kind string, f reflect.Value) step {
	functions := []reflect.Value{reflect.ValueOf(j.leftKey), reflect.ValueOf(j.rightKey), f}
	return step{kind: kind, inputs: []*step{j.left.step, j.right.step}, functions: functions}
}

func (j join[L, R, K, U]) outer(f func(*L, *R, func(U) error) error) func(*run, *step) opener[U] {
	return j.plan(func(t *task, s *step, p joinPart[K, L, R], emit func(U) error) error {
		emit = guard(t, s, emit)
		return shuffle.OuterJoinPart(t.ctx, p.left, p.right, p.parts, func(_ K, left *L, right *R) error { return f(left, right, emit) })
	})
}

func (j join[L, R, K, U]) plan(read func(*task, *step, joinPart[K, L, R], func(U) error) error) func(*run, *step) opener[U] {
	return func(r *run, s *step) opener[U] {
		left := &joinSide[K, L]{input: planInput(r, j.left), key: j.leftKey}
		right := &joinSide[K, R]{input: planInput(r, j.right), key: j.rightKey}
		keys := keysOf[K](r, s)
		left.stage = newStage(r, s, plain(byHash(keys, valuesOf[L](r, s))))
		right.stage = newStage(r, s, plain(byHash(keys, valuesOf[R](r, s))))
		left.role, right.role = ", left side", ", right side"
		return func() (source[U], error) {
			if err := writeSides(left, right); err != nil {
				return source[U]{}, err
			}
			_, leftRaw, _ := left.totals()
			_, rightRaw, _ := right.totals()
			leftSide, rightSide := left.handle.Side(left.statuses), right.handle.Side(right.statuses)
			target := r.partBytes(leftRaw+rightRaw, len(left.statuses)+len(right.statuses))
			parts, err := decide(r, func() ([]shuffle.PartPair, error) {
				return shuffle.PlanJoin(r.ctx, leftSide, rightSide, r.joinPlan(), target)
			})
			return source[U]{
				parts: len(parts), bytes: leftRaw + rightRaw, reads: []dag.Read{left.readBy(len(parts)), right.readBy(len(parts))},
				release: func() error { return cmp.Or(left.remove(), right.remove()) },
				read: func(t *task, part int, emit func(U) error) error {
					t.at = s
					return t.fail(s, read(t, s, joinPart[K, L, R]{leftSide, rightSide, parts[part]}, emit))
				},
			}, r.blame(s, err)
		}
	}
}

// joinPlan returns which sides of a hot key may be divided. Dividing the right side picks left records by their places,
// which an output that is made again on a cluster is not checked to keep.
func (r *run) joinPlan() shuffle.JoinType {
	if r.cluster != nil {
		return shuffle.LeftOuter
	}
	return shuffle.Inner
}

// A joinSide is the stage of one of a join's inputs.
type joinSide[K, T any] struct {
	*stage[K, T, T]
	input   opener[T]
	key     func(T) K
	items   source[T]
	written bool
}

// writeSides opens both inputs before it writes either, since both need the same partitions.
func writeSides[K, L, R any](left *joinSide[K, L], right *joinSide[K, R]) error {
	for _, i := range left.step.deepestFirst() {
		if err := [...]func() error{left.openInput, right.openInput}[i](); err != nil {
			return err
		}
	}
	partitions := left.run.partitions(left.items.bytes + right.items.bytes)
	if err := left.write(partitions); err != nil {
		return err
	}
	return right.write(partitions)
}

func (side *joinSide[K, T]) openInput() (err error) {
	if side.run.cluster != nil { // where all stages have the same partitions
		side.written = true
		return fill(side.stage, side.input, keyedBy(side.step, side.key))
	}
	if side.written = side.resume(); !side.written {
		side.items, err = side.input()
	}
	return err
}

func (side *joinSide[K, T]) write(partitions int) error {
	if side.written {
		return nil
	}
	return write(side.stage, side.items, partitions, keyedBy(side.step, side.key))
}
