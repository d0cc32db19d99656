package shuffle_test

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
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

// A joined is the two shuffles of a join.
type joined struct {
	handles     [2]*shuffle.Handle[string, string]
	statuses    [2][]shuffle.MapStatus
	left, right shuffle.Side[string, string]
}

func (j joined) whole() shuffle.PartPair {
	all := shuffle.Part{To: j.handles[0].Partitions()}
	return shuffle.PartPair{Left: all, Right: all}
}

func (j joined) outer(t *testing.T, parts ...shuffle.PartPair) (got []pair) {
	for _, p := range parts {
		require.NoError(t, shuffle.OuterJoinPart(t.Context(), j.left, j.right, p, func(key string, l, r *string) error {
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
func sides(t *testing.T, m *shuffle.Manager, d stringDependency, left, right []pair) (j joined) {
	for id, records := range [][]pair{left, right} {
		d.ID, d.Maps = id, 8
		j.handles[id] = register(t, m, d)
		j.statuses[id] = writeMaps(t, j.handles[id], slices.Collect(slices.Chunk(records, len(records)/8))...)
	}
	j.left, j.right = j.handles[0].Side(j.statuses[0]), j.handles[1].Side(j.statuses[1])
	return j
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
		requireSameRecords(t, want, p.outer(t, p.whole()))

		var inner []pair
		require.NoError(t, shuffle.Join(t.Context(), p.left, p.right, 0, 3, func(key, l, r string) error {
			inner = append(inner, pair{Key: key, Value: head(l) + " " + head(r)})
			return nil
		}))
		requireSameRecords(t, slices.DeleteFunc(want, func(r pair) bool { return strings.Contains(r.Value, "-") }), inner)

		failure := errors.New("enough")
		assert.Same(t, failure, shuffle.Join(t.Context(), p.left, p.right, 0, 3, func(_, _, r string) error {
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
