package shuffle

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sortshuffle/sortshuffle/internal/column"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// A ColumnWriter is a Writer of columns.
type ColumnWriter struct {
	mapTask
	handle     *ColumnHandle
	columnar   *columnar
	manual     bool
	batch      []column.Dense
	partitions memory.Array[int32]
}

// NewWriter is [Handle.NewWriter] for columns.
func (h *ColumnHandle) NewWriter(ctx context.Context, mapID int) (*ColumnWriter, error) {
	w := &ColumnWriter{handle: h, batch: make([]column.Dense, len(h.kinds))}
	w.keys, w.manual = h.rows.mapSide.keys.forMap(mapID)
	if err := w.open(ctx, h.shuffle, mapID, false); err != nil {
		return nil, annotate(h.id, err)
	}
	w.columnar = newColumnar(&w.mapTask)
	w.buffer.writerBuffer = w.columnar
	w.task.StartInput(&w.buffer, record.BatchSize)
	return w, nil
}

var (
	errPartitionsLacking = errors.New("the shuffle has neither Keys nor RoundRobin, so each row needs a partition: call WritePartitioned")
	errPartitionsGiven   = errors.New("the shuffle has Keys or RoundRobin, which choose the partitions: call Write")
)

// Write adds a batch of rows. Afterwards the caller may reuse all that it passed.
func (w *ColumnWriter) Write(columns []Column) error {
	if w.manual {
		return w.refuse(errPartitionsLacking)
	}
	return w.write(columns, nil)
}

// WritePartitioned is Write where the caller chooses each row's partition.
func (w *ColumnWriter) WritePartitioned(columns []Column, partitions []int32) error {
	if !w.manual {
		return w.refuse(errPartitionsGiven)
	}
	return w.write(columns, partitions)
}

func (w *ColumnWriter) write(columns []Column, partitions []int32) error {
	t := &w.task
	if err := t.Poll(); err != nil {
		return err
	}
	t.Enter()
	defer clear(w.batch)
	rows, err := w.check(columns, partitions)
	for from, n := 0, 0; from < rows && err == nil; from += n {
		n, err = w.put(columns, partitions, from, rows)
	}
	if err != nil {
		return t.Fail(err)
	}
	t.Leave()
	return nil
}

// check returns the number of rows, if the columns are what the shuffle takes.
func (w *ColumnWriter) check(columns []Column, partitions []int32) (rows int, _ error) {
	kinds := w.handle.kinds
	if len(columns) != len(kinds) {
		return 0, fmt.Errorf("the batch has %d columns, and the shuffle %d", len(columns), len(kinds))
	}
	rows = max(len(columns[0].Numbers), len(columns[0].Offsets)-1)
	for i := range columns {
		if err := columns[i].check(kinds[i], rows); err != nil {
			return 0, fmt.Errorf("column %d of a batch of %d rows %w", i, rows, err)
		}
	}
	if w.manual && len(partitions) != rows {
		return 0, fmt.Errorf("the batch has %d rows, and %d partitions are given", rows, len(partitions))
	}
	if i := slices.IndexFunc(partitions, func(p int32) bool { return !w.keys.has(int(p)) }); i >= 0 {
		return 0, w.keys.outOfRange(int(partitions[i]))
	}
	return rows, nil
}

func (c *Column) check(kind ColumnKind, rows int) error {
	switch {
	case len(c.Nulls) != 0 && len(c.Nulls) != rows:
		return fmt.Errorf("has %d Nulls", len(c.Nulls))
	case kind == NumberColumn && (len(c.Numbers) != rows || len(c.Offsets) > 0):
		return fmt.Errorf("is a NumberColumn, and has %d Numbers and %d Offsets", len(c.Numbers), len(c.Offsets))
	case kind == NumberColumn || rows == 0 && len(c.Offsets) == 0:
		return nil
	case len(c.Offsets) != rows+1 || len(c.Numbers) > 0:
		return fmt.Errorf("is a BytesColumn, and has %d Offsets and %d Numbers", len(c.Offsets), len(c.Numbers))
	case c.Offsets[0] < 0 || int(c.Offsets[rows]) > len(c.Bytes) || !slices.IsSorted(c.Offsets):
		return fmt.Errorf("has Offsets that do not rise within its %d Bytes", len(c.Bytes))
	}
	return nil
}

// put gives the buffer some of the rows from one up to another, few enough for the cache and the budget, and returns how many.
func (w *ColumnWriter) put(columns []Column, partitions []int32, from, to int) (n int, _ error) {
	const mostRows, overhead = 8 << 10, 48 // bytes for each row, in pointers, hashes and partitions
	for i := range columns {
		w.batch[i] = column.Dense(columns[i]).Slice(from, to)
	}
	mostBytes := int64(w.task.Memory.Portion(16, 16<<10, 2<<20))
	for n = min(to-from, mostRows); n > 1 && column.DenseSize(w.batch, 0, n)+int64(n)*overhead > mostBytes; {
		n /= 2
	}
	if size := column.DenseSize(w.batch, 0, n) + 3*int64(len(columns)); size > MaxRecordSize {
		return 0, fmt.Errorf("a row of %d bytes is over the limit of %d (512 MiB)", size, MaxRecordSize)
	}
	if w.manual {
		partitions = partitions[from:]
	} else {
		partitions = w.partition(n)
	}
	return n, w.task.PutColumns(n, func(from, to int) (int, error) { return w.columnar.add(w.batch, partitions, from, to) })
}

// partition returns the partitions of the batch's first n rows.
func (w *ColumnWriter) partition(n int) []int32 {
	w.partitions.Grow(&w.task.Memory.Work, n, 0)
	partitions, keys, encoded := w.partitions.Items[:0], w.batch[:w.handle.keys], &w.task.Input
	for len(keys) == 0 && len(partitions) < n {
		partitions = append(partitions, int32(w.keys.partition(nil)))
	}
	for row := len(partitions); row < n; {
		for full := false; row < n && !full; row++ {
			bytes := column.AppendRow(encoded.Begin(), keys, row)
			encoded.EndKey(bytes, 0)
			full = encoded.End(bytes)
		}
		batch := encoded.Finish()
		for i := range batch.Spans {
			partitions = append(partitions, int32(w.keys.partition(batch.Key(&batch.Spans[i]))))
		}
		encoded.Reset(record.BatchSize)
	}
	return partitions
}

// Commit is [Writer.Commit] for columns.
func (w *ColumnWriter) Commit() (MapStatus, error) { return w.commit() }

// Abort ends the writer and removes all that it wrote. It does nothing after Commit.
func (w *ColumnWriter) Abort() { w.task.Abort(errAborted) }

// Metrics returns what the task has done so far.
func (w *ColumnWriter) Metrics() Metrics { return w.metrics() }
