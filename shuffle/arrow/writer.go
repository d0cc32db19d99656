package arrow

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/sortshuffle/sortshuffle/shuffle"
)

// A Writer takes one map task's batches. It is for one goroutine. Its first error sticks, and frees all that it holds.
type Writer struct {
	handle    *Handle
	columns   *shuffle.ColumnWriter
	mapID     int
	flattener flattener
	pieceRows int
	checked   *arrow.Schema // the last that was found to fit
	err       error
}

// A batch is flattened in pieces of so many rows, or fewer if what must be copied of them takes more than so many bytes.
const (
	usualRows = 8192
	usualRoom = 4 << 20
	// roomForOneRow allows for the copies that nested values go through.
	roomForOneRow = 3 * shuffle.MaxRecordSize
)

// NewWriter starts an attempt at a map task, which works until ctx ends. Defer its Abort.
func (h *Handle) NewWriter(ctx context.Context, mapID int) (*Writer, error) {
	columns, err := h.ColumnHandle.NewWriter(ctx, mapID)
	if err != nil {
		return nil, err
	}
	return &Writer{handle: h, columns: columns, mapID: mapID, pieceRows: usualRows, checked: h.schema}, nil
}

// Write adds a batch's rows, and keeps no reference to it. Its fields must have the schema's names and hold the same
// kinds of value, but may be encoded otherwise: as a dictionary or not, and with offsets of any width or as views.
func (w *Writer) Write(batch arrow.RecordBatch) error {
	return w.write(batch, func(columns []shuffle.Column, _, _ int) error { return w.columns.Write(columns) })
}

// WritePartitioned is Write where the caller chooses each row's partition.
func (w *Writer) WritePartitioned(batch arrow.RecordBatch, partitions []int32) error {
	if batch != nil && int64(len(partitions)) != batch.NumRows() {
		return w.fail(fmt.Errorf("the batch has %d rows, and %d partitions are given", batch.NumRows(), len(partitions)))
	}
	return w.write(batch, func(columns []shuffle.Column, from, to int) error {
		return w.columns.WritePartitioned(columns, partitions[from:to])
	})
}

func (w *Writer) write(batch arrow.RecordBatch, write func(columns []shuffle.Column, from, to int) error) error {
	if err := w.check(batch); err != nil {
		return w.fail(err)
	}
	defer w.flattener.reset(0)
	for from, rows := 0, int(batch.NumRows()); from < rows; {
		n := min(w.pieceRows, rows-from)
		err := w.flatten(batch, selection{first: from, n: n})
		if errors.Is(err, errNoRoom) && n > 1 {
			w.pieceRows = n / 2
			continue
		}
		if err != nil {
			return w.fail(err)
		}
		if w.err = write(w.flattener.columns, from, from+n); w.err != nil {
			return w.err
		}
		from += n
		if w.flattener.room > usualRoom/2 {
			w.pieceRows = min(2*w.pieceRows, usualRows)
		}
	}
	return nil
}

func (w *Writer) check(batch arrow.RecordBatch) error {
	switch {
	case w.err != nil:
		return w.err
	case batch == nil:
		return errors.New("the batch is nil")
	case batch.Schema() == w.checked:
		return nil
	}
	if err := checkFields(batch.Schema()); err != nil {
		return err
	}
	if got, want := describeFields(batch.Schema().Fields()), describeFields(w.handle.schema.Fields()); got != want {
		return fmt.Errorf("the batch has the fields %s, and the shuffle %s", got, want)
	}
	w.checked = batch.Schema()
	return nil
}

func (w *Writer) flatten(batch arrow.RecordBatch, rows selection) error {
	f := &w.flattener
	f.reset(usualRoom)
	if rows.n == 1 {
		f.room = roomForOneRow
	}
	for _, field := range w.handle.fields {
		f.canonical = field.canonical
		if err := f.add(batch.Column(field.index).Data(), rows); err != nil {
			return fmt.Errorf("field %q: %w", batch.ColumnName(field.index), err)
		}
	}
	return nil
}

// fail ends the writer, unless it has failed, and returns the error that sticks.
func (w *Writer) fail(err error) error {
	if w.err == nil {
		w.err = fmt.Errorf("shuffle %d: map %d: %w", w.handle.ID(), w.mapID, err)
		w.columns.Abort()
	}
	return w.err
}

// Commit publishes the output, whole, and ends the writer, as [shuffle.Writer.Commit] does.
func (w *Writer) Commit() (shuffle.MapStatus, error) {
	if w.err != nil {
		return shuffle.MapStatus{}, w.err
	}
	return w.columns.Commit()
}

// Abort ends the writer and removes all that it wrote. It does nothing after Commit.
func (w *Writer) Abort() { w.columns.Abort() }

// Metrics returns what the task has done so far.
func (w *Writer) Metrics() shuffle.Metrics { return w.columns.Metrics() }
