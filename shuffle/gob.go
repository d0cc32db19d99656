package shuffle

import (
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/deep"
	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/internal/task"
)

// This file has all that the engine does for a serializer that is not relocatable, which only gob's is not.
// A task holds such values in the serializer's Private form, which it can reorder, and stores them in its Stream form.
// The stream restarts with each partition of each spill, so that spills concatenate.

// A recoder changes the form of values.
type recoder[V any] struct {
	from, to  codec.Serializer[V]
	restarts  bool // to is a stream
	partition int  // of the last record
	value     V    // of the last record
	in        record.Scanner
	out       record.Builder
}

// toPrivate returns a cursor of stored records in the Private form.
func toPrivate[V any](work *memory.Account, private codec.Serializer[V], stored record.Cursor) record.Cursor {
	if private.Relocatable() {
		return stored
	}
	return &recoder[V]{from: private.Stream(), to: private, in: record.Scanner{Cursor: stored}, out: record.NewBuilder(work)}
}

// toStored is the inverse of toPrivate.
func toStored[V any](work *memory.Account, private codec.Serializer[V], held record.Cursor) record.Cursor {
	if private.Relocatable() {
		return held
	}
	return &recoder[V]{from: private, restarts: true, partition: -1, in: record.Scanner{Cursor: held}, out: record.NewBuilder(work)}
}

func (r *recoder[V]) Next() (*record.Batch, error) {
	r.out.Reset(record.BatchSize)
	for full := false; !full; {
		span, err := r.in.Next()
		if fault.IsEnd(err) {
			break
		}
		if err == nil {
			full, err = r.add(&r.in.Batch, span)
		}
		if err != nil {
			return nil, err
		}
	}
	return r.out.Yield()
}

func (r *recoder[V]) add(batch *record.Batch, span *record.Span) (full bool, err error) {
	if r.restarts && span.Partition != r.partition {
		r.to, r.partition = r.from.Stream(), span.Partition
	}
	if r.value, err = r.from.Decode(batch.Value(span)); err != nil {
		return false, fmt.Errorf("decoding a value: %w", err)
	}
	bytes := append(r.out.Begin(), batch.Key(span)...)
	r.out.EndKey(bytes, span.Partition)
	if bytes, err = r.to.Append(bytes, r.value); err != nil {
		return false, fmt.Errorf("encoding a value: %w", err)
	}
	return r.out.End(bytes), nil
}

// A gobWriter is toStored for a map task that does not combine, and whose buffer has framed records.
type gobWriter[V any] struct {
	recoder[V]
	task  *task.Task
	split record.Batch
}

func newGobWriter[V any](t *task.Task, private codec.Serializer[V]) *gobWriter[V] {
	return &gobWriter[V]{recoder: recoder[V]{from: private, restarts: true, out: record.NewBuilder(&t.Memory.Work)}, task: t}
}

// append takes the task's lock, since a spill that another task makes of this one uses the same serializer.
func (g *gobWriter[V]) append(dst []byte, value V) ([]byte, error) {
	err := g.task.Locked(func() (err error) {
		dst, err = g.from.Append(dst, value)
		return err
	})
	return dst, err
}

// sink digests the values themselves, whose encodings depend on those before them.
func (g *gobWriter[V]) sink(w *block.Writer, totals *index.Totals) record.Sink {
	g.partition = -1
	write := func(batch *record.Batch) error {
		for i := range batch.Spans {
			span, written := &batch.Spans[i], w.Written.Bytes
			g.out.Reset(1)
			if _, err := g.add(batch, span); err != nil {
				return err
			}
			if err := w.WriteBatch(g.out.Finish()); err != nil {
				return err
			}
			totals.Records++
			totals.RawBytes += w.Written.Bytes - written
			totals.Digest += record.DigestTerm(record.Mix(xxh3.Hash(batch.Key(span)), deep.Hash(&g.value)), span.Partition)
		}
		return nil
	}
	return func(partition int, framed []byte) error {
		return record.Pair.EachBatch(&g.split, framed, partition, write)
	}
}
