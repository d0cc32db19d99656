package block_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"hash/crc32"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// loneSegment feeds a reader one segment of partition 0.
type loneSegment struct {
	stored  []byte
	attempt block.Attempt
	fed     bool
}

func (s *loneSegment) NextSegment() (block.Segment, error) {
	if s.fed {
		return block.Segment{}, io.EOF
	}
	s.fed = true
	return block.Segment{Reader: bytes.NewReader(s.stored), Length: int64(len(s.stored)), Attempt: s.attempt}, nil
}

func (*loneSegment) Blame(err error) error { return err }

// withMendedChecksums makes blocks pass as the zero attempt's, so that a fuzzer gets past their checksums.
func withMendedChecksums(stored []byte, tagSize int) []byte {
	stored = bytes.Clone(stored)
	for rest := stored; len(rest) > 8; {
		_, n := binary.Uvarint(rest[8:])
		size := min(8+max(n, 0)+1+int(binary.LittleEndian.Uint16(rest[6:]))+tagSize, len(rest))
		binary.LittleEndian.PutUint32(rest, crc32.Checksum(rest[4:size], crc32.MakeTable(crc32.Castagnoli)))
		rest = rest[size:]
	}
	return stored
}

func encodedSegment(t testing.TB, format block.Format, raw []byte) loneSegment {
	series, err := block.NewSeries(format)
	require.NoError(t, err)
	segment := loneSegment{attempt: series.Attempt}
	writer := block.NewWriter(context.Background(), memory.NewBudget(memory.MinLimit).Open(nil), series, func(_ int, encoded []byte, _ int) error {
		segment.stored = append(segment.stored, encoded...)
		return nil
	})
	require.NoError(t, writer.Write(0, raw))
	require.NoError(t, writer.Flush())
	return segment
}

// requireRecordsOrCorrupt reads a segment, in memory that follows what its blocks hold and not what a header claims.
func requireRecordsOrCorrupt(t *testing.T, format block.Format, segment loneSegment) (raw []byte) {
	budget, again := memory.NewBudget(memory.MinLimit), segment
	blocks := block.NewReader(format, budget.Open(nil), &segment)
	for next, err := blocks.NextBlock(); err == nil; next, err = blocks.NextBlock() {
		raw = append(raw, next.Bytes...)
	}
	mem := budget.Open(nil)
	if err := record.EachBatch(block.NewReader(format, mem, &again), func(*record.Batch) error { return nil }); err != nil {
		require.ErrorIs(t, err, fault.ErrCorrupt)
	}
	require.LessOrEqual(t, mem.Peak(), int64(4*block.MaxSize+20*len(raw)))
	return raw
}

// FuzzReader takes its input as stored blocks, and then as the content of sound ones.
func FuzzReader(f *testing.F) {
	var formats []block.Format
	for i, compression := range []codec.Compression{codec.LZ4, codec.LZ4, codec.Snappy, codec.Zstd, codec.None} {
		var key []byte
		if i == 0 {
			key = make([]byte, 16)
		}
		format, err := block.Native(memory.NewBudget(64<<20), compression, key)
		require.NoError(f, err)
		formats = append(formats, format)
		for _, size := range []int{3, 200, 17_000} {
			f.Add(uint8(i), encodedSegment(f, format, append(record.Pair.AppendHeader(nil, 0, size), make([]byte, size)...)).stored)
		}
		f.Add(uint8(i), append(record.Pair.AppendHeader(nil, 1, record.MaxSize-1), "short"...))
	}
	f.Fuzz(func(t *testing.T, choice uint8, input []byte) {
		format, tagSize := formats[int(choice)%len(formats)], 0
		if format == formats[0] {
			tagSize = 16
		}
		requireRecordsOrCorrupt(t, format, loneSegment{stored: input})
		requireRecordsOrCorrupt(t, format, loneSegment{stored: withMendedChecksums(input, tagSize)})
		require.Equal(t, string(input), string(requireRecordsOrCorrupt(t, format, encodedSegment(t, format, input))))
	})
}
