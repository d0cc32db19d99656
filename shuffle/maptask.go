package shuffle

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/merge"
	"github.com/sortshuffle/sortshuffle/spill"
)

// A buffer is how one of the three writers holds records until they spill or commit.
type buffer interface {
	// drain writes the records by partition, and frees their memory.
	drain(w *spill.Writer) error
}

// A recordBuffer takes framed records.
type recordBuffer interface {
	buffer
	// add reports false if the task has no room for the record.
	add(partition int, record []byte) (bool, error)
}

// A mapTask is a Writer below its types: it spills a buffer, merges the spills and commits.
type mapTask struct {
	task
	id         index.ID
	partitions int
	buffer     buffer
	records    recordBuffer // the buffer, unless that combines
	export     *exporter    // for records that are not buffered as they are stored
	buffered   int64
	spillAt    int64
	runs       []*spill.Run
	merge      merge.Options
	totals     index.Totals
}

var (
	errAborted   = fmt.Errorf("shuffle: writer is aborted, and so %w", ErrClosed)
	errCommitted = fmt.Errorf("shuffle: writer is committed, and so %w", ErrClosed)
)

func (t *mapTask) begin(ctx context.Context, s *shuffle, mapID int) error {
	if err := cmp.Or(s.writable(), s.checkMapID(mapID)); err != nil {
		return err
	}
	c := &s.manager.config
	t.id, t.event.Map, t.partitions = index.ID{Shuffle: s.id, Map: mapID}, mapID, s.schema.Partitions
	t.spillAt, t.merge = c.SpillRecords, merge.Options{NoKernelCopy: c.NoKernelCopy, NoFastMerge: c.NoFastMerge}
	return t.task.begin(ctx, s, true)
}

func (t *mapTask) outOfRange(partition int) error {
	return fmt.Errorf("partition %d is out of range: there are %d, from 0 to %d", partition, t.partitions, t.partitions-1)
}

// add takes room for a header, a key and a value.
func (t *mapTask) add(partition int, buf []byte, keyLen int) error {
	if len(buf) > record.MaxHeader+record.MaxSize {
		return record.CheckSize(buf[record.MaxHeader:], nil)
	}
	if t.Format.Layout == record.Sized && len(buf) > record.MaxHeader+keyLen {
		return fmt.Errorf("format %s stores keys alone, and a record has a value", t.shuffle.schema.Compression)
	}
	framed := t.Format.Layout.Frame(buf, keyLen)
	if t.export == nil {
		t.tally(partition, len(framed), xxh3.Hash(framed))
	}
	if added, err := t.records.add(partition, framed); !added {
		if err != nil {
			return err
		}
		return t.addAfterSpill(partition, framed)
	}
	if t.buffered++; t.buffered == t.spillAt {
		return t.spill(true)
	}
	return nil
}

// tally counts a stored record. The digest is a sum, so that neither order nor spills change it.
func (t *mapTask) tally(partition, size int, hash uint64) {
	t.totals.Records++
	t.totals.RawBytes += int64(size)
	t.totals.Digest += hash * (2*uint64(partition) + 1)
}

func (t *mapTask) addAfterSpill(partition int, framed []byte) error {
	if err := t.spill(false); err != nil {
		return err
	}
	added, err := t.records.add(partition, framed)
	switch {
	case err != nil:
		return err
	case !added: // it is larger than the task's share
		return t.spillWith(false, func(w *spill.Writer) error { return t.put(w.Sealer, partition, framed) })
	}
	if t.buffered++; t.buffered == t.spillAt {
		return t.spill(true)
	}
	return nil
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
	start, held := time.Now(), t.Memory.Held()
	run, err := t.writeRun(write)
	if err != nil {
		return err
	}
	if err := run.Park(); err != nil {
		return err
	}
	t.event.WriteTime += time.Since(start)
	t.spilled(forced, held, run.Data.Size())
	return nil
}

// writeRun puts the first run where a rename can make it the output.
func (t *mapTask) writeRun(write func(*spill.Writer) error) (*spill.Run, error) {
	dir := spill.AnyDir
	if len(t.runs) == 0 {
		dir = t.shuffle.store.DataDir(t.id)
	}
	run, err := spill.Write(&t.Task, dir, write)
	t.runs, t.buffered = append(t.runs, run), 0
	return run, err
}

// output returns the one run that holds all the task's records.
func (t *mapTask) output() (*spill.Run, merge.Strategy, error) {
	if len(t.runs) == 1 && t.buffered == 0 {
		return t.runs[0], merge.Rename, nil
	}
	if len(t.runs) == 0 {
		strategy := merge.Direct
		if t.buffered == 0 {
			strategy = merge.Empty
		}
		run, err := t.writeRun(t.buffer.drain)
		return run, strategy, err
	}
	if t.buffered > 0 {
		if _, err := t.writeRun(t.buffer.drain); err != nil {
			return nil, "", err
		}
	}
	return merge.Runs(&t.Task, t.runs, t.shuffle.store.DataDir(t.id), t.merge)
}

func (t *mapTask) commit() (MapStatus, error) {
	if err := t.poll(); err != nil {
		return MapStatus{}, err
	}
	t.busy = true
	start := time.Now()
	run, strategy, err := t.output()
	if err != nil {
		return MapStatus{}, t.fail(err)
	}
	t.totals.Bytes, t.event.BytesWritten, t.event.Merge = run.Data.Size(), run.Data.Size(), strategy
	t.emit(EventMerge)
	status, err := t.publish(run)
	if err != nil {
		return MapStatus{}, t.fail(err)
	}
	t.event.WriteTime += time.Since(start)
	t.end(EventCommit, errCommitted)
	return status, nil
}

func (t *mapTask) publish(run *spill.Run) (MapStatus, error) {
	s := t.shuffle
	series, err := t.Series()
	if err != nil {
		return MapStatus{}, err
	}
	draft := index.Draft{
		Info: index.Info{Ref: index.Ref{ID: t.id, Attempt: series.Attempt}, Schema: s.schema, Totals: t.totals},
		Data: run.Data, Segments: run.Each, Files: t.Files, Memory: &t.Memory.Work,
	}
	if s.foreign != nil {
		draft.Plain, draft.Checksum = true, s.foreign.Checksum
	}
	sizes := sizesBuilder{partitions: t.partitions}
	err = run.Each(func(partition int, length int64) error {
		sizes.add(partition, length)
		return nil
	})
	if err != nil {
		return MapStatus{}, err
	}
	earlier, err := s.store.Commit(t.Ctx, &draft)
	switch {
	case err != nil:
		return MapStatus{}, err
	case earlier != nil:
		return s.statusOf(earlier)
	}
	return s.status(&draft.Info, sizes.Sizes), nil
}
