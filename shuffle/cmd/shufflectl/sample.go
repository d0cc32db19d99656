package main

import (
	"context"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// A sampler picks segments at even steps of their stored bytes, so a long one is likelier to be picked.
type sampler struct {
	from, to int   // partitions
	total    int64 // their stored bytes
	step     int64 // with 0, every segment is picked
}

// A pick is a segment that stands for so many stored bytes: its own, and those skipped before it.
type pick struct {
	index.Segment
	standsFor int64
}

// eachPick calls f with the segments that a sampler picks from some outputs, and a reader of each.
func (s *source) eachPick(ctx context.Context, outputs []*output, sample sampler, f func(*segmentReader, pick) error) error {
	var due, seen int64
	for _, o := range outputs {
		scan, err := o.Scan(sample.from, sample.to)
		for err == nil {
			var segment index.Segment
			if segment, err = scan.Next(); err != nil {
				break
			}
			due += segment.Length
			seen += segment.Length
			if due >= sample.step || seen == sample.total {
				err = s.readPick(ctx, o, pick{segment, due}, f)
				due = 0
			}
		}
		if err := record.Ended(err); err != nil {
			return err
		}
	}
	return nil
}

func (s *source) readPick(ctx context.Context, o *output, p pick, f func(*segmentReader, pick) error) error {
	r, err := s.newReader(ctx, o)
	if err != nil {
		return err
	}
	defer r.close()
	return f(r, p)
}
