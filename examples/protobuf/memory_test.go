package protobuf_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// A message points to its type's descriptors, which all messages share and which must not count as its size.
func TestCombiningMessagesThatFitDoesNotSpill(t *testing.T) {
	const messages, keys = 20_000, 2_000
	m, err := shuffle.NewManager(shuffle.Config{Dirs: []string{t.TempDir()}, MemoryLimit: 4 << 20})
	require.NoError(t, err)
	defer m.Close()
	h, err := shuffle.Register(m, shuffle.Dependency[int64, *durationpb.Duration]{
		Key:         codec.Int64,
		Value:       durations,
		Partitioner: partitioner.Hash[int64](4),
		Combine: func(a, b *durationpb.Duration) *durationpb.Duration {
			sum := addDurations(a, b)
			sum.ProtoReflect() // a new message gets that pointer on its first use by the protobuf runtime
			return sum
		},
	})
	require.NoError(t, err)
	w, err := h.NewWriter(t.Context(), 0)
	require.NoError(t, err)
	defer w.Abort()

	for i := range int64(messages) {
		require.NoError(t, w.Write(i%keys, durationpb.New(time.Second)))
	}
	status, err := w.Commit()
	require.NoError(t, err)
	assert.Zero(t, w.Metrics().Spills)
	assert.EqualValues(t, keys, status.Records)
}
