package block_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// A feed hands out segments that lie in memory.
type feed struct{ segments []block.Segment }

func (f *feed) Blame(err error) error { return err }

func (f *feed) NextSegment() (next block.Segment, err error) {
	if len(f.segments) == 0 {
		return next, io.EOF
	}
	next, f.segments = f.segments[0], f.segments[1:]
	return next, nil
}

// Two sealers write in turn, as a task's spills do, so that each segment is a concatenation.
func TestSealedRecordsReadBackWhereverBlocksCutThem(t *testing.T) {
	const partitions = 3
	for seed := range uint64(12) {
		rng := rand.New(rand.NewPCG(seed, 0))
		compression := []codec.Compression{codec.None, codec.LZ4, codec.Snappy, codec.Zstd}[seed%4]
		format, err := block.Native(compression, [][]byte{nil, nil, make([]byte, 32)}[seed%3])
		require.NoError(t, err)
		series, err := block.NewSeries(format)
		require.NoError(t, err)
		task := memory.NewBudget(memory.MinLimit << rng.IntN(7)).Open(true)

		var want, stored [partitions][]byte
		for range 2 {
			sealer := block.NewSealer(t.Context(), task, series, func(partition int, sealed []byte) error {
				stored[partition] = append(stored[partition], sealed...)
				return nil
			})
			for partition := range partitions {
				for range rng.IntN(40) {
					size := []int{rng.IntN(20), rng.IntN(5000), sealer.BlockSize() - rng.IntN(8), rng.IntN(3 * block.MaxSize)}[rng.IntN(4)]
					keyLen := rng.IntN(size + 1)
					framed := append(record.Pair.AppendHeader(nil, keyLen, size-keyLen), make([]byte, size)...)
					_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(framed[len(framed)-size/(1+rng.IntN(3)):])
					want[partition] = append(want[partition], framed...)
					require.NoError(t, sealer.Write(partition, framed))
				}
			}
			require.NoError(t, sealer.Flush())
			sealer.Close()
		}

		var segments feed
		for partition, data := range stored {
			segments.segments = append(segments.segments, block.Segment{
				Reader: iotest.HalfReader(bytes.NewReader(data)), Length: int64(len(data)), Attempt: series.Attempt, Partition: partition,
			})
		}
		var got []byte
		require.NoError(t, record.Each(block.NewReader(format, task, &segments), func(key, value []byte) error {
			got = append(append(record.Pair.AppendHeader(got, len(key), len(value)), key...), value...)
			return nil
		}), "seed %d", seed)
		assert.True(t, bytes.Equal(slices.Concat(want[:]...), got), "seed %d", seed)
	}
}
