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

	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/merge"
)

type entry struct{ key, value string }

// A list is a cursor that lends batches of up to three records from the same buffer, and then ends with an error.
type list struct {
	entries []entry
	end     error
	lent    record.Batch
}

func (l *list) Next() (*record.Batch, error) {
	clear(l.lent.Bytes)
	if len(l.entries) == 0 {
		return nil, l.end
	}
	b, n := record.Batch{Bytes: l.lent.Bytes[:0]}, 1+len(l.entries)%3
	for ; n > 0 && len(l.entries) > 0; n, l.entries = n-1, l.entries[1:] {
		e, start := l.entries[0], len(b.Bytes)
		b.Bytes = append(b.Bytes, e.key+e.value...)
		b.Spans = append(b.Spans, record.Span{Start: start, KeyEnd: start + len(e.key), Value: start + len(e.key), End: len(b.Bytes)})
	}
	l.lent = b
	return &l.lent, nil
}

func drain(c record.Cursor) (entries []entry, err error) {
	err = record.EachBatch(c, func(b *record.Batch) error {
		for _, s := range b.Spans {
			entries = append(entries, entry{string(b.Key(&s)), string(b.Value(&s))})
		}
		return nil
	})
	return entries, err
}

func newWork() *memory.Account { return &memory.NewBudget(memory.MinLimit).Open(nil).Work }

// byLength is an order under which different keys tie.
type byLength []int

func (byLength) NewKeys(n int) merge.Keys { return make(byLength, n) }
func (byLength) Weight([]byte) int64      { return 8 }
func (l byLength) Compare(a, b int) int   { return cmp.Compare(l[a], l[b]) }

func (l byLength) Set(slot int, key []byte) error {
	l[slot] = len(key)
	return nil
}

func TestTreeMergesAsAStableSortWould(t *testing.T) {
	for name, c := range map[string]struct {
		order   merge.Comparison
		compare func(a, b entry) int
	}{
		"byte order": {nil, func(a, b entry) int { return strings.Compare(a.key, b.key) }},
		"with ties":  {byLength{}, func(a, b entry) int { return cmp.Compare(len(a.key), len(b.key)) }},
	} {
		rng, work := rand.New(rand.NewPCG(1, 2)), newWork()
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
					entries[j] = entry{key, fmt.Sprint(i, j) + strings.Repeat("large", 2000*(rng.IntN(20)/19))}
				}
				slices.SortStableFunc(entries, c.compare)
				cursors, want = append(cursors, &list{entries: entries, end: io.EOF}), append(want, entries...)
			}
			slices.SortStableFunc(want, c.compare)
			got, err := drain(merge.Cursors(work, merge.Order{Comparison: c.order}, cursors))
			require.NoError(t, err)
			require.Equal(t, want, got, "%s, round %d", name, round)
		}
	}
}

func TestTreeNeverTakesACursorsFailureForItsEnd(t *testing.T) {
	failure := fmt.Errorf("a spill was cut short: %w", io.EOF)
	for _, before := range [][]entry{nil, {{key: "b"}}} {
		sound := &list{entries: []entry{{key: "a"}, {key: "c"}}, end: io.EOF}
		got, err := drain(merge.Cursors(newWork(), merge.Order{}, []record.Cursor{sound, &list{entries: before, end: failure}}))
		assert.Equal(t, failure, err)
		assert.NotContains(t, got, entry{key: "c"})
	}
}
