package merge_test

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/merge"
)

type entry struct{ key, value string }

// A list is a cursor that lends each record from the same buffer, and then ends with an error.
type list struct {
	entries []entry
	end     error
	lent    []byte
}

func (l *list) Next() (key, value []byte, err error) {
	clear(l.lent)
	if len(l.entries) == 0 {
		return nil, nil, l.end
	}
	e := l.entries[0]
	l.entries, l.lent = l.entries[1:], append(append(l.lent[:0], e.key...), e.value...)
	return l.lent[:len(e.key)], l.lent[len(e.key):], nil
}

func drain(c record.Cursor) (entries []entry, err error) {
	err = record.Each(c, func(key, value []byte) error {
		entries = append(entries, entry{string(key), string(value)})
		return nil
	})
	return entries, err
}

// byLength is an order under which different keys tie.
type byLength []int

func (byLength) NewKeys(n int) merge.Keys { return make(byLength, n) }
func (byLength) Weight(int) int64         { return 8 }
func (l byLength) Compare(a, b int) int   { return cmp.Compare(l[a], l[b]) }

func (l byLength) Set(slot int, key []byte) error {
	l[slot] = len(key)
	return nil
}

func TestTreeMergesAsAStableSortWould(t *testing.T) {
	for name, c := range map[string]struct {
		order   merge.Order
		compare func(a, b entry) int
	}{
		"byte order": {nil, func(a, b entry) int { return strings.Compare(a.key, b.key) }},
		"with ties":  {byLength{}, func(a, b entry) int { return cmp.Compare(len(a.key), len(b.key)) }},
	} {
		rng, tree := rand.New(rand.NewPCG(1, 2)), merge.NewTree(c.order)
		for round := range 400 {
			stem := strings.Repeat([]string{"\x00", "\xff", "a"}[round%3], []int{0, 7, 8, 20, 300}[round%5])
			var cursors []record.Cursor
			var want []entry
			for i := range round % 19 {
				entries := make([]entry, rng.IntN(8))
				for j := range entries {
					key := stem[rng.IntN(len(stem)+1)*(rng.IntN(20)/19):]
					for range rng.IntN(4) {
						key += []string{"\x00", "\xff", "abcdefgh"}[rng.IntN(3)]
					}
					entries[j] = entry{key, fmt.Sprint(i, j)}
				}
				slices.SortStableFunc(entries, c.compare)
				cursors, want = append(cursors, &list{entries: entries, end: io.EOF}), append(want, entries...)
			}
			slices.SortStableFunc(want, c.compare)
			got, err := drain(tree.Merge(cursors))
			require.NoError(t, err)
			require.Equal(t, want, got, "%s, round %d", name, round)
		}
	}
}

func TestTreeNeverTakesACursorsFailureForItsEnd(t *testing.T) {
	failure := fmt.Errorf("a spill was cut short: %w", io.EOF)
	for _, before := range [][]entry{nil, {{key: "b"}}} {
		sound := &list{entries: []entry{{key: "a"}, {key: "c"}}, end: io.EOF}
		got, err := drain(merge.NewTree(nil).Merge([]record.Cursor{sound, &list{entries: before, end: failure}}))
		assert.Equal(t, failure, err)
		assert.NotContains(t, got, entry{key: "c"})
	}
}
