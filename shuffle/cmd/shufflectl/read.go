package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/cli"
	"github.com/sortshuffle/sortshuffle/internal/disk"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// A segmentReader reads an output's segments, one at a time.
type segmentReader struct {
	ctx      context.Context
	output   *output
	format   block.Format
	mem      *memory.Consumer
	progress *cli.Progress

	blocks  *block.SegmentReader
	segment index.Segment
	data    disk.Scanner
	allowed int64 // how many more of the segment's stored bytes are wanted
}

// errEnough ends the reading of a segment whose start will do.
var errEnough = errors.New("the sample is whole")

// newReader returns a reader, which must be closed.
func (s *source) newReader(ctx context.Context, o *output) (*segmentReader, error) {
	format, err := s.format(o)
	if err != nil {
		return nil, err
	}
	r := &segmentReader{ctx: ctx, output: o, format: format, mem: s.budget.Open(nil), progress: s.progress}
	r.blocks = block.NewSegmentReader(format, r.mem, r.blame)
	return r, nil
}

func (r *segmentReader) close() { r.mem.Close() }

// records lends f each record of a segment.
func (r *segmentReader) records(segment index.Segment, f func(key, value []byte) error) error {
	return r.firstRecords(segment, segment.Length, f)
}

// firstRecords is records for about so many stored bytes, or until f returns errEnough.
func (r *segmentReader) firstRecords(segment index.Segment, stored int64, f func(key, value []byte) error) error {
	r.open(segment)
	r.allowed = stored
	err := record.EachBatch(r.blocks, func(batch *record.Batch) (err error) {
		for i := 0; i < len(batch.Spans) && err == nil; i++ {
			err = f(batch.Key(&batch.Spans[i]), batch.Value(&batch.Spans[i]))
		}
		return err
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// rawSize decodes a segment's blocks, whatever they hold, and returns their size.
func (r *segmentReader) rawSize(segment index.Segment) (size int64, _ error) {
	r.open(segment)
	for {
		next, err := r.blocks.NextBlock()
		if err != nil {
			return size, record.Ended(err)
		}
		size += int64(len(next.Bytes))
	}
}

func (r *segmentReader) open(segment index.Segment) {
	r.segment, r.data = segment, disk.Scan(r.output.Data, segment.Offset, segment.Offset+segment.Length, nil)
	r.allowed = segment.Length
	r.blocks.Open(block.Segment{Reader: r, Length: segment.Length, Attempt: r.output.Attempt, Partition: segment.Partition})
}

func (r *segmentReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	if r.allowed <= 0 {
		return 0, errEnough
	}
	n, err := r.data.Read(p)
	r.allowed -= int64(n)
	r.progress.Add(int64(n))
	return n, err
}

// blame names the file, the partition, and the offset in the file of the damaged block or else of its segment.
func (r *segmentReader) blame(err error) error {
	offset := r.segment.Offset
	if damage, ok := errors.AsType[*block.Damage](err); ok {
		offset, err = offset+damage.Offset, damage.Err
		if r.format.Cipher != nil { // the decoder counts from after the IV
			offset += int64(r.format.Cipher.BlockSize())
		}
	}
	return fmt.Errorf("%s: partition %d, offset %d: %w", r.output.DataPath, r.segment.Partition, offset, err)
}
