package merge

import (
	"bytes"
	"context"
	"fmt"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// A Fold makes one record of each key's records.
type Fold[V, A any] struct {
	Value       codec.Serializer[V]
	Accumulator codec.Serializer[A]
	Create      func(V) A
	Add         func(A, V) A
	// KeepsLone says that a key's only value is its result, and need not be decoded.
	KeepsLone bool
}

// Over folds a cursor in which equal keys are neighbours. It holds one accumulator at a time.
func (f *Fold[V, A]) Over(ctx context.Context, work *memory.Account, sorted record.Cursor) record.Cursor {
	return &folded[V, A]{Fold: f, ctx: ctx, in: record.Scanner{Cursor: sorted}, out: record.NewBuilder(work)}
}

type folded[V, A any] struct {
	*Fold[V, A]
	ctx     context.Context
	in      record.Scanner
	started bool
	next    *record.Span // the first record that is not folded, or nil
	out     record.Builder
}

func (f *folded[V, A]) Next() (*record.Batch, error) {
	if !f.started {
		f.started = true
		if _, err := f.advance(nil); err != nil {
			return nil, err
		}
	}
	f.out.Reset(record.BatchSize)
	for full := false; !full && f.next != nil; {
		bytes := f.in.AppendRecord(f.out.Begin(), f.next)
		span := f.out.EndKey(bytes[:len(bytes)-len(f.in.Value(f.next))], f.next.Partition)
		key := bytes[span.Start:span.KeyEnd]
		more, err := f.advance(key)
		if err == nil && (more || !f.KeepsLone) {
			bytes, err = f.accumulate(bytes[:span.KeyEnd], key, bytes[span.KeyEnd:], more)
		}
		if err != nil {
			return nil, err
		}
		full = f.out.End(bytes)
	}
	return f.out.Yield()
}

// advance reports whether the next record has that key.
func (f *folded[V, A]) advance(key []byte) (same bool, err error) {
	if f.next, err = f.in.Next(); err != nil {
		return false, record.Ended(err)
	}
	return bytes.Equal(f.in.Key(f.next), key), nil
}

// accumulate appends to dst the fold of a key's first value, and of the others if there are more.
func (f *folded[V, A]) accumulate(dst, key, first []byte, more bool) ([]byte, error) {
	const pollEvery = 16
	value, err := f.Value.Decode(first)
	if err != nil {
		return nil, fmt.Errorf("decoding a value: %w", err)
	}
	acc := f.Create(value)
	for n := 1; more; n++ {
		if n%pollEvery == 0 && f.ctx.Err() != nil {
			return nil, f.ctx.Err()
		}
		if value, err = f.Value.Decode(f.in.Value(f.next)); err != nil {
			return nil, fmt.Errorf("decoding a value: %w", err)
		}
		acc = f.Add(acc, value)
		if more, err = f.advance(key); err != nil {
			return nil, err
		}
	}
	if dst, err = f.Accumulator.Append(dst, acc); err != nil {
		return nil, fmt.Errorf("encoding a combined value: %w", err)
	}
	return dst, nil
}
