package shuffle

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/column"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/merge"
	"github.com/sortshuffle/sortshuffle/sorter/external"
)

// A reduceTask is a Reader below its types: it fetches records, and sorts them if it must.
type reduceTask struct {
	shuffleTask
	statuses  []MapStatus
	sorting   *sorting      // nil if records go out as they come
	blocks    *block.Reader // which they then come from
	batchSize int           // of the decoders
	raw       bool          // a call has wanted a record as it is encoded
}

// sorting is how a read sorts, and what it does to the records before and after.
type sorting struct {
	order  merge.Order
	keep   func(key []byte) bool // if set, picks the records, and sees each once
	grows  bool                  // it folds accumulators that hold pointers
	before func(*memory.Account, record.Cursor) record.Cursor
	after  func(context.Context, *memory.Account, record.Cursor) record.Cursor
}

var errReaderClosed = fmt.Errorf("shuffle: reader is %w", ErrClosed)

func (t *reduceTask) open(ctx context.Context, s *shuffle, statuses []MapStatus, from, to int) error {
	if from < 0 || from > to || to > s.schema.Partitions {
		return fmt.Errorf("partitions %d to %d are not a range within 0 to %d", from, to, s.schema.Partitions)
	}
	t.statuses, t.event = statuses, Event{Reduce: true, Map: -1, From: from, To: to}
	t.task.Output.Cursor = record.Lazy(t.records)
	return t.shuffleTask.open(ctx, s, t.sorting != nil && t.sorting.order.Comparison != nil)
}

// records does the work that comes before the first record.
func (t *reduceTask) records() (record.Cursor, error) {
	t.fetcher = &fetcher{t: &t.shuffleTask}
	if err := t.fetcher.open(t.statuses); err != nil {
		return nil, err
	}
	mem := t.task.Memory
	fetched := block.NewReader(t.shuffle.format, mem, t.fetcher)
	if t.sorting == nil {
		t.blocks = fetched
		fetched.BatchSize, fetched.Lazy = t.batchSize, !t.raw
		return fetched, nil
	}
	mem.SetFolding(t.sorting.grows)
	sort := external.New(&t.task, t.shuffle.format, t.sorting.order)
	t.task.Use(sort)
	if err := record.EachBatch(t.sorting.before(&mem.Work, fetched), t.put); err != nil {
		return nil, err
	}
	fetched.Close()
	t.fetcher.close()
	sorted, err := sort.Sorted()
	if err != nil {
		return nil, err
	}
	return t.sorting.after(t.task.Ctx, &mem.Work, sorted), nil
}

// put gives the sort the records of a batch that it is to keep.
func (t *reduceTask) put(batch *record.Batch) error {
	if keep := t.sorting.keep; keep != nil {
		kept := slices.DeleteFunc(batch.Spans, func(s record.Span) bool { return !keep(batch.Key(&s)) })
		batch = &record.Batch{Bytes: batch.Bytes, Spans: kept}
	}
	return t.task.Put(batch)
}

// vectors returns the columns of the current batch's keys or values, or nil if it comes as rows.
func (t *reduceTask) vectors(ofValues bool) *column.Vectors {
	switch {
	case t.blocks == nil || t.blocks.Columns() == nil:
		return nil
	case ofValues:
		return &t.blocks.Columns().Values
	}
	return &t.blocks.Columns().Keys
}

// makeRows gives the current batch its rows, which one that comes as columns lacks.
func (t *reduceTask) makeRows() {
	if t.blocks != nil && t.task.Output.Cursor != nil {
		t.task.Output.Batch = *t.blocks.Rows()
	}
}

// wantRaw has this batch and all later ones come with their rows.
func (t *reduceTask) wantRaw() {
	t.raw = true
	if t.blocks != nil {
		t.blocks.Lazy = false
	}
	t.makeRows()
}

// undecodable names the map output too, if the serializer found damage that the format's blocks could not show.
func (t *reduceTask) undecodable(what string, err error) error {
	err = fmt.Errorf("decoding a %s: %w", what, err)
	if t.sorting == nil && errors.Is(err, ErrCorrupt) {
		err = t.fetcher.Blame(err)
	}
	return t.task.Fail(err)
}
