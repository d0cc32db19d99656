package spark

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/disk"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/shuffle/internal/sparkblock"
)

// OpenSegment returns one partition of an output, decrypted and decompressed, whatever serializer wrote it.
// The output comes from index.Store.Stat, as a plain one. The key is nil without I/O encryption.
//
// The reader works until ctx ends or the store closes, and needs no closing. Its buffers are outside any manager's budget.
func OpenSegment(ctx context.Context, output *index.Output, partition int, codec Codec, key []byte) (io.Reader, error) {
	budget := memory.NewBudget(32 << 20) // only scales the buffers
	format, err := sparkblock.Format(budget, string(cmp.Or(codec, LZ4)), key)
	if err != nil {
		return nil, err
	}
	scan, err := output.Scan(partition, partition+1)
	if err != nil {
		return nil, err
	}
	blocks := block.NewSegmentReader(format, budget.Open(nil), func(err error) error {
		return fmt.Errorf("shuffle %d, map %d: %w", output.Shuffle, output.Map, err)
	})
	data := disk.Scan(disk.Until(ctx, output.Data), scan.Start, scan.End, nil)
	blocks.Open(block.Segment{Reader: &data, Length: scan.End - scan.Start, Partition: partition})
	return &segmentReader{blocks: blocks.Reader}, nil
}

type segmentReader struct {
	blocks *block.Reader
	rest   []byte
	err    error
}

func (r *segmentReader) Read(p []byte) (int, error) {
	if len(r.rest) == 0 && r.err == nil {
		var next block.Block
		next, r.err = r.blocks.NextBlock()
		r.rest = next.Bytes
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, r.err
}
