package pipeline_test

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/zeebo/xxh3"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/pipeline"
)

var modelSeeds = flag.Uint64("seeds", 60, "how many plans the model test draws")

type item struct {
	Key  int64
	Text string
}

func keyOf(i item) int64 { return i.Key }

// A model is a dataset and what it must give, as plain slices and maps work it out.
type model struct {
	dataset pipeline.Dataset[item]
	items   []item
}

// groups returns each key's items. Keys come in the order of their hashes.
func groups(items ...[]item) (keys []int64, byKey []map[int64][]item) {
	seen := map[int64]uint64{}
	for _, side := range items {
		grouped := map[int64][]item{}
		for _, i := range side {
			encoded, _ := codec.Int64.Append(nil, i.Key)
			grouped[i.Key], seen[i.Key] = append(grouped[i.Key], i), xxh3.Hash(encoded)
		}
		byKey = append(byKey, grouped)
	}
	return slices.SortedFunc(maps.Keys(seen), func(a, b int64) int { return cmp.Compare(seen[a], seen[b]) }), byKey
}

// ends keeps the first and last letters of some text. It is associative, and does not commute.
func ends(a, b string) string {
	if joined := a + b; len(joined) <= 24 {
		return joined
	}
	return (a + b)[:12] + (a + b)[len(a)+len(b)-12:]
}

func drawSource(rng *rand.Rand, stream func([]item) pipeline.Dataset[item]) model {
	n, keys, padding := []int{0, 1, 50, 3000, 20_000}[rng.IntN(5)], 1+rng.Int64N(1<<rng.IntN(16)), rng.IntN(1<<rng.IntN(8))
	hot := rng.IntN(3) * 45 // percent
	items := make([]item, n)
	for i := range items {
		items[i] = item{rng.Int64N(keys), strconv.Itoa(i) + strings.Repeat("x", padding) + strconv.Itoa(rng.IntN(100))}
		if rng.IntN(100) < hot {
			items[i].Key = 0
		}
	}
	switch splits := 1 + rng.IntN(40); rng.IntN(3) {
	case 0:
		return model{stream(items), items}
	case 1:
		return model{pipeline.FromSplits(splits, func(_ context.Context, split int, emit func(item) error) (err error) {
			for i := n * split / splits; i < n*(split+1)/splits && err == nil; i++ {
				err = emit(items[i])
			}
			return err
		}), items}
	}
	return model{pipeline.FromSlice(items), items}
}

func drawNarrow(rng *rand.Rand, in, other model) (out model) {
	switch modulus := 2 + rng.Int64N(5000); rng.IntN(5) {
	case 0:
		f := func(i item) item { return item{(i.Key*7 + int64(len(i.Text))) % modulus, i.Text} }
		out.dataset = pipeline.Map(in.dataset, f)
		for _, i := range in.items {
			out.items = append(out.items, f(i))
		}
	case 1:
		drop := func(i item) bool { return i.Key%3 == 1 }
		out = model{pipeline.Filter(in.dataset, func(i item) bool { return !drop(i) }), slices.DeleteFunc(slices.Clone(in.items), drop)}
	case 2:
		out.dataset = pipeline.FlatMap(in.dataset, func(i item, emit func(item) error) (err error) {
			for n := int64(0); n < i.Key%3 && err == nil; n++ {
				err = emit(item{i.Key + n, i.Text})
			}
			return err
		})
		for _, i := range in.items {
			for n := range i.Key % 3 {
				out.items = append(out.items, item{i.Key + n, i.Text})
			}
		}
	case 3:
		out = model{pipeline.Concat(in.dataset, other.dataset), slices.Concat(in.items, other.items)}
	default:
		n := rng.IntN(1 << rng.IntN(14))
		out = model{pipeline.Take(in.dataset, n), in.items[:min(n, len(in.items))]}
	}
	return out
}

func drawSort(rng *rand.Rand, in model) model {
	byKey := func(a, b item) int { return cmp.Compare(a.Key, b.Key) }
	out := model{pipeline.SortBy(in.dataset, keyOf), slices.SortedStableFunc(slices.Values(in.items), byKey)}
	switch n := rng.IntN(200); rng.IntN(4) {
	case 0:
		out.dataset = pipeline.SortFunc(in.dataset, byKey)
	case 1:
		out = model{pipeline.Take(out.dataset.Named("top"), n), out.items[:min(n, len(out.items))]}
	}
	return out
}

func drawGrouping(rng *rand.Rand, in model) (out model) {
	unpair := func(p pipeline.Pair[int64, string]) item { return item{p.Key, p.Value} }
	keys, byKey := groups(in.items)
	for _, key := range keys {
		text := ""
		for _, i := range byKey[0][key] {
			text = ends(text, i.Text)
		}
		out.items = append(out.items, item{key, text})
	}
	switch rng.IntN(4) {
	case 0:
		out.dataset = pipeline.Map(pipeline.ReduceBy(in.dataset, func(i item) (int64, string) { return i.Key, ends("", i.Text) }, ends), unpair)
	case 1:
		out.dataset = pipeline.Map(pipeline.FoldBy(in.dataset, keyOf, func(acc string, i item) string { return ends(acc, i.Text) }), unpair)
	case 2:
		out.dataset = pipeline.Map(pipeline.Distinct(pipeline.Map(in.dataset, keyOf)), func(key int64) item { return item{Key: key} })
		for i := range out.items {
			out.items[i].Text = ""
		}
	default:
		out.dataset = pipeline.GroupBy(in.dataset, keyOf, func(_ int64, items iter.Seq[item], emit func(item) error) error {
			for i := range items { // which leaves the rest of the group
				return emit(i)
			}
			return errors.New("a group is empty")
		})
		for i, key := range keys {
			out.items[i] = byKey[0][key][0]
		}
	}
	return out
}

func joined(l, r *item) item {
	none := &item{Text: "none"}
	return item{cmp.Or(l, r).Key, ends(cmp.Or(l, none).Text, cmp.Or(r, none).Text)}
}

// drawJoin returns the left side if the result would be large.
func drawJoin(rng *rand.Rand, l, r model) (out model) {
	kind := rng.IntN(3)
	out.dataset = [...]pipeline.Dataset[item]{
		pipeline.Join(l.dataset, r.dataset, keyOf, keyOf, func(l, r item) item { return joined(&l, &r) }),
		pipeline.LeftJoin(l.dataset, r.dataset, keyOf, keyOf, func(l item, r *item) item { return joined(&l, r) }),
		pipeline.FullJoin(l.dataset, r.dataset, keyOf, keyOf, joined),
	}[kind]
	keys, sides := groups(l.items, r.items)
	for _, key := range keys {
		lefts, rights := sides[0][key], sides[1][key]
		if len(out.items)+len(lefts)*len(rights) > 60_000 {
			return l
		}
		for _, left := range lefts {
			for _, right := range rights {
				out.items = append(out.items, joined(&left, &right))
			}
			if rights == nil && kind > 0 {
				out.items = append(out.items, joined(&left, nil))
			}
		}
		for i := 0; i < len(rights) && lefts == nil && kind == 2; i++ {
			out.items = append(out.items, joined(nil, &rights[i]))
		}
	}
	return out
}

// drawPlan builds each step on the last and on any earlier one, so that some are shared.
func drawPlan(rng *rand.Rand, stream func([]item) pipeline.Dataset[item]) model {
	models := []model{drawSource(rng, stream), drawGrouping(rng, drawSource(rng, stream)), drawSource(rng, stream)}
	for range 1 + rng.IntN(6) {
		in, other := models[len(models)-1], models[rng.IntN(len(models))]
		switch rng.IntN(6) {
		case 0:
			in = drawSort(rng, in)
		case 1:
			in = drawGrouping(rng, in)
		case 2:
			in = drawJoin(rng, in, other)
		case 3:
			in = drawJoin(rng, other, in)
		default:
			in = drawNarrow(rng, in, other)
		}
		models = append(models, in)
	}
	return models[len(models)-1]
}

func drawConfig(rng *rand.Rand) shuffle.Config {
	c := shuffle.Config{MemoryLimit: []int64{1, 2, 8, 16, 64}[rng.IntN(5)] << 20}
	switch rng.IntN(8) {
	case 0:
		c.EncryptionKey = make([]byte, 16)
	case 1:
		c.DiskQuota = 1 << 40
	case 2:
		c.SpillRecords = 1000 + rng.Int64N(3000)
	case 3:
		c.BypassThreshold = -1
	}
	return c
}

func TestRandomPlansGiveTheModelsItemsInOrderUnderAnyBudgetAndCores(t *testing.T) {
	seeds := *modelSeeds
	if testing.Short() {
		seeds /= 10
	}
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 1))
			want := drawPlan(rng, stream)
			t.Log(want.dataset)
			useCores(t, []int{1, 2, 3, 16}[rng.IntN(4)])
			c := drawConfig(rng)
			if seed%10 == 5 {
				c.Job = "job"
			}
			m := newManager(t, c)
			requireSame(t, want.items, collect(t, m, want.dataset))
			requireIdle(t, m)

			var got []item
			require.NoError(t, pipeline.Each(t.Context(), newManager(t, drawConfig(rng)), want.dataset, func(i item) error {
				got = append(got, i)
				return nil
			}))
			requireSame(t, want.items, got)
		})
	}
}
