package partitioner_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/partitioner"
)

func TestRoundRobinIsEvenWhateverTheNumberAndTheIDsOfTheMaps(t *testing.T) {
	for _, c := range []struct{ partitions, maps, idStep, records, spread int }{
		{1, 3, 1, 5, 0}, {2, 2, 1, 1, 0}, {200, 1, 1, 1001, 1}, {200, 1000, 1, 1, 0}, {200, 1000, 1, 7, 0},
		{200, 10, 1, 10, 1}, {200, 333, 1, 50, 3}, {64, 64, 64, 3, 0}, {64, 640, 16, 1, 0},
	} {
		keyless, ok := partitioner.RoundRobin[int](c.partitions).(partitioner.Keyless)
		require.True(t, ok)
		counts := make([]int, c.partitions)
		for id := range c.maps {
			next := keyless.Sequence(id * c.idStep)
			for range c.records {
				counts[next()]++
			}
		}
		assert.LessOrEqual(t, slices.Max(counts)-slices.Min(counts), c.spread, "%+v", c)
	}
}
