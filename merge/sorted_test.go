package merge_test

import (
	"cmp"
	"errors"
	"iter"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/merge"
)

// An item is ordered by its key alone.
type item struct{ key, sequence int }

func byKey(a, b item) int { return cmp.Compare(a.key, b.key) }

// sequenceOf yields the items and then any error, and counts in open while it runs.
func sequenceOf(items []item, end error, open *int) iter.Seq2[item, error] {
	return func(yield func(item, error) bool) {
		*open++
		defer func() { *open-- }()
		for _, it := range items {
			if !yield(it, nil) {
				return
			}
		}
		if end != nil {
			yield(item{}, end)
		}
	}
}

func TestSortedMergesAsAStableSortWould(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for n := range 12 {
		var want, got []item
		var sequences []iter.Seq2[item, error]
		open := 0
		for i := range n {
			items := make([]item, rng.IntN(20))
			for j := range items {
				items[j] = item{rng.IntN(15), i}
			}
			slices.SortFunc(items, byKey)
			want, sequences = append(want, items...), append(sequences, sequenceOf(items, nil, &open))
		}
		slices.SortStableFunc(want, byKey)
		for it, err := range merge.Sorted(byKey, sequences...) {
			require.NoError(t, err)
			got = append(got, it)
		}
		assert.Equal(t, want, got)
		for _, err := range merge.Sorted(byKey, sequences...) {
			require.NoError(t, err)
			break
		}
		assert.Zero(t, open, "sequences left running")
	}
}

func TestSortedEndsWithASequencesErrorOrDisorder(t *testing.T) {
	open := 0
	for want, bad := range map[string]iter.Seq2[item, error]{
		"failed at once":           sequenceOf(nil, errors.New("failed at once"), &open),
		"failed later":             sequenceOf([]item{{key: 2}}, errors.New("failed later"), &open),
		"sequence 1 is not sorted": sequenceOf([]item{{key: 2}, {key: 1}}, nil, &open),
	} {
		var errs []error
		for _, err := range merge.Sorted(byKey, sequenceOf([]item{{key: 1}, {key: 3}}, nil, &open), bad) {
			errs = append(errs, err)
		}
		require.NoError(t, errors.Join(errs[:len(errs)-1]...))
		require.ErrorContains(t, errs[len(errs)-1], want)
		assert.Zero(t, open, "sequences left running")
	}
}
