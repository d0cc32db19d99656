package shuffle

import (
	"slices"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/column"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// A decoder decodes a reader's keys or its values. Where it can, it decodes all of a batch at once, a column at a time.
type decoder[T any] struct {
	serializer slabDecoder[T]
	ofValues   bool
	columns    *column.Type
	splitter   *column.Splitter // once a batch has come as rows
	batchSize  int

	items []T
	first int64 // the number of the first item's record, counted from 1
	// unfit is the last record of a batch that could not be decoded at once. The serializer decodes those, and finds any error.
	unfit int64
}

func newDecoder[T any](serializer codec.Serializer[T], columns *column.Schema, ofValues bool) decoder[T] {
	t := columns.Key
	if ofValues {
		t = columns.Value
	}
	return decoder[T]{serializer: newSlabDecoder(serializer), ofValues: ofValues, columns: t, batchSize: columns.BatchSize()}
}

// decoders are what a read decodes with.
type decoders[K, V any] struct {
	key   decoder[K]
	value decoder[V]
}

// reuse takes over the memory of a decoder whose read has ended. For a read of few records, that is most of what it allocates.
func (d *decoder[T]) reuse(ended *decoder[T]) {
	d.items, d.splitter, d.serializer.slab = ended.items, ended.splitter, ended.serializer.slab
}

// forget drops what the decoder refers to, and returns it with its memory.
func (d *decoder[T]) forget() decoder[T] {
	clear(d.items[:cap(d.items)])
	if d.splitter != nil {
		d.splitter.Forget()
	}
	return decoder[T]{items: d.items[:0], splitter: d.splitter, serializer: slabDecoder[T]{slab: d.serializer.slab}}
}

// decoded returns a record's item, or nil if it is yet to be decoded.
func (d *decoder[T]) decoded(number int64) *T {
	if i := uint64(number - d.first); i < uint64(len(d.items)) {
		return &d.items[i]
	}
	return nil
}

// after returns the items that are decoded of the records after one that is.
func (d *decoder[T]) after(number int64) []T { return d.items[number-d.first+1:] }

// decode returns the item of the record that a task took last. It is valid until the next call.
func (d *decoder[T]) decode(t *reduceTask) (*T, error) {
	number := t.task.Records
	if item := d.decoded(number); item != nil {
		return item, nil
	}
	if t.task.Output.Cursor == nil { // a serializer has ended the task
		return nil, t.task.Poll()
	}
	t.task.Enter()
	if !d.columns.Fills() || number <= d.unfit || !d.decodeBatch(t) {
		if err := d.decodeOne(t); err != nil {
			return nil, err
		}
	}
	t.task.Leave()
	return d.decoded(number), nil
}

func (d *decoder[T]) decodeBatch(t *reduceTask) bool {
	const minSplit = 3 // rows that repay a loop for each column
	batch := &t.task.Output
	from, to := 0, len(batch.Spans)
	vectors := t.vectors(d.ofValues)
	if vectors == nil {
		from, to = batch.Last(), min(to, batch.Last()+d.batchSize)
	}
	d.first = t.task.Records - int64(batch.Last()-from)
	switch {
	case vectors != nil:
	case d.serializer.view != nil:
		d.copyTexts(batch.Bytes, batch.Spans[from:to])
		return true
	case to-from >= minSplit:
		if d.splitter == nil {
			d.splitter = column.NewSplitter(d.columns)
		}
		vectors = d.splitter.Split(batch.Bytes, batch.Spans[from:to], d.ofValues)
	}
	if vectors != nil {
		d.items = slices.Grow(d.items[:0], to-from)[:to-from]
		if column.Fill(d.columns, vectors, d.items) {
			return true
		}
	}
	d.items = d.items[:0]
	d.unfit = d.first + int64(to-from) - 1
	return false
}

// copyTexts decodes strings or byte slices that lie in rows, and so need no parsing.
func (d *decoder[T]) copyTexts(rows []byte, spans []record.Span) {
	items := slices.Grow(d.items[:0], len(spans))[:len(spans)]
	for i := range spans {
		start, end := spans[i].Side(d.ofValues)
		items[i] = d.serializer.view(d.serializer.slab.keep(rows[start:end]))
	}
	d.items = items
}

func (d *decoder[T]) decodeOne(t *reduceTask) error {
	t.makeRows()
	batch := &t.task.Output
	span := &batch.Spans[batch.Last()]
	what, encoded := "key", batch.Key(span)
	if d.ofValues {
		what, encoded = "value", batch.Value(span)
	}
	item, err := d.serializer.Decode(encoded)
	if err != nil {
		return t.undecodable(what, err)
	}
	d.first, d.items = t.task.Records, append(d.items[:0], item)
	return nil
}
