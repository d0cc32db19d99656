package partitioner

import (
	"math"
	"math/rand/v2"
	"slices"
	"sort"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPrefixIndexCountsAsAPlainSearchDoes(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		base, spread := rng.Uint64(), rng.IntN(64)
		draw := func() uint64 { return base + rng.Uint64()>>spread>>rng.IntN(8) }
		sorted := make([]uint64, rng.IntN(1<<rng.IntN(10)))
		for i := range sorted {
			sorted[i] = draw()
		}
		slices.Sort(sorted)
		x := newPrefixIndex(sorted)
		for _, v := range append([]uint64{0, math.MaxUint64, draw(), draw(), draw()}, sorted...) {
			require.Equal(t, sort.Search(len(sorted), func(i int) bool { return sorted[i] > v }), x.countUpTo(v))
		}
	}
}
