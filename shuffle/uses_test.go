package shuffle

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestUseCountsAgreeWithAMap(t *testing.T) {
	random, ids := rand.New(rand.NewPCG(1, 2)), []int{0, 1, 2, 3, 4, 7, 8, math.MaxInt - 1, math.MaxInt}
	var counts useCounts
	want := map[int]int{}
	for range 500 {
		added := ids[random.IntN(len(ids))]
		counts.add(added)
		want[added]++
		for _, id := range append(ids, 5, 9) {
			require.Equal(t, want[id], counts.of(id))
		}
	}
}

func TestUseCountsOfSuccessiveIDsDoNotGrow(t *testing.T) {
	var counts useCounts
	for id := range 1000 {
		counts.add(id)
	}
	assert.Len(t, counts, 2)
}
