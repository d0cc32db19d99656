package block

import (
	"context"

	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// An EmitFunc borrows an encoded block, whose records take rawSize bytes once they are decoded.
type EmitFunc func(partition int, encoded []byte, rawSize int) error

// A Writer gathers each partition's records into blocks, and encodes those a group at a time.
// While cores are idle, they encode one group as the caller fills the next.
type Writer struct {
	// Emit gets each block, in order and on the caller's goroutine.
	Emit EmitFunc
	// Alone keeps the writer on its caller's goroutine.
	Alone bool
	// Written sums up what WriteRecord has taken.
	Written Written

	block     []byte // the open one: a part of the filling group, whose capacity is the block size
	partition int
	divided   bool // the open block has a part of a record

	ctx               context.Context
	mem               *memory.Consumer
	series            *Series
	blockSize         int
	filling, encoding *group
	header            [record.MaxHeader]byte
}

// Written counts some records, and their bytes with headers.
type Written struct {
	Records, Bytes int64
	Largest        int
}

// Add counts some more records.
func (w *Written) Add(more Written) {
	w.Records += more.Records
	w.Bytes += more.Bytes
	w.Largest = max(w.Largest, more.Largest)
}

// NewWriter returns a writer of a series' blocks, which takes its memory when it first needs it.
func NewWriter(ctx context.Context, mem *memory.Consumer, series *Series, emit EmitFunc) *Writer {
	w := &Writer{Emit: emit, ctx: ctx, mem: mem, series: series, partition: -1, blockSize: mem.Portion(64, 8<<10, MaxSize)}
	w.filling, w.encoding = newGroup(w), newGroup(w)
	return w
}

// BlockSize returns the most bytes that this writer puts in a block.
func (w *Writer) BlockSize() int { return w.blockSize }

// Write is a record.Sink.
func (w *Writer) Write(partition int, framed []byte) error {
	if partition != w.partition || len(framed) > cap(w.block)-len(w.block) {
		return w.writeInNewBlock(partition, framed)
	}
	w.block = append(w.block, framed...)
	return nil
}

// WriteRecord frames a record, and writes it to a partition.
func (w *Writer) WriteRecord(partition int, key, value []byte) error {
	size, layout := len(key)+len(value), w.series.Format.Layout
	w.Written.Records++
	w.Written.Largest = max(w.Written.Largest, size)
	if start := len(w.block); partition == w.partition && size <= cap(w.block)-start-record.MaxHeader {
		w.block = append(append(layout.AppendHeader(w.block, len(key), len(value)), key...), value...)
		w.Written.Bytes += int64(len(w.block) - start)
		return nil
	}
	if err := record.CheckSize(key, value); err != nil {
		return err
	}
	header := layout.AppendHeader(w.header[:0], len(key), len(value))
	w.Written.Bytes += int64(len(header) + size)
	return w.writeInNewBlock(partition, header, key, value)
}

// WriteBatch is WriteRecord for each record of a batch.
func (w *Writer) WriteBatch(b *record.Batch) error {
	for i := range b.Spans {
		span := &b.Spans[i]
		if err := w.WriteRecord(span.Partition, b.Key(span), b.Value(span)); err != nil {
			return err
		}
	}
	return w.ctx.Err()
}

// writeInNewBlock starts a block with the parts of some records, and runs on into further ones if they need that.
func (w *Writer) writeInNewBlock(partition int, parts ...[]byte) error {
	if len(parts[0]) == 0 {
		return nil
	}
	w.endBlock(partition == w.partition)
	w.divided = false
	for _, part := range parts {
		for len(part) > 0 {
			if len(w.block) == cap(w.block) {
				w.divided = len(w.block) > 0
				w.endBlock(true)
				if err := w.beginBlock(partition); err != nil {
					return err
				}
			}
			n := min(len(part), cap(w.block)-len(w.block))
			w.block, part = append(w.block, part[:n]...), part[n:]
		}
	}
	return nil
}

func (w *Writer) beginBlock(partition int) error {
	if !w.filling.fits(w.blockSize) {
		if err := w.nextGroup(); err != nil {
			return err
		}
	}
	w.partition, w.block = partition, w.filling.room(w.blockSize)
	return nil
}

func (w *Writer) endBlock(runsOn bool) {
	if n := len(w.block); n > 0 {
		w.series.last = nextOrdinal(w.series.last, runsOn)
		w.filling.add(Place{Partition: w.partition, Ordinal: w.series.last, Divided: w.divided}, n, n)
	}
	w.block, w.partition = nil, -1
}

// idleCores returns how many the writer may use.
func (w *Writer) idleCores() int {
	if w.Alone {
		return 0
	}
	return w.mem.Cores() - 1
}

// nextGroup passes the full group on, and leaves an empty one.
func (w *Writer) nextGroup() error {
	size := 2 * w.blockSize // which the cache holds
	if w.idleCores() > 0 {
		size = max(size, groupSize(w.mem))
		if err := w.swapGroups(); err != nil {
			return err
		}
	} else {
		if err := w.Flush(); err != nil {
			return err
		}
		w.encoding.free()
	}
	w.filling.resize(size)
	return nil
}

// swapGroups sets workers to encode the group that was filled, and emits the other.
func (w *Writer) swapGroups() error {
	if err := w.encoding.workers.finish(); err != nil {
		return err
	}
	w.filling, w.encoding = w.encoding, w.filling
	w.encoding.workers.start(w.mem, w.idleCores(), w.encoding.count, w.encoding.filled)
	return w.filling.emit()
}

// Flush encodes and emits all that was written.
func (w *Writer) Flush() error {
	w.endBlock(false)
	if err := w.swapGroups(); err != nil {
		return err
	}
	return w.swapGroups()
}

// Close frees the buffers, and drops what is not flushed.
func (w *Writer) Close() {
	w.block, w.partition = nil, -1
	w.filling.free()
	w.encoding.free()
}
