package shuffle

import (
	"context"
	"fmt"

	"github.com/sortshuffle/sortshuffle/internal/column"
	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// A ColumnReader is a Reader of columns. Rows come by map ID, then by partition, then as written.
type ColumnReader struct {
	reduceTask
	handle    *ColumnHandle
	batch     []column.Dense
	splitters [2]*column.Splitter // of the keys and of the values, once some have come as rows
}

// MaxBatchBytes is the decoded size at which a ColumnReader ends a batch, however many rows it is asked for: 64 MiB.
const MaxBatchBytes = 64 << 20

// Open returns a reader of the partitions from (inclusive) to (exclusive) of the given map outputs. It must be closed.
func (h *ColumnHandle) Open(ctx context.Context, statuses []MapStatus, from, to int) (*ColumnReader, error) {
	return h.OpenPart(ctx, statuses, Part{From: from, To: to})
}

// OpenPart is Open for a part of a plan. It takes all the statuses, and picks the part's.
func (h *ColumnHandle) OpenPart(ctx context.Context, statuses []MapStatus, part Part) (*ColumnReader, error) {
	r := &ColumnReader{handle: h, batch: make([]column.Dense, len(h.kinds))}
	wanted, err := h.rows.selectPart(statuses, part)
	if wanted.keep != nil {
		r.relocate = h.rows.steps().relocate
	}
	if err == nil {
		err = r.open(ctx, h.shuffle, wanted)
	}
	if err != nil {
		return nil, annotate(h.id, err)
	}
	return r, nil
}

// Read fills the columns with the next rows, and returns how many: fewer than asked only at the end, or at MaxBatchBytes.
// After the last it returns 0 and io.EOF. It reuses the memory of the columns' slices, and keeps none of it.
// A null row has the number zero, or no bytes.
func (r *ColumnReader) Read(columns []Column, rows int) (n int, err error) {
	if err := r.task.Poll(); err != nil {
		return 0, err
	}
	if kinds := r.handle.kinds; len(columns) != len(kinds) || rows < 1 {
		return 0, r.task.Fail(fmt.Errorf("%d rows of %d columns are asked for, and the shuffle has %d columns", rows, len(columns), len(kinds)))
	}
	defer clear(r.batch)
	for i, c := range columns {
		r.batch[i] = column.Dense{Nulls: c.Nulls[:0], Numbers: c.Numbers[:0], Offsets: c.Offsets[:0], Bytes: c.Bytes[:0]}
		if r.handle.kinds[i] == BytesColumn {
			r.batch[i].Offsets = append(r.batch[i].Offsets, 0)
		}
	}
	for more := 0; n < rows && err == nil && column.DenseSize(r.batch, 0, n) < MaxBatchBytes; n += more {
		more, err = r.appendSome(n, rows-n)
	}
	if record.Ended(err) != nil || n == 0 {
		return 0, err
	}
	for i := range columns {
		columns[i] = Column(r.batch[i])
	}
	return n, nil
}

// appendSome adds up to most rows to those that the batch has, and returns how many.
func (r *ColumnReader) appendSome(before, most int) (int, error) {
	r.setBatchSize(min(most, record.BatchSize))
	if err := r.task.Fill(); err != nil {
		return 0, err
	}
	spans, schema, keys := r.task.Output.TakeUpTo(most), r.shuffle.columns, r.handle.keys
	if !r.appendSide(0, schema.Key, spans, r.batch[:keys], before) || !r.appendSide(1, schema.Value, spans, r.batch[keys:], before) {
		return 0, r.undecodable("row", fault.Corrupt("it does not have the shuffle's columns"))
	}
	r.task.Records += int64(len(spans))
	return len(spans), nil
}

func (r *ColumnReader) appendSide(side int, t *column.Type, spans []record.Span, columns []column.Dense, before int) bool {
	ofValues := side == 1
	vectors := r.vectors(ofValues)
	if vectors == nil {
		if r.splitters[side] == nil {
			r.splitters[side] = column.NewSplitter(t)
		}
		vectors = r.splitters[side].Split(r.task.Output.Bytes, spans, ofValues)
	}
	return vectors != nil && vectors.AppendDense(t, columns, before)
}

// Close frees all that the reader holds. It returns nil, and closing again does nothing.
func (r *ColumnReader) Close() error {
	r.task.Abort(errReaderClosed)
	return nil
}

// Metrics returns what the task has done so far.
func (r *ColumnReader) Metrics() Metrics { return r.metrics() }
