// Package combine folds each key's values in a hash table, and gives the results back sorted.
// It is a part of the engine under package shuffle.
package combine

import (
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/deep"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/sorter/packed"
)

// An Aggregator is what a Buffer folds with. Its serializers are in their Private form.
type Aggregator[V, A any] struct {
	Value       codec.Serializer[V]
	Accumulator codec.Serializer[A]
	Create      func(V) A
	Add         func(A, V) A
	// HashFlat is deep.FlatHasher's if values hold no pointers, and else nil.
	HashFlat func(values []V, hashes []uint64)
	// Resolve gives a key one of the Partitions, given the one in its batch.
	Resolve    func(partition int, key []byte) (int, error)
	Partitions int
}

// A Buffer holds an accumulator for each partition and key.
type Buffer[V, A any] struct {
	Aggregator[V, A]
	// Values has a place for each record of a batch. Flat values are put there and never encoded.
	// Others come encoded in the batch, which parts them from memory that the caller could change.
	Values []V
	// Digest sums up the records as they were added, since what combining makes of them can depend on where spills fall.
	Digest uint64
	// Partly says that a partition may have a key twice, and out of order. That is so once a record has passed the table by.
	// A task whose readers need no order sets it from the start.
	Partly bool

	passed
	watch     repeatWatch
	table     table[A]
	sizes     *sizeTracker[A] // nil if accumulators hold no pointers
	estimator deep.Estimator[V]
	weights   [record.BatchSize]float32 // of the values at hand
}

// New returns an empty buffer.
func New[V, A any](mem *memory.Consumer, a Aggregator[V, A]) *Buffer[V, A] {
	b := &Buffer[V, A]{Aggregator: a, table: newTable[A](mem), estimator: deep.Estimator[V]{Decode: a.Value.Decode}}
	b.passed = passed{out: record.NewBuilder(&mem.Work), records: packed.NewPartitioned(mem, a.Partitions)}
	largest := max(memory.SizeOf[V](1), memory.SizeOf[entry[A]](1))
	b.Values = memory.Make[V](&mem.Work, int(min(max(record.BatchBytes/largest, 1), record.BatchSize))).Items
	if !deep.Flat[A]() {
		b.sizes = newSizeTracker(mem, a.Accumulator)
	}
	return b
}

// Add folds a batch's records in, from one index up to another, while the task has room.
// It returns how many, which is at least one if the buffer is empty.
func (b *Buffer[V, A]) Add(batch *record.Batch, from, to int) (int, error) {
	if b.watch.repeatAgain || !b.watch.passing && !b.table.reserve() {
		return 0, nil
	}
	spans, values := batch.Spans[from:to], b.Values[from:to]
	if b.HashFlat != nil {
		b.HashFlat(values, b.table.terms[:len(values)])
	} else {
		defer clear(values)
		if err := b.decode(batch, spans, values); err != nil {
			return 0, fmt.Errorf("decoding a value: %w", err)
		}
	}
	b.table.prepare(batch.Bytes, spans)
	taken, err := b.take(batch, spans, values)
	digest := b.Digest
	for _, term := range b.table.terms[:taken] {
		digest += term
	}
	b.Digest = digest
	return taken, err
}

// take folds or passes records whose keys the table has prepared, and returns how many.
func (b *Buffer[V, A]) take(batch *record.Batch, spans []record.Span, values []V) (taken int, err error) {
	t := &b.table
	if b.watch.passing {
		b.Partly = true
		if b.watch.samples(len(spans)) {
			t.lookUp(batch.Bytes, spans)
			b.watch.observe(len(spans), t.countLikely(len(spans)), int(t.next), t.capacity)
		}
		return b.pass(batch, spans, values)
	}
	entries := t.next
	t.lookUp(batch.Bytes, spans)
	t.prefetch(t.likely[:len(spans)])
	taken = b.fold(batch, spans, values)
	if b.Accumulator.Relocatable() { // gob's accumulators would all need recoding
		b.watch.observe(taken, taken-int(t.next-entries), int(t.next), t.capacity)
	}
	return taken, nil
}

// decode also weighs and hashes the values.
func (b *Buffer[V, A]) decode(batch *record.Batch, spans []record.Span, values []V) (err error) {
	for i := range spans {
		encoded := batch.Value(&spans[i])
		if values[i], err = b.Value.Decode(encoded); err != nil {
			return err
		}
		if b.sizes != nil {
			b.weights[i] = float32(b.estimator.Estimate(&values[i], encoded).Bytes)
		}
		if b.Value.Relocatable() {
			b.table.terms[i] = xxh3.Hash(encoded)
		} else { // its encoding depends on the values before it
			b.table.terms[i] = deep.Hash(&values[i])
		}
	}
	return nil
}

// fold takes records that the table has looked up, and returns how many.
func (b *Buffer[V, A]) fold(batch *record.Batch, spans []record.Span, values []V) int {
	t := &b.table
	for i := range values {
		number, made := t.likely[i], false
		e := t.entry(number)
		if !e.has(&t.keys[i]) {
			number, made = t.find(i, batch.Key(&spans[i]))
			e = t.entry(number)
		}
		if made {
			e.acc = b.Create(values[i])
		} else {
			e.acc = b.Aggregator.Add(e.acc, values[i])
		}
		if b.sizes != nil && !b.sizes.update(number, &e.acc, b.weights[i]) {
			t.grew = true
			return i + 1
		}
	}
	return len(values)
}

// Reset empties the buffer and frees its memory.
func (b *Buffer[V, A]) Reset() {
	b.table.reset()
	b.watch.reset()
	b.records.Reset()
	b.written = block.Written{}
	if b.sizes != nil {
		b.sizes.reset()
	}
}
