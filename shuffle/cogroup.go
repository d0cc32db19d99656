package shuffle

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/internal/task"
	"github.com/sortshuffle/sortshuffle/merge"
	"github.com/sortshuffle/sortshuffle/partitioner"
)

// A Side is one shuffle's outputs, for CoGroup and the joins.
type Side[K, V any] struct {
	handle   *reduceSide[K, V]
	statuses []MapStatus
}

// Side pairs the handle with the statuses of its map outputs.
func (h *reduceSide[K, V]) Side(statuses []MapStatus) Side[K, V] {
	return Side[K, V]{handle: h, statuses: statuses}
}

// CoGroup calls f on each key that either side has in a range of partitions, with its group on each side;
// one of the two may be empty. Keys come in the left side's order. Both groups stream and take one loop each.
// To pair their records, use Join.
//
// The sides must have the same key serializer, GroupFields and partitioner, which must go by keys.
func CoGroup[K, L, R any](ctx context.Context, left Side[K, L], right Side[K, R], from, to int, f func(key K, left Group[K, L], right Group[K, R]) error) error {
	return coGroup(ctx, left, right, wholePartitions(from, to), f)
}

func wholePartitions(from, to int) PartPair {
	return PartPair{Part{From: from, To: to}, Part{From: from, To: to}}
}

func coGroup[K, L, R any](ctx context.Context, left Side[K, L], right Side[K, R], parts PartPair, f func(K, Group[K, L], Group[K, R]) error) error {
	if err := checkSides(left, right); err != nil {
		return err
	}
	from, to := parts.Left.From, parts.Left.To
	if parts.Right.From != from || parts.Right.To != to {
		return fmt.Errorf("shuffle: partitions %d to %d cannot be joined with %d to %d", from, to, parts.Right.From, parts.Right.To)
	}
	keyOrder := left.handle.keys.order
	l, err := left.openGroups(ctx, parts.Left, keyOrder)
	if err != nil {
		return err
	}
	defer l.close()
	r, err := right.openGroups(ctx, parts.Right, keyOrder)
	if err != nil {
		return err
	}
	defer r.close()

	onLeft, onRight := left.placement(from, to), right.placement(from, to)
	for order := 0; ; {
		if order <= 0 {
			l.advance()
		}
		if order >= 0 {
			r.advance()
		}
		if err := cmp.Or(record.Ended(l.err), record.Ended(r.err)); err != nil || l.err != nil && r.err != nil {
			return err
		}
		switch order = compareGroups(l, r, keyOrder); {
		case order <= 0 && !onLeft(l.first, l.group):
			return left.handle.s.misplaced()
		case order >= 0 && !onRight(r.first, r.group):
			return right.handle.s.misplaced()
		case order < 0 && !onRight(l.first, l.group), order > 0 && !onLeft(r.first, r.group):
			return fmt.Errorf("shuffles %d and %d cannot be co-grouped: their partitioners are both named %q, and give one key two partitions",
				left.handle.s.id, right.handle.s.id, left.handle.s.schema.Partitioner)
		case order < 0:
			err = f(l.first, l.current(), Group[K, R]{})
		case order > 0:
			err = f(r.first, Group[K, L]{}, r.current())
		default:
			err = f(l.first, l.current(), r.current())
		}
		if err != nil {
			return err
		}
	}
}

func checkSides[K, L, R any](left Side[K, L], right Side[K, R]) error {
	if left.handle == nil || right.handle == nil {
		return task.ErrUnopened
	}
	a, b := left.handle.s, right.handle.s
	_, leftKeyless := left.handle.keys.partitioner.(partitioner.Keyless)
	_, rightKeyless := right.handle.keys.partitioner.(partitioner.Keyless)
	switch {
	case leftKeyless || rightKeyless:
		return fmt.Errorf("shuffles %d and %d cannot be co-grouped or joined: their partitioners are %s and %s, and both must go by keys",
			a.id, b.id, a.schema.Partitioner, b.schema.Partitioner)
	case a.partitioning() != b.partitioning():
		return fmt.Errorf("shuffles %d and %d cannot be co-grouped: one has %s, and the other %s", a.id, b.id, a.partitioning(), b.partitioning())
	}
	return nil
}

// placement returns a test of whether the side's partitioner puts a key in a range of partitions. A key that fails it
// could have matches elsewhere: WriteRaw takes any partition, and a fingerprint knows a user's function only by its name.
func (side Side[K, V]) placement(from, to int) func(key K, encoded []byte) bool {
	p := side.handle.keys.taskPartitioner()
	return func(key K, encoded []byte) bool {
		partition := p.Partition(key, encoded)
		return partition >= from && partition < to
	}
}

func (s *shuffle) misplaced() error {
	return fmt.Errorf("shuffle %d cannot be co-grouped or joined: it has a key in another partition than %s gives, "+
		"as WriteRaw or a function that is not deterministic can cause", s.id, s.schema.Partitioner)
}

// compareGroups puts a side that has ended last.
func compareGroups[K, L, R any](l *groups[K, L], r *groups[K, R], order keyOrder[K]) int {
	switch {
	case l.err != nil:
		return 1
	case r.err != nil:
		return -1
	case order.compare != nil:
		return cmp.Or(order.compare(l.first, r.first), bytes.Compare(l.group, r.group))
	}
	return merge.Order{Hashed: order.hashed}.Compare(l.group, r.group)
}

func (s *shuffle) partitioning() string {
	return fmt.Sprintf("%d partitions by %q of keys %q", s.schema.Partitions, s.schema.Partitioner, s.schema.Key)
}
