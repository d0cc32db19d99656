package shuffle

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/column"
)

// An AggregateHandle is a Handle whose map tasks write values of V, and whose reduce tasks read one A for each key.
type AggregateHandle[K, V, A any] struct {
	*shuffle
	mapSide[K, V]
	reduceSide[K, A]
}

// An Aggregator folds the values of each key into an accumulator of another type.
// Its functions meet values in the order that Dependency.Combine does, and may modify and return their arguments.
type Aggregator[V, A any] struct {
	// Serializer encodes accumulators.
	Serializer codec.Serializer[A]
	// Create makes an accumulator of a key's first value, and Add adds each later one.
	Create func(V) A
	Add    func(A, V) A
	// Merge appends the second accumulator's values to the first's. Only MapSide needs it.
	Merge func(A, A) A
	// MapSide has map tasks aggregate too. That pays when accumulators are smaller than their values, as sums are and lists are not.
	MapSide bool
}

// RegisterAggregate is Register for a dependency that an Aggregator folds, in place of Combine.
func RegisterAggregate[K, V, A any](m *Manager, d Dependency[K, V], a Aggregator[V, A]) (*AggregateHandle[K, V, A], error) {
	var err error
	h := new(AggregateHandle[K, V, A])
	var keys *keying[K]
	switch {
	case d.Combine != nil:
		err = errors.New("Dependency.Combine must not be set beside an Aggregator")
	case dealsInTurn(d.Partitioner):
		err = errDealt
	case a.Create == nil || a.Add == nil || a.MapSide && a.Merge == nil:
		err = errors.New("an Aggregator needs Create and Add, and Merge too for MapSide")
	case a.Serializer.Err() != nil && d.Value.Err() == nil:
		err = fmt.Errorf("Aggregator.Serializer: %w", a.Serializer.Err())
	case a.MapSide:
		h.shuffle, keys, err = register(m, &d, a.Serializer, true)
	default:
		h.shuffle, keys, err = register(m, &d, d.Value, false)
	}
	if err != nil {
		return nil, annotate(d.ID, err)
	}
	h.mapSide = mapSide[K, V]{s: h.shuffle, keys: keys, value: d.Value}
	h.reduceSide = reduceSide[K, A]{s: h.shuffle, keys: keys, value: a.Serializer, folds: true, ended: new(sync.Pool)}
	h.reduceSide.columns = &column.Schema{Key: h.shuffle.columns.Key, Value: column.TypeOf[A](a.Serializer.Name())}
	if a.MapSide {
		h.combining = planCombining[K](a)
		h.steps = func() valueSteps[A] { return merging(a.Serializer, a.Merge) }
	} else {
		h.steps = func() valueSteps[A] { return aggregating(d.Value, a) }
	}
	return h, nil
}

// Read is [Handle.Read] for accumulators.
func (h *AggregateHandle[K, V, A]) Read(ctx context.Context, statuses []MapStatus, from, to int, f func(key K, result A) error) error {
	return h.reduceSide.Read(ctx, statuses, from, to, f)
}

// ReadPart is [Handle.ReadPart] for accumulators.
func (h *AggregateHandle[K, V, A]) ReadPart(ctx context.Context, statuses []MapStatus, part Part, f func(key K, result A) error) error {
	return h.reduceSide.ReadPart(ctx, statuses, part, f)
}

// ReadGroups is [Handle.ReadGroups] for accumulators.
func (h *AggregateHandle[K, V, A]) ReadGroups(ctx context.Context, statuses []MapStatus, from, to int, f func(key K, group Group[K, A]) error) error {
	return h.reduceSide.ReadGroups(ctx, statuses, from, to, f)
}

// Open is [Handle.Open] for accumulators.
func (h *AggregateHandle[K, V, A]) Open(ctx context.Context, statuses []MapStatus, from, to int) (*Reader[K, A], error) {
	return h.reduceSide.Open(ctx, statuses, from, to)
}

// OpenPart is [Handle.OpenPart] for accumulators.
func (h *AggregateHandle[K, V, A]) OpenPart(ctx context.Context, statuses []MapStatus, part Part) (*Reader[K, A], error) {
	return h.reduceSide.OpenPart(ctx, statuses, part)
}

// Side is [Handle.Side] for accumulators.
func (h *AggregateHandle[K, V, A]) Side(statuses []MapStatus) Side[K, A] {
	return h.reduceSide.Side(statuses)
}
