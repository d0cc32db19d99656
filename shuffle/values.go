package shuffle

import (
	"context"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/merge"
)

// valueSteps are what one task does to stored values around sorting or merging them, to get results of V.
type valueSteps[V any] struct {
	// relocate comes before, and gives values a form in which they can be reordered.
	relocate func(*memory.Account, record.Cursor) record.Cursor
	// fold comes after, and folds the values of each key. It is nil if the shuffle does not.
	fold func(context.Context, *memory.Account, record.Cursor) record.Cursor
	// result decodes what comes out.
	result codec.Serializer[V]
}

// keeping leaves each record as it is.
func keeping[V any](value codec.Serializer[V]) valueSteps[V] {
	private := value.Private()
	relocate := func(work *memory.Account, stored record.Cursor) record.Cursor {
		return toPrivate(work, private, stored)
	}
	return valueSteps[V]{relocate: relocate, result: private}
}

// merging folds stored accumulators.
func merging[A any](value codec.Serializer[A], combine func(A, A) A) valueSteps[A] {
	steps := keeping(value)
	fold := &merge.Fold[A, A]{Value: steps.result, Accumulator: steps.result, Create: identity[A], Add: combine, KeepsLone: true}
	steps.fold = fold.Over
	return steps
}

// aggregating folds stored values into accumulators.
func aggregating[V, A any](value codec.Serializer[V], a Aggregator[V, A]) valueSteps[A] {
	in := keeping(value)
	fold := &merge.Fold[V, A]{Value: in.result, Accumulator: a.Serializer.Private(), Create: a.Create, Add: a.Add}
	return valueSteps[A]{in.relocate, fold.Over, fold.Accumulator}
}
