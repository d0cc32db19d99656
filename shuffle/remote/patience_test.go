package remote_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/remote"
)

// aWhile is how long these tests wait. A long time leaves more room for a busy machine.
func aWhile() time.Duration {
	if testing.Short() {
		return 300 * time.Millisecond
	}
	return time.Second
}

// requireGivenUpAfter checks that a read with some patience waits that long for map 0, and not twice as long.
func requireGivenUpAfter(t *testing.T, patience time.Duration, h handle, statuses []shuffle.MapStatus) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	defer cancel()
	start := time.Now()
	err := h.ReadRaw(remote.WithPatience(ctx, patience), statuses, 0, 1, func(_, _ []byte) error { return nil })
	require.ErrorIs(t, err, remote.ErrUnreachable)
	requireBlames(t, err, 0, shuffle.ErrMissing)
	assert.GreaterOrEqual(t, time.Since(start), patience)
}

func TestPatienceEndsTheWaitForASilentPeer(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]remote.ClientConfig{
		"within one try":  {},
		"over many tries": {Timeout: 100 * time.Millisecond, Tries: always},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, 1, 1, 100)
			silent := newPeer(t, c.manager.Store(), remote.HandlerConfig{Token: token}) // only the kernel accepts
			c.statuses[0].Location = "http://" + silent.Listener.Addr().String()
			requireGivenUpAfter(t, aWhile(), c.reducer(t, config, 0), c.statuses)
		})
	}
}

func TestPatienceEndsTheWaitForAPeerThatStallsInMidAnswer(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		size, at int
		memory   int64
		config   remote.ClientConfig
	}{
		"fetched whole":        {size: 200_000, at: 100_000},
		"pumped":               {size: 3 << 20, at: 100_000},
		"streamed":             {size: 200_000, at: 100_000, memory: shuffle.MinMemoryLimit},
		"in its first message": {size: 100, at: 3, config: remote.ClientConfig{Timeout: 100 * time.Millisecond, Tries: always}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, 1, 1, test.size)
			c.peers[0].spoil(stall, test.at, always)
			requireGivenUpAfter(t, aWhile(), c.reducer(t, test.config, test.memory), c.statuses)
		})
	}
}

func TestProgressRenewsPatience(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 1, 1_500_000)
	c.peers[0].spoil(stall, 100_000, always)
	h := c.reducer(t, remote.ClientConfig{Timeout: 100 * time.Millisecond, Tries: always}, 0)
	err := h.ReadRaw(remote.WithPatience(t.Context(), time.Second), c.statuses, 0, 1, func(_, _ []byte) error { return nil })
	require.NoError(t, err)
	assert.Greater(t, c.sum(requests), 10, "the stalls must add up to more than the patience")
}

func TestSlowReaderUsesUpNoPatience(t *testing.T) {
	t.Parallel()
	const size = 3 << 20
	patience := aWhile() / 2
	for _, memory := range []int64{0, shuffle.MinMemoryLimit} {
		c := newCluster(t, 1, 1, size)
		c.peers[0].spoil(cut, 2<<20, 1)
		total := 0
		err := c.reducer(t, remote.ClientConfig{}, memory).ReadRaw(remote.WithPatience(t.Context(), patience), c.statuses, 0, 1, func(key, value []byte) error {
			if total == 0 {
				time.Sleep(2 * patience)
			}
			total += len(key) + len(value)
			return nil
		})
		require.NoError(t, err)
		assert.Equal(t, size, total)
	}
}
