package shuffle

import (
	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/sorter/packed"
	"github.com/sortshuffle/sortshuffle/spill"
)

// bypass appends each record to its partition's bucket, and never sorts.
// A full bucket is encoded at once and kept in memory, compressed.
type bypass struct {
	framer
	buckets *packed.Buckets
	runs    *spill.Set
	blocks  *block.Writer // from the first record to the next Reset
	flush   record.Sink
}

func (b *bypass) Add(batch *record.Batch, from, to int) (_ int, err error) {
	if b.blocks == nil {
		if b.blocks, err = b.runs.NewBlockWriter(b.buckets.Keep); err != nil {
			return 0, err
		}
		b.flush = b.sink(b.blocks)
	}
	return b.buckets.Add(batch, from, to, b.blocks.BlockSize(), b.flush)
}

func (b *bypass) drain(w *block.Writer) error {
	if b.blocks == nil {
		return nil
	}
	if err := b.buckets.Flush(b.flush); err != nil {
		return err
	}
	if err := b.blocks.Flush(); err != nil {
		return err
	}
	b.blocks.Close()
	return b.buckets.Drain(spill.End, w.Emit)
}

func (b *bypass) Reset() {
	if b.blocks != nil {
		b.blocks.Close()
	}
	b.blocks = nil
	b.buckets.Reset()
}
