package shuffle_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// BenchmarkCancellation cancels tasks of 8 million small records under the default budget,
// at moments spread over their lives, and reports how long they took to return.
func BenchmarkCancellation(b *testing.B) {
	type dependency = shuffle.Dependency[[]byte, int64]
	sum := func(a, b int64) int64 { return a + b }
	for _, c := range []struct {
		name       string
		partitions int
		reads      bool
		dependency
	}{
		{"write-bypass", 200, false, dependency{}},
		{"write-serialized", 100_000, false, dependency{}},
		{"write-combining", 200, false, dependency{Combine: sum}},
		{"read-sorted", 1, true, dependency{Sorted: true}},
		{"read-compared", 1, true, dependency{Compare: bytes.Compare}},
	} {
		b.Run(c.name, func(b *testing.B) {
			c.Key, c.Value, c.Partitioner = codec.Bytes, codec.Int64, partitioner.Hash[[]byte](c.partitions)
			h := register(b, newManager(b, shuffle.Config{}), c.dependency)
			task := func(ctx context.Context) error {
				status, err := writeScattered(ctx, h)
				if err != nil {
					return err
				}
				return h.Discard(status)
			}
			if c.reads {
				status, err := writeScattered(b.Context(), h)
				require.NoError(b, err)
				task = func(ctx context.Context) error {
					return h.ReadRaw(ctx, []shuffle.MapStatus{status}, 0, 1, func(_, _ []byte) error { return nil })
				}
			}
			var delays []time.Duration
			for b.Loop() {
				delays = append(delays, cancellationDelays(b, task)...)
			}
			slices.Sort(delays)
			b.ReportMetric(delays[len(delays)/2].Seconds()*1000, "median-ms")
			b.ReportMetric(delays[len(delays)-1].Seconds()*1000, "worst-ms")
		})
	}
}

func writeScattered(ctx context.Context, h *shuffle.Handle[[]byte, int64]) (shuffle.MapStatus, error) {
	w, err := h.NewWriter(ctx, 0)
	if err != nil {
		return shuffle.MapStatus{}, err
	}
	defer w.Abort()
	key := make([]byte, 8)
	for i := range uint64(8_000_000) {
		binary.BigEndian.PutUint64(key, i*0x9e3779b97f4a7c15)
		if err := w.Write(key, 1); err != nil {
			return shuffle.MapStatus{}, err
		}
	}
	return w.Commit()
}

func cancellationDelays(b *testing.B, task func(context.Context) error) (delays []time.Duration) {
	const moments = 16
	start := time.Now()
	require.NoError(b, task(b.Context()))
	life := time.Since(start)
	for i := range moments {
		ctx, cancel := context.WithCancel(b.Context())
		cancelled := make(chan time.Time, 1)
		timer := time.AfterFunc(life*time.Duration(i)/moments, func() {
			cancelled <- time.Now()
			cancel()
		})
		err := task(ctx)
		if end := time.Now(); !timer.Stop() && err != nil {
			require.ErrorIs(b, err, context.Canceled)
			delays = append(delays, end.Sub(<-cancelled))
		}
		cancel()
	}
	return delays
}
