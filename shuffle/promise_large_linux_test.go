//go:build large

package shuffle_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLargeShuffleStaysWithinThePromisedResidentSize(t *testing.T) {
	const budgetMiB = 32
	for _, c := range residentCases {
		t.Run(c.name, func(t *testing.T) {
			peak, _ := c.measure(t, budgetMiB, 25*budgetMiB)
			assert.LessOrEqual(t, peak, c.bound(budgetMiB))
		})
	}
}
