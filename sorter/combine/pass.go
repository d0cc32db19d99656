package combine

import (
	"context"
	"math"
	"slices"

	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/sorter/packed"
)

// pass gives each record an accumulator of its own, and keeps it outside the table. It returns how many the task had room for.
func (b *Buffer[V, A]) pass(batch *record.Batch, spans []record.Span, values []V) (taken int, err error) {
	for taken < len(spans) {
		b.out.Reset(record.BatchSize)
		for i, full := taken, false; i < len(spans) && !full; i++ {
			key := batch.Key(&spans[i])
			partition, err := b.Resolve(spans[i].Partition, key)
			if err != nil {
				return 0, err
			}
			if full, err = appendRecord(&b.out, partition, key, b.Accumulator, b.Create(values[i])); err != nil {
				return 0, err
			}
		}
		made, added := b.addPassed()
		taken += added
		if added < made {
			break
		}
	}
	return taken, nil
}

// passed holds the records that have passed the table by.
type passed struct {
	out     record.Builder
	records *packed.Partitioned
	written block.Written
}

// addPassed moves the builder's records on. It returns how many there were, and how many the task had room for.
func (p *passed) addPassed() (made, added int) {
	batch := p.out.Finish()
	record.Pair.Frame(batch)
	added = p.records.Add(batch, 0, len(batch.Spans))
	for i := range added {
		p.written.Bytes += int64(batch.Spans[i].End - batch.Spans[i].Header)
	}
	p.written.Records += int64(added)
	return len(batch.Spans), added
}

// drainAfter writes each partition's records after those that a cursor has for it.
func (p *passed) drainAfter(ctx context.Context, first record.Cursor, w *block.Writer) error {
	var pending record.Batch
	writeThrough := func(partition int) error {
		for first != nil {
			if len(pending.Spans) == 0 {
				batch, err := first.Next()
				if err != nil {
					first = nil
					return record.Ended(err)
				}
				pending = *batch
			}
			n := slices.IndexFunc(pending.Spans, func(s record.Span) bool { return s.Partition > partition })
			if n == 0 {
				return nil
			}
			if n < 0 {
				n = len(pending.Spans)
			}
			if err := w.WriteBatch(&record.Batch{Bytes: pending.Bytes, Spans: pending.Spans[:n]}); err != nil {
				return err
			}
			pending.Spans = pending.Spans[n:]
		}
		return nil
	}
	err := p.records.Drain(ctx, func(partition int, framed []byte) error {
		if err := writeThrough(partition); err != nil {
			return err
		}
		return w.Write(partition, framed)
	})
	if err != nil {
		return err
	}
	w.Written.Add(p.written)
	return writeThrough(math.MaxInt)
}
