package spark

import (
	"cmp"
	"context"
	"crypto/aes"
	"fmt"
	"io"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/memory"
)

// OpenSegment returns one partition of an output, decrypted and decompressed, whatever serializer wrote it.
// The output comes from index.Store.Stat, as a plain one. The key is nil without I/O encryption.
//
// The reader works until ctx ends or the store closes, and needs no closing. Its buffers are outside any manager's budget.
func OpenSegment(ctx context.Context, output *index.Output, partition int, codec Codec, key []byte) (_ io.Reader, err error) {
	var format block.Format
	if format.Framing, err = cmp.Or(codec, LZ4).framing(); err != nil {
		return nil, err
	}
	if key != nil {
		if format.Cipher, err = aes.NewCipher(key); err != nil {
			return nil, err
		}
	}
	scan, err := output.Scan(partition, partition+1)
	if err != nil {
		return nil, err
	}
	feed := &block.SingleFeed{
		Origin:  fmt.Sprintf("shuffle %d, map %d", output.Shuffle, output.Map),
		Segment: block.Segment{Reader: &cancellable{ctx, output.Data.Scan(scan.Start, scan.End, nil)}, Length: scan.End - scan.Start, Partition: partition},
	}
	const budget = 32 << 20 // only scales the buffers
	return &segmentReader{blocks: block.NewReader(format, memory.NewBudget(budget).Open(false), feed)}, nil
}

type segmentReader struct {
	blocks *block.Reader
	rest   []byte
	err    error
}

func (r *segmentReader) Read(p []byte) (int, error) {
	if len(r.rest) == 0 && r.err == nil {
		r.rest, r.err = r.blocks.NextBytes()
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, r.err
}
