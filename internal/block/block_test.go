package block_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/fault"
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

// Two writers write in turn, as a task's spills do, so that each segment is a concatenation.
func TestWrittenRecordsReadBackWhereverBlocksEnd(t *testing.T) {
	const partitions = 3
	for seed := range uint64(12) {
		rng := rand.New(rand.NewPCG(seed, 0))
		compression := []codec.Compression{codec.None, codec.LZ4, codec.Snappy, codec.Zstd}[seed%4]
		format, err := block.Native(memory.NewBudget(64<<20), compression, [][]byte{nil, nil, make([]byte, 32)}[seed%3])
		require.NoError(t, err)
		series, err := block.NewSeries(format)
		require.NoError(t, err)
		mem := memory.NewBudget(memory.MinLimit << rng.IntN(7)).Open(nil)

		var want, stored [partitions][]byte
		for range 2 {
			writer := block.NewWriter(t.Context(), mem, series, func(partition int, encoded []byte, _ int) error {
				stored[partition] = append(stored[partition], encoded...)
				return nil
			})
			for partition := range partitions {
				for range rng.IntN(40) {
					size := []int{rng.IntN(20), rng.IntN(5000), writer.BlockSize() - rng.IntN(8), rng.IntN(3 * block.MaxSize)}[rng.IntN(4)]
					keyLen := rng.IntN(size + 1)
					framed := append(record.Pair.AppendHeader(nil, keyLen, size-keyLen), make([]byte, size)...)
					_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(framed[len(framed)-size/(1+rng.IntN(3)):])
					want[partition] = append(want[partition], framed...)
					require.NoError(t, writer.Write(partition, framed))
				}
			}
			require.NoError(t, writer.Flush())
			writer.Close()
		}

		var segments feed
		for partition, data := range stored {
			segments.segments = append(segments.segments, block.Segment{
				Reader: iotest.HalfReader(bytes.NewReader(data)), Length: int64(len(data)), Attempt: series.Attempt, Partition: partition,
			})
		}
		var got []byte
		require.NoError(t, record.EachBatch(block.NewReader(format, mem, &segments), func(b *record.Batch) error {
			for _, s := range b.Spans {
				got = append(record.Pair.AppendHeader(got, s.KeyEnd-s.Start, s.End-s.KeyEnd), b.Bytes[s.Start:s.End]...)
			}
			return nil
		}), "seed %d", seed)
		assert.True(t, bytes.Equal(slices.Concat(want[:]...), got), "seed %d", seed)
	}
}

func TestSegmentDecodedAheadIsExactOrCorrupt(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	rng := rand.New(rand.NewPCG(1, 2))
	format, err := block.Native(memory.NewBudget(64<<20), codec.LZ4, nil)
	require.NoError(t, err)
	series, err := block.NewSeries(format)
	require.NoError(t, err)
	mem := memory.NewBudget(64 << 20).Open(nil)
	defer mem.Close()

	var want, stored []byte
	writer := block.NewWriter(t.Context(), mem, series, func(_ int, encoded []byte, _ int) error {
		stored = append(stored, encoded...)
		return nil
	})
	for i := range 900 { // more small blocks in a row than a window has places, then large ones
		raw := make([]byte, 1+rng.IntN([]int{200, 30_000}[i/600]))
		_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(raw[:len(raw)/(1+rng.IntN(2))])
		want = append(want, raw...)
		require.NoError(t, writer.Write(0, raw))
		require.NoError(t, writer.Flush())
	}
	writer.Close()

	decoder := format.Codec.NewDecoder(mem)
	decode := func(data []byte) (got []byte, err error) {
		err = decoder.Reset(block.Segment{Reader: bytes.NewReader(data), Length: int64(len(data)), Attempt: series.Attempt, Ahead: true})
		for err == nil {
			var next block.Block
			next, err = decoder.Next()
			got = append(got, next.Bytes...)
		}
		return got, record.Ended(err)
	}
	for range 20 {
		damaged := slices.Clone(stored)
		damaged[rng.IntN(len(damaged))] ^= 1 << rng.IntN(8)
		got, err := decode(damaged)
		require.ErrorIs(t, err, fault.ErrCorrupt)
		require.True(t, bytes.HasPrefix(want, got))

		got, err = decode(stored)
		require.NoError(t, err)
		require.True(t, bytes.Equal(want, got))
	}
}

func TestBlocksEndWithWholeRecordsThatFitOne(t *testing.T) {
	budget := memory.NewBudget(64 << 20)
	format, err := block.Native(budget, codec.None, nil)
	require.NoError(t, err)
	series, err := block.NewSeries(format)
	require.NoError(t, err)
	mem, rng, blocks := budget.Open(nil), rand.New(rand.NewPCG(1, 2)), 0
	defer mem.Close()
	writer := block.NewWriter(t.Context(), mem, series, func(_ int, encoded []byte, _ int) error {
		blocks++
		_, n := binary.Uvarint(encoded[8:])
		return record.Pair.EachBatch(new(record.Batch), encoded[8+n:], 0, func(*record.Batch) error { return nil })
	})
	for range 200 {
		size := rng.IntN(20_000)
		require.NoError(t, writer.WriteBatch(&record.Batch{Bytes: make([]byte, size), Spans: []record.Span{{KeyEnd: size / 2, Value: size / 2, End: size}}}))
	}
	require.NoError(t, writer.Flush())
	assert.Greater(t, blocks, 20)
}
