package shuffle

import "context"

// Join calls f on each pair of a left and a right record that have the same key, in a range of partitions.
// Keys come as in CoGroup, and each left record of a key meets the right ones in their order. Either side of
// a key may be larger than memory. A value may come in several calls, so f must not change what it refers to.
func Join[K, L, R any](ctx context.Context, left Side[K, L], right Side[K, R], from, to int, f func(key K, left L, right R) error) error {
	return JoinPart(ctx, left, right, wholePartitions(from, to), f)
}

// JoinPart is Join for a pair of parts from PlanJoin.
func JoinPart[K, L, R any](ctx context.Context, left Side[K, L], right Side[K, R], parts PartPair, f func(key K, left L, right R) error) error {
	return join(ctx, left, right, parts, false, func(key K, l *L, r *R) error { return f(key, *l, *r) })
}

// OuterJoin is Join that also gives each record that has no match, with nil for the other side.
// For a left join, skip the calls in which left is nil. The pointers are f's to keep.
func OuterJoin[K, L, R any](ctx context.Context, left Side[K, L], right Side[K, R], from, to int, f func(key K, left *L, right *R) error) error {
	return OuterJoinPart(ctx, left, right, wholePartitions(from, to), f)
}

// OuterJoinPart is OuterJoin for a pair of parts from PlanJoin.
func OuterJoinPart[K, L, R any](ctx context.Context, left Side[K, L], right Side[K, R], parts PartPair, f func(key K, left *L, right *R) error) error {
	return join(ctx, left, right, parts, true, func(key K, l *L, r *R) error { return f(key, clone(l), clone(r)) })
}

func clone[T any](lent *T) *T {
	if lent == nil {
		return nil
	}
	return new(*lent)
}

// A joiner pairs the records of one key after another, and lends them to emit.
type joiner[K, L, R any] struct {
	emit  func(key K, left *L, right *R) error
	first L // of the key's left records
	right heldGroup[K, R]
}

func join[K, L, R any](ctx context.Context, left Side[K, L], right Side[K, R], parts PartPair, outer bool, emit func(K, *L, *R) error) error {
	j := &joiner[K, L, R]{emit: emit, right: heldGroup[K, R]{ctx: ctx}}
	defer j.right.drop()
	return coGroup(ctx, left, right, parts, func(key K, l Group[K, L], r Group[K, R]) error {
		if !outer && (l.groups == nil || r.groups == nil) {
			return nil
		}
		return j.pair(key, l.groups, r.groups)
	})
}

// pair takes nil for a side that lacks the key. It leaves the errors of reading to CoGroup.
func (j *joiner[K, L, R]) pair(key K, left *groups[K, L], right *groups[K, R]) (err error) {
	l := left.nextValue()
	switch {
	case right == nil:
		for ; l != nil && err == nil; l = left.nextValue() {
			err = j.emit(key, l, nil)
		}
		return err
	case left == nil:
		return j.stream(key, nil, right)
	case l == nil:
		return nil
	}
	j.first = *l
	l = &j.first
	if !left.inGroup() {
		return j.stream(key, l, right)
	}
	defer j.right.drop()
	for err = j.right.hold(right); l != nil && err == nil; l = left.nextValue() {
		err = j.right.each(func(r *R) error { return j.emit(key, l, r) })
	}
	return err
}

// stream pairs right records that are needed only once.
func (j *joiner[K, L, R]) stream(key K, l *L, right *groups[K, R]) error {
	for r := right.nextValue(); r != nil; r = right.nextValue() {
		if err := j.emit(key, l, r); err != nil {
			return err
		}
	}
	return nil
}
