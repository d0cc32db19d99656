package shuffle

import (
	"context"
	"errors"
	"fmt"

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
	wanted selection
	// relocate is set if records are reordered or dropped, and gives their values a form that allows it.
	relocate  func(*memory.Account, record.Cursor) record.Cursor
	sorting   *sorting      // nil if records keep their order
	blocks    *block.Reader // if all go out as they come from there
	batchSize int           // of the decoders
	raw       bool          // a call has wanted a record as it is encoded
}

// sorting is how a read sorts, and what it does to the records afterwards.
type sorting struct {
	order merge.Order
	grows bool // it folds accumulators that hold pointers
	after func(context.Context, *memory.Account, record.Cursor) record.Cursor
}

var errReaderClosed = fmt.Errorf("shuffle: reader is %w", ErrClosed)

func (t *reduceTask) open(ctx context.Context, s *shuffle, wanted selection) error {
	from, to := wanted.from, wanted.to
	if from < 0 || from > to || to > s.schema.Partitions {
		return fmt.Errorf("partitions %d to %d are not a range within 0 to %d", from, to, s.schema.Partitions)
	}
	t.wanted, t.event = wanted, Event{Reduce: true, Map: -1, From: from, To: to}
	t.task.Output.Cursor = record.Lazy(t.records)
	return t.shuffleTask.open(ctx, s, t.sorting != nil && t.sorting.order.Comparison != nil)
}

// records does the work that comes before the first record.
func (t *reduceTask) records() (record.Cursor, error) {
	t.fetcher = &fetcher{t: &t.shuffleTask}
	if err := t.fetcher.open(t.wanted.statuses); err != nil {
		return nil, err
	}
	mem := t.task.Memory
	fetched := block.NewReader(t.shuffle.format, mem, t.fetcher)
	if t.relocate == nil {
		t.blocks = fetched
		fetched.BatchSize, fetched.Lazy = t.batchSize, !t.raw
		return fetched, nil
	}
	records := t.relocate(&mem.Work, fetched)
	if t.wanted.keep != nil {
		records = &filtered{ctx: t.task.Ctx, in: records, keep: t.wanted.keep}
	}
	if t.sorting == nil {
		return records, nil
	}
	mem.SetFolding(t.sorting.grows)
	sort := external.New(&t.task, t.shuffle.format, t.sorting.order)
	sort.Estimate = t.wanted.estimateRecords
	t.task.Use(sort)
	if err := record.EachBatch(records, t.task.Put); err != nil {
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

// setBatchSize sets the most records in each batch of columns from the next on.
func (t *reduceTask) setBatchSize(n int) {
	t.batchSize = n
	if t.blocks != nil {
		t.blocks.BatchSize = n
	}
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
