package memory

import (
	"math"
	"runtime/debug"
	"testing"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/stretchr/testify/assert"
)

func TestDefaultLimitIsAPartOfTheCgroups(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(math.MaxInt64))
	for cgroup, want := range map[uint64]int64{128 << 20: 32 << 20, 1 << 40: 256 << 20, math.MaxUint64: 256 << 20, 1 << 20: MinLimit} {
		assert.Equal(t, want, defaultWithin(func() (uint64, error) { return cgroup, nil }))
	}
	assert.Equal(t, int64(256<<20), defaultWithin(func() (uint64, error) { return 0, memlimit.ErrNoLimit }))
}
