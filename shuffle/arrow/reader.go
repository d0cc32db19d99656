package arrow

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/sortshuffle/sortshuffle/shuffle"
)

// A Reader gives one reduce task's batches, with rows by map ID, then by partition, then as written. It is for one goroutine.
// Check Err when Next reports false: after an error, the caller must discard what it has read.
type Reader struct {
	handle     *Handle
	columns    *shuffle.ColumnReader
	references atomic.Int64
	batch      arrow.RecordBatch
	err        error

	decoded    *[]shuffle.Column
	rows, done int // that are decoded, and of those that have been in a batch
}

var _ array.RecordReader = (*Reader)(nil)

// Read calls f on each batch in the partitions from (inclusive) to (exclusive) of the given map outputs, and stops at
// the first error. To keep a batch after f returns, retain it.
func (h *Handle) Read(ctx context.Context, statuses []shuffle.MapStatus, from, to int, f func(arrow.RecordBatch) error) error {
	return h.ReadPart(ctx, statuses, shuffle.Part{From: from, To: to}, f)
}

// ReadPart is Read for a part of a plan. It takes all the statuses, and picks the part's.
func (h *Handle) ReadPart(ctx context.Context, statuses []shuffle.MapStatus, part shuffle.Part, f func(arrow.RecordBatch) error) error {
	r, err := h.OpenPart(ctx, statuses, part)
	if err != nil {
		return err
	}
	defer r.Release()
	for r.Next() {
		if err := f(r.RecordBatch()); err != nil {
			return err
		}
	}
	return r.Err()
}

// Open returns a reader of what Read would give. It must be released.
func (h *Handle) Open(ctx context.Context, statuses []shuffle.MapStatus, from, to int) (*Reader, error) {
	return h.OpenPart(ctx, statuses, shuffle.Part{From: from, To: to})
}

// OpenPart returns a reader of what ReadPart would give. It must be released.
func (h *Handle) OpenPart(ctx context.Context, statuses []shuffle.MapStatus, part shuffle.Part) (*Reader, error) {
	columns, err := h.ColumnHandle.OpenPart(ctx, statuses, part)
	if err != nil {
		return nil, err
	}
	r := &Reader{handle: h, columns: columns}
	r.references.Store(1)
	var reused bool
	if r.decoded, reused = h.decoded.Get().(*[]shuffle.Column); !reused {
		r.decoded = new(make([]shuffle.Column, h.columns))
	}
	return r, nil
}

// Next moves to the next batch, and reports whether there is one.
func (r *Reader) Next() bool {
	r.releaseBatch()
	if r.err == nil && r.done == r.rows {
		r.done = 0
		r.rows, r.err = r.columns.Read(*r.decoded, r.handle.batchRows)
	}
	for n := r.rows - r.done; r.err == nil; n /= 2 {
		batch, err := r.build(r.done, r.done+n)
		if err == nil {
			r.batch, r.done = batch, r.done+n
			return true
		}
		if n == 1 || !errors.Is(err, errManyValues) {
			r.err = errors.Join(fmt.Errorf("shuffle %d: %w", r.handle.ID(), err), r.columns.Close())
		}
	}
	return false
}

// build returns a batch of the decoded rows from one up to another.
func (r *Reader) build(from, to int) (arrow.RecordBatch, error) {
	h := r.handle
	arrays := make([]arrow.Array, h.schema.NumFields())
	var columns []shuffle.Column
	for _, stored := range h.fields {
		if stored.canonical {
			continue
		}
		columns = columns[:0]
		for _, column := range (*r.decoded)[stored.from:stored.to] {
			columns = append(columns, column.Slice(from, to))
		}
		field := h.schema.Field(stored.index)
		data, err := build(h.allocator, field.Type, columns, to-from)
		if err != nil {
			return nil, fmt.Errorf("field %q: %w", field.Name, err)
		}
		arrays[stored.index] = array.MakeFromData(data)
		data.Release()
		defer arrays[stored.index].Release()
	}
	return array.NewRecordBatch(h.schema, arrays, int64(to-from)), nil
}

func (r *Reader) releaseBatch() {
	if r.batch != nil {
		r.batch.Release()
		r.batch = nil
	}
}

// RecordBatch returns the current batch. To keep it after the next call of Next, retain it.
func (r *Reader) RecordBatch() arrow.RecordBatch { return r.batch }

// Record is array.RecordReader's older name for RecordBatch.
func (r *Reader) Record() arrow.RecordBatch { return r.batch }

// Err returns the error that has ended the read, or nil.
func (r *Reader) Err() error {
	if errors.Is(r.err, io.EOF) {
		return nil
	}
	return r.err
}

// Schema returns that of the batches.
func (r *Reader) Schema() *arrow.Schema { return r.handle.schema }

// Metrics returns what the task has done so far.
func (r *Reader) Metrics() shuffle.Metrics { return r.columns.Metrics() }

// Retain adds a reference to the reader.
func (r *Reader) Retain() { r.references.Add(1) }

// Release drops a reference. With the last, it frees all that the reader holds.
func (r *Reader) Release() {
	if r.references.Add(-1) != 0 {
		return
	}
	r.releaseBatch()
	_ = r.columns.Close() // never fails
	r.handle.decoded.Put(r.decoded)
	if r.err == nil {
		r.err = fmt.Errorf("shuffle %d: reader is %w", r.handle.ID(), shuffle.ErrClosed)
	}
}
