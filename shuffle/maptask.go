package shuffle

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/merge"
	"github.com/sortshuffle/sortshuffle/spill"
)

// A buffer is how a writer holds records until they spill or commit.
type buffer interface {
	// take adds a batch's records, counts them in the task's buffered, and spills when it must.
	take(b *batch) error
	// drain writes the records by partition, and frees their memory.
	drain(w *spill.Writer) error
}

// A mapTask is a Writer below its types: it spills a buffer, merges the spills and commits.
type mapTask struct {
	task
	id         index.ID
	partitions int
	keys       encodedKeying
	batch      batch
	buffer     buffer
	buffered   int64     // records in buffer
	export     *exporter // for records that are not buffered as they are stored
	runs       []*spill.Run
	merge      merge.Options
	grows      bool // merges fold accumulators that hold pointers
	totals     index.Totals
}

var (
	errAborted   = fmt.Errorf("shuffle: writer is %w: it was aborted", ErrClosed)
	errCommitted = fmt.Errorf("shuffle: writer is %w: it was committed", ErrClosed)
)

func (t *mapTask) begin(ctx context.Context, s *shuffle, mapID int, keys encodedKeying) error {
	if err := cmp.Or(s.writable(), s.checkMapID(mapID)); err != nil {
		return err
	}
	c := &s.manager.config
	t.id, t.event.Map, t.partitions, t.keys = index.ID{Shuffle: s.id, Map: mapID}, mapID, s.schema.Partitions, keys
	t.merge = merge.Options{NoKernelCopy: c.NoKernelCopy, NoFastMerge: c.NoFastMerge}
	if err := t.task.begin(ctx, s, true); err != nil {
		return err
	}
	t.batch.open(&t.env.Memory.Work)
	t.batch.reset(t.untilForced())
	return nil
}

func (t *mapTask) outOfRange(partition int) error {
	return fmt.Errorf("partition %d is out of range: there are %d, from 0 to %d", partition, t.partitions, t.partitions-1)
}

// partition resolves a batch's partition for a key.
func (t *mapTask) partition(partition int, key []byte) (int, error) {
	if partition == byEncoding {
		if partition = t.keys.partition(key); uint(partition) >= uint(t.partitions) {
			return 0, t.outOfRange(partition)
		}
	}
	return partition, nil
}

// flush moves the batch into the buffer.
func (t *mapTask) flush() error {
	err := t.batch.close()
	if err == nil {
		err = t.buffer.take(&t.batch)
	}
	if err == nil && t.untilForced() == 0 {
		err = t.spill(true)
	}
	t.batch.reset(t.untilForced())
	return err
}

// leaveFull ends a call whose record has filled the batch.
func (t *mapTask) leaveFull() error {
	t.event.Records++
	if err := t.flush(); err != nil || t.err != nil {
		return t.fail(err)
	}
	t.busy = false
	return nil
}

// untilForced returns how many more records Config.SpillRecords lets the buffer take.
func (t *mapTask) untilForced() int64 {
	return cmp.Or(t.shuffle.manager.config.SpillRecords, math.MaxInt64) - t.buffered
}

// put writes buffered records to a run.
func (t *mapTask) put(w *block.Sealer, partition int, framed []byte) error {
	if t.export != nil {
		return t.export.putFramed(w, partition, framed)
	}
	return w.Write(partition, framed)
}

func (t *mapTask) spill(forced bool) error {
	if t.buffered == 0 {
		return nil
	}
	return t.spillWith(forced, t.buffer.drain)
}

func (t *mapTask) spillWith(forced bool, write func(*spill.Writer) error) error {
	start, held := time.Now(), t.env.Memory.Held()
	run, err := t.writeRun(forced && len(t.runs) == 0, write)
	if err != nil {
		return err
	}
	if err := run.Park(); err != nil {
		return err
	}
	spare := t.spareForFolding(t.grows)
	defer t.env.Memory.Work.Charge(-spare)
	if t.runs, err = merge.Tier(&t.env, t.runs, t.merge); err != nil {
		return err
	}
	t.event.WriteTime += time.Since(start)
	t.spilled(forced, held, run.Size())
	return nil
}

// writeRun adds a run. One that may be the task's only one is written where a rename can make it the output.
func (t *mapTask) writeRun(mayBeAll bool, write func(*spill.Writer) error) (*spill.Run, error) {
	dir := spill.AnyDir
	if mayBeAll {
		dir = t.shuffle.store.DataDir(t.id)
	}
	run, err := spill.Write(&t.env, dir, write)
	t.runs, t.buffered = append(t.runs, run), 0
	return run, err
}

// output returns the one run that holds all the task's records.
func (t *mapTask) output() (*spill.Run, merge.Strategy, error) {
	dir := t.shuffle.store.DataDir(t.id)
	if len(t.runs) == 1 && t.buffered == 0 && t.runs[0].IsOneFileIn(dir) {
		return t.runs[0], merge.Rename, nil
	}
	if len(t.runs) == 0 {
		strategy := merge.Direct
		if t.buffered == 0 {
			strategy = merge.Empty
		}
		run, err := t.writeRun(true, t.buffer.drain)
		return run, strategy, err
	}
	if t.buffered > 0 && t.merge.TakesLast(&t.env, t.runs) {
		t.merge.Last = t.buffer.drain
	} else if t.buffered > 0 {
		if _, err := t.writeRun(false, t.buffer.drain); err != nil {
			return nil, "", err
		}
	}
	t.spareForFolding(t.grows)
	return merge.Runs(&t.env, t.runs, dir, t.merge)
}
