package shuffle

import (
	"context"
	"fmt"
	"io"

	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/merge"
	"github.com/sortshuffle/sortshuffle/sorter/external"
)

// A reduceTask is a Reader below its types: it fetches records, and sorts them if it must.
type reduceTask struct {
	task
	statuses []MapStatus
	fetcher  fetcher
	sorting  *sorting      // nil if records go out as they come
	cursor   record.Cursor // from the first call on
}

type sorting struct {
	order  merge.Order
	grows  bool // accumulators hold pointers
	before func(record.Cursor) record.Cursor
	after  func(context.Context, record.Cursor) record.Cursor
}

var errReaderClosed = fmt.Errorf("shuffle: reader is %w", ErrClosed)

func (t *reduceTask) begin(ctx context.Context, s *shuffle, statuses []MapStatus, from, to int) error {
	if from < 0 || from > to || to > s.schema.Partitions {
		return fmt.Errorf("partitions %d to %d are not a range within 0 to %d", from, to, s.schema.Partitions)
	}
	t.statuses, t.event.Map, t.event.From, t.event.To, t.event.Reduce = statuses, -1, from, to, true
	t.release = func() {
		t.fetcher.close()
		t.cursor = nil
	}
	return t.task.begin(ctx, s, t.sorting != nil)
}

// prepare polls, and does the work that comes before the first record. That waits until
// now so that tasks which are opened together, as a co-group's are, divide the budget fairly.
func (t *reduceTask) prepare() error {
	if err := t.poll(); err != nil || t.cursor != nil {
		return err
	}
	t.busy = true
	if err := t.fetcher.open(&t.task, t.statuses); err != nil {
		return t.fail(err)
	}
	fetched := block.NewReader(t.env.Format, t.env.Memory, &t.fetcher)
	if t.sorting == nil {
		t.cursor = fetched
		return nil
	}
	sorted, err := t.sort(fetched)
	if err != nil {
		return t.fail(err)
	}
	t.cursor = t.sorting.after(t.env.Ctx, sorted)
	return nil
}

func (t *reduceTask) sort(fetched *block.Reader) (record.Cursor, error) {
	t.env.Format.Layout = record.Pair // for spills
	t.spareForFolding(t.sorting.grows)
	sort, forced := external.New(&t.env, t.sorting.order), false
	sort.OnSpill = func(memoryBytes, diskBytes int64) { t.spilled(forced, memoryBytes, diskBytes) }
	var added int64
	every := t.shuffle.manager.config.SpillRecords
	err := record.Each(t.sorting.before(fetched), func(key, value []byte) error {
		err := sort.Add(key, value)
		if added++; added%pollEvery == 0 && err == nil {
			err = t.env.Ctx.Err()
		}
		if every > 0 && added%every == 0 && err == nil {
			forced = true
			err, forced = sort.Spill(), false
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	fetched.Close()
	t.fetcher.close()
	return sort.Sorted()
}

// next returns the next record, lent. It ends the task after the last.
func (t *reduceTask) next() (key, value []byte, err error) {
	if t.due() {
		if err := t.prepare(); err != nil {
			return nil, nil, err
		}
	}
	t.busy = true
	if key, value, err = t.cursor.Next(); err != nil || t.err != nil {
		return nil, nil, t.finish(err)
	}
	t.leave()
	return key, value, nil
}

func (t *reduceTask) finish(err error) error {
	if fault.IsEnd(err) && t.err == nil {
		t.end(EventRead, io.EOF)
	}
	return t.fail(err)
}
