package remote_test

import (
	"fmt"
	"math"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/shuffle/remote"
)

// compare reads a partition locally and remotely by turns, and reports the fastest round of each.
func compare(b *testing.B, c *cluster, read func(handle) error) {
	handles := [2]handle{c.local, c.reducer(b, remote.ClientConfig{}, 0)}
	best := [2]time.Duration{math.MaxInt64, math.MaxInt64}
	before := c.sum(requests)
	for b.Loop() {
		for i, h := range handles {
			start := time.Now()
			require.NoError(b, read(h))
			best[i] = min(best[i], time.Since(start))
		}
	}
	megabytes := float64(len(c.statuses)) * float64(c.statuses[0].Bytes) / 1e6
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(megabytes/best[0].Seconds(), "local-MB/s")
	b.ReportMetric(megabytes/best[1].Seconds(), "remote-MB/s")
	b.ReportMetric(100*best[0].Seconds()/best[1].Seconds(), "%-of-local")
	b.ReportMetric(float64(c.sum(requests)-before)/float64(b.N), "requests/read")
}

// The records do not compress and the callback does nothing, which makes the local rate the hardest to match.
func BenchmarkRemote(b *testing.B) {
	heap := make([]byte, 64<<20) // as a program has; without one the collector runs all the time
	defer runtime.KeepAlive(heap)
	ignore := func(_, _ []byte) error { return nil }
	for _, shape := range []struct{ peers, maps, size int }{
		{1, 16, 8 << 20}, {4, 128, 1 << 20}, {4, 1000, 32 << 10}, {1, 1000, 100},
	} {
		b.Run(fmt.Sprintf("peers=%d/blocks=%dx%d", shape.peers, shape.maps, shape.size), func(b *testing.B) {
			c := newCluster(b, shape.peers, shape.maps, shape.size)
			b.Run("Read", func(b *testing.B) {
				compare(b, c, func(h handle) error { return h.Read(b.Context(), c.statuses, 0, 1, ignore) })
			})
			b.Run("ReadRaw", func(b *testing.B) {
				compare(b, c, func(h handle) error { return h.ReadRaw(b.Context(), c.statuses, 0, 1, ignore) })
			})
		})
	}
}
