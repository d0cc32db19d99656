package shuffle

import (
	"context"

	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/sorter/packed"
)

// serialized keeps encoded records in pages, and sorts packed pointers to them by partition.
// The base writer uses it too, where it has nothing to combine.
type serialized struct {
	framer
	ctx     context.Context
	records *packed.Partitioned
}

func (s *serialized) Add(batch *record.Batch, from, to int) (int, error) {
	return s.records.Add(batch, from, to), nil
}

func (s *serialized) drain(w *block.Writer) error { return s.records.Drain(s.ctx, s.sink(w)) }

func (s *serialized) Reset() { s.records.Reset() }
