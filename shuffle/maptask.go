package shuffle

import (
	"cmp"
	"context"
	"fmt"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/merge"
	"github.com/sortshuffle/sortshuffle/spill"
)

// A writerBuffer is how one of the three writers holds records in memory.
type writerBuffer interface {
	// prepare does the work on a batch that needs no lock.
	prepare(batch *record.Batch) error
	// Add and Reset are those of task.Buffer.
	Add(batch *record.Batch, from, to int) (int, error)
	Reset()
	// drain writes the records by partition.
	drain(w *block.Writer) error
	// sink returns what writes a prepared record that is too large for Add.
	sink(w *block.Writer) record.Sink
	// merging adds to the configured options what the spills so far need.
	merging(options merge.Options) merge.Options
	// describe fills in the records, their raw bytes and their digest, once all are in the output.
	describe(info *index.Info, output *spill.Run)
}

// A mapTask is a Writer below its types.
type mapTask struct {
	shuffleTask
	id     index.ID
	keys   encodedKeying
	buffer mapBuffer
}

var (
	errAborted   = fmt.Errorf("shuffle: writer is %w: it was aborted", ErrClosed)
	errCommitted = fmt.Errorf("shuffle: writer is %w: it was committed", ErrClosed)
)

// open starts a task that is yet to be given its writerBuffer.
func (t *mapTask) open(ctx context.Context, s *shuffle, mapID int, callsUser bool) error {
	if err := cmp.Or(s.writable(), s.checkMapID(mapID)); err != nil {
		return err
	}
	t.id, t.event.Map = index.ID{Shuffle: s.id, Map: mapID}, mapID
	if err := t.shuffleTask.open(ctx, s, callsUser); err != nil {
		return err
	}
	c := &s.manager.config
	t.buffer = mapBuffer{
		runs:      spill.NewSet(&t.task, s.format),
		merge:     merge.Options{NoKernelCopy: c.NoKernelCopy, NoFastMerge: c.NoFastMerge},
		outputDir: s.store.DataDir(t.id),
	}
	_, _ = t.buffer.runs.Series() // which sets the compressors' memory aside; the first block meets any error again
	return nil
}

// A mapBuffer is a map task's task.Buffer: its records in memory, and its spills.
type mapBuffer struct {
	writerBuffer
	runs      *spill.Set
	merge     merge.Options
	outputDir int
	grows     bool // merges fold accumulators that hold pointers
}

// Spill puts a run that may be the task's only one where a rename can make it the output.
func (b *mapBuffer) Spill(forced bool) (int64, error) {
	if forced && len(b.runs.Runs) == 0 {
		return b.runs.Spill(b.outputDir, b.drain)
	}
	return b.runs.Spill(spill.AnyDir, b.drain)
}

func (b *mapBuffer) SpillOne(batch *record.Batch, i int) (int64, error) {
	span := &batch.Spans[i]
	return b.runs.Spill(spill.AnyDir, func(w *block.Writer) error { return b.sink(w)(span.Partition, batch.Framed(span)) })
}

func (b *mapBuffer) Compact() error {
	b.runs.Memory.SetFolding(b.grows)
	defer b.runs.Memory.SetFolding(false)
	return b.merging(b.merge).Tier(b.runs)
}

// output returns the one run that holds all the task's records, some of which may still be in memory.
func (b *mapBuffer) output(inMemory bool) (*spill.Run, merge.Strategy, error) {
	defer b.Reset()
	options := b.merging(b.merge)
	switch runs := b.runs.Runs; {
	case len(runs) == 0:
		run, err := b.runs.Write(b.outputDir, func(w *spill.Writer) error { return b.drain(w.Blocks) })
		if !inMemory {
			return run, merge.Empty, err
		}
		return run, merge.Direct, err
	case !inMemory && len(runs) == 1 && runs[0].IsOneFileIn(b.outputDir):
		return runs[0], merge.Rename, nil
	case inMemory && options.TakesLast(b.runs):
		return options.All(b.runs, b.outputDir, b.drain)
	case inMemory:
		if _, err := b.Spill(false); err != nil {
			return nil, "", err
		}
		b.Reset()
	}
	b.runs.Memory.SetFolding(b.grows)
	return options.All(b.runs, b.outputDir, nil)
}
