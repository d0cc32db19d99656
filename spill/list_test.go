package spill_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/spill"
)

func newList[T any](ctx context.Context, t *testing.T, serializer codec.Serializer[T], c spill.Config) *spill.List[T] {
	dir := t.TempDir()
	c.Dirs, c.MemoryLimit = []string{dir}, 1<<20
	list, err := spill.NewList(ctx, serializer, c)
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, list.Close())
		left, err := os.ReadDir(dir)
		assert.NoError(t, err)
		assert.Empty(t, left)
	})
	return list
}

func collect[T any](list *spill.List[T]) (items []T, err error) {
	for item, err := range list.All() {
		if err != nil {
			return items, err
		}
		items = append(items, item)
	}
	return items, nil
}

func TestListGivesItsItemsAgainAsItGrows(t *testing.T) {
	for _, serializer := range []codec.Serializer[string]{codec.String, codec.Gob[string]()} {
		for _, compression := range []codec.Compression{nil, codec.LZ4} {
			list, rng := newList(t.Context(), t, serializer, spill.Config{Compression: compression}), rand.New(rand.NewPCG(1, 2))
			var want []string
			for _, step := range []struct{ items, longest int }{{0, 1}, {3, 10}, {5000, 600}, {3, 3 << 20}, {200, 1}} {
				for range step.items {
					want = append(want, strings.Repeat(string(rune('a'+len(want)%26)), rng.IntN(step.longest)))
					require.NoError(t, list.Add(want[len(want)-1]))
				}
				for _, err := range list.All() {
					require.NoError(t, err)
					break
				}
				got, err := collect(list)
				require.NoError(t, err)
				require.True(t, slices.Equal(want, got), "after %+v", step)
			}
		}
	}
}

func TestListTakesALoopWithinALoopButNoItem(t *testing.T) {
	list := newList(t.Context(), t, codec.Int, spill.Config{})
	require.NoError(t, errors.Join(list.Add(1), list.Add(2)))
	for _, err := range list.All() {
		require.NoError(t, err)
		require.ErrorContains(t, list.Add(3), "during a loop")
		inner, err := collect(list)
		require.NoError(t, err)
		assert.Equal(t, []int{1, 2}, inner)
	}
}

func TestListThatEndsDuringALoopFailsIt(t *testing.T) {
	for _, items := range []int{10, 500_000} {
		for _, closes := range []bool{false, true} {
			ctx, cancel := context.WithCancel(t.Context())
			list := newList(ctx, t, codec.Int, spill.Config{})
			for i := range items {
				if err := list.Add(i); err != nil {
					require.NoError(t, err)
				}
			}
			var errs []error
			for _, err := range list.All() {
				errs = append(errs, err)
				if closes {
					require.NoError(t, list.Close())
				} else {
					cancel()
				}
			}
			cancel()
			require.Len(t, errs, 2)
			require.Error(t, errs[1])
			assert.Equal(t, errs[1], list.Add(0))
		}
	}
}

func TestNewListNamesWhatIsWrong(t *testing.T) {
	_, err := spill.NewList(t.Context(), codec.Serializer[int]{}, spill.Config{})
	require.ErrorContains(t, err, "serializer is not set")
	_, err = spill.NewList(t.Context(), codec.Int, spill.Config{MemoryLimit: 5})
	require.ErrorContains(t, err, "MemoryLimit")
}
