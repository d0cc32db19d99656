package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/cli"
	"github.com/sortshuffle/sortshuffle/internal/disk"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// A segmentReader reads an output's segments, one at a time. It is the block.Feed of its own block.Reader.
type segmentReader struct {
	ctx      context.Context
	output   *output
	format   block.Format
	task     *memory.Task
	progress *cli.Progress

	blocks  *block.Reader // nil after an error, which may have left it inside a segment
	segment index.Segment
	pending bool // the segment is yet to be fed
	data    disk.Scanner
}

// newReader returns a reader, which must be closed.
func (s *source) newReader(ctx context.Context, o *output) (*segmentReader, error) {
	format, err := s.format(o)
	if err != nil {
		return nil, err
	}
	return &segmentReader{ctx: ctx, output: o, format: format, task: s.budget.Open(false), progress: s.progress}, nil
}

func (r *segmentReader) close() { r.task.Close() }

// records lends f each record of a segment.
func (r *segmentReader) records(segment index.Segment, f func(key, value []byte) error) error {
	r.start(segment)
	return r.end(record.Each(r.blocks, f))
}

// rawSize decodes a segment's blocks, whatever they hold, and returns their size.
func (r *segmentReader) rawSize(segment index.Segment) (size int64, _ error) {
	for r.start(segment); ; {
		raw, err := r.blocks.NextBytes()
		if err != nil {
			return size, r.end(record.Ended(err))
		}
		size += int64(len(raw))
	}
}

func (r *segmentReader) start(segment index.Segment) {
	if r.blocks == nil {
		r.blocks = block.NewReader(r.format, r.task, r)
	}
	r.segment, r.pending = segment, true
	r.data = r.output.Data.Scan(segment.Offset, segment.Offset+segment.Length, nil)
}

func (r *segmentReader) end(err error) error {
	if err != nil {
		r.blocks.Close()
		r.blocks = nil
	}
	return err
}

func (r *segmentReader) NextSegment() (block.Segment, error) {
	if !r.pending {
		return block.Segment{}, io.EOF
	}
	r.pending = false
	return block.Segment{Reader: r, Length: r.segment.Length, Attempt: r.output.Attempt, Partition: r.segment.Partition}, nil
}

func (r *segmentReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := r.data.Read(p)
	r.progress.Add(int64(n))
	return n, err
}

// Blame names the file, the partition, and the offset in the file of the damaged block or else of its segment.
func (r *segmentReader) Blame(err error) error {
	offset := r.segment.Offset
	if damage, ok := errors.AsType[*block.Damage](err); ok {
		offset, err = offset+damage.Offset, damage.Err
		if r.format.Cipher != nil { // the decoder counts from after the IV
			offset += int64(r.format.Cipher.BlockSize())
		}
	}
	return fmt.Errorf("%s: partition %d, offset %d: %w", r.output.Data.Path(), r.segment.Partition, offset, err)
}
