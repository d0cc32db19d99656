package shuffle_test

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/zeebo/xxh3"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// rightJoin returns a full outer join, with keys in some order and "-" for no match.
func rightJoin(left, right []pair, compare func(a, b string) int) (answer []pair) {
	values := [2]map[string][]string{{}, {}}
	var keys []string
	for side, records := range [][]pair{left, right} {
		for _, r := range records {
			values[side][r.Key], keys = append(values[side][r.Key], r.Value), append(keys, r.Key)
		}
	}
	slices.SortFunc(keys, compare)
	for _, key := range slices.Compact(keys) {
		for side := range values {
			if values[side][key] == nil {
				values[side][key] = []string{"-"}
			}
		}
		for _, l := range values[0][key] {
			for _, r := range values[1][key] {
				answer = append(answer, pair{Key: key, Value: head(l) + " " + head(r)})
			}
		}
	}
	return answer
}

func head(value string) string { return value[:min(len(value), 8)] }

func inHashOrder(a, b string) int {
	return cmp.Or(cmp.Compare(xxh3.HashString(a), xxh3.HashString(b)), strings.Compare(a, b))
}

func outerJoin(t *testing.T, parts ...shuffle.JoinPart[string, string, string]) (got []pair) {
	for _, p := range parts {
		require.NoError(t, shuffle.OuterJoin(t.Context(), p.Left, p.Right, p.From, p.To, func(key string, l, r *string) error {
			got = append(got, pair{Key: key, Value: head(*cmp.Or(l, new("-"))) + " " + head(*cmp.Or(r, new("-")))})
			return nil
		}))
	}
	return got
}

// withKey returns numbered records, of which those that hot picks have the key "hot".
func withKey(n, keys, size int, hot func(i int) bool) []pair {
	rng, records := rand.New(rand.NewPCG(uint64(n), 1)), make([]pair, n)
	for i := range records {
		records[i] = pair{Key: strconv.Itoa(rng.IntN(keys)), Value: fmt.Sprintf("%08d%*s", i, size, "")}
		if hot(i) {
			records[i].Key = "hot"
		}
	}
	return records
}

// sides writes each input as eight outputs.
func sides(t *testing.T, m *shuffle.Manager, d stringDependency, left, right []pair) shuffle.JoinPart[string, string, string] {
	side := func(id int, records []pair) shuffle.Side[string, string] {
		d.ID, d.Maps = id, 8
		h := register(t, m, d)
		return h.Side(writeMaps(t, h, slices.Collect(slices.Chunk(records, len(records)/8))...))
	}
	return shuffle.JoinPart[string, string, string]{Left: side(0, left), Right: side(1, right), To: d.Partitioner.Partitions()}
}

func TestJoinsGiveEachPairInOrderThoughAKeyOutgrowsTheBudget(t *testing.T) {
	left := withKey(400, 300, 0, func(i int) bool { return i%150 == 0 })
	right := withKey(2400, 300, 1000, func(i int) bool { return i >= 400 })
	falling := func(a, b string) int { return strings.Compare(b, a) }
	for name, c := range map[string]struct {
		order  func(a, b string) int
		adjust func(*shuffle.Config, *stringDependency)
	}{
		"encrypted": {strings.Compare, func(c *shuffle.Config, _ *stringDependency) { c.EncryptionKey = make([]byte, 16) }},
		"hashed":    {inHashOrder, func(_ *shuffle.Config, d *stringDependency) { d.HashOrder = true }},
		"gob":       {falling, func(_ *shuffle.Config, d *stringDependency) { d.Value, d.Compare = codec.Gob[string](), falling }},
	} {
		config, d := shuffle.Config{MemoryLimit: 2 << 20}, pairs(3)
		c.adjust(&config, &d)
		m := newManager(t, config)
		p, want := sides(t, m, d, left, right), rightJoin(left, right, c.order)
		stored := m.Stats().DiskBytes
		requireSameRecords(t, want, outerJoin(t, p))

		var inner []pair
		require.NoError(t, shuffle.Join(t.Context(), p.Left, p.Right, p.From, p.To, func(key, l, r string) error {
			inner = append(inner, pair{Key: key, Value: head(l) + " " + head(r)})
			return nil
		}))
		requireSameRecords(t, slices.DeleteFunc(want, func(r pair) bool { return strings.Contains(r.Value, "-") }), inner)

		failure := errors.New("enough")
		assert.Same(t, failure, shuffle.Join(t.Context(), p.Left, p.Right, p.From, p.To, func(_, _, r string) error {
			if head(r) == "00002000" { // which is on disk
				return failure
			}
			return nil
		}))
		s := m.Stats()
		assert.Equal(t, [3]int64{stored, 0, 0}, [3]int64{s.DiskBytes, s.MemoryReserved, int64(s.Tasks)}, name)
		assert.Less(t, s.MemoryPeak, config.MemoryLimit*5/4, name)
	}
}

func TestPlannedJoinSplitsAHotKeyAndKeepsTheAnswer(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	never := func(int) bool { return false }
	large := withKey(8000, 500, 20, func(i int) bool { return i%10 > 0 && i > 1000 && i/1000 != 4 }) // two outputs lack the key
	for name, c := range map[string]struct {
		left, right []pair
		splits      bool
	}{
		"hot left":                 {large, withKey(400, 600, 0, func(i int) bool { return i%200 == 0 }), true},
		"hot left, with no match":  {large, withKey(400, 600, 0, never), true},
		"hot right, with no match": {withKey(400, 600, 0, never), large, true},
		"hot right, with one":      {withKey(400, 600, 0, func(i int) bool { return i == 7 }), large, true},
		"hot right, with two":      {withKey(400, 600, 0, func(i int) bool { return i < 2 }), large, true},
		"hot right, with ten":      {withKey(400, 600, 0, func(i int) bool { return i%40 == 0 }), large, true},
		"no hot key":               {withKey(400, 600, 0, never), withKey(8000, 500, 20, never), false},
	} {
		d := pairs(16)
		d.HashOrder, d.Compression = true, codec.None
		whole := sides(t, newManager(t, shuffle.Config{}), d, c.left, c.right)
		parts, err := shuffle.PlanJoin(t.Context(), whole.Left, whole.Right, 1000)
		require.NoError(t, err)
		assert.Equal(t, c.splits, len(parts) > 16+3, name)
		requireSameRecords(t, rightJoin(c.left, c.right, inHashOrder), outerJoin(t, parts...))
	}
}
