package shuffle

import (
	"bytes"
	"context"
	"fmt"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// stages are what one task does to stored records around sorting or merging them, to get values of V.
type stages[V any] struct {
	// before makes the values relocatable.
	before func(record.Cursor) record.Cursor
	// after folds the values of each key, if the shuffle does. Its cursor ends the one that it returned before.
	after func(context.Context, record.Cursor) record.Cursor
	// value decodes what comes out.
	value codec.Serializer[V]
}

// keeping leaves each record as it is.
func keeping[V any](value codec.Serializer[V]) stages[V] {
	s := stages[V]{identity[record.Cursor], func(_ context.Context, in record.Cursor) record.Cursor { return in }, value.Private()}
	if !value.Relocatable() {
		s.before = func(in record.Cursor) record.Cursor { return &recoder[V]{in: in, from: value.Stream(), to: s.value} }
	}
	return s
}

// merging folds stored accumulators.
func merging[A any](value codec.Serializer[A], merge func(A, A) A) stages[A] {
	s := keeping(value)
	s.after = (&fold[A, A]{from: s.value, to: s.value, create: identity[A], add: merge, keepsLone: true}).over
	return s
}

// aggregating folds stored values into accumulators.
func aggregating[V, A any](value codec.Serializer[V], a Aggregator[V, A]) stages[A] {
	in, out := keeping(value), a.Serializer.Private()
	return stages[A]{in.before, (&fold[V, A]{from: in.value, to: out, create: a.Create, add: a.Add}).over, out}
}

// A recoder is a cursor that changes the encoding of values.
type recoder[V any] struct {
	in       record.Cursor
	from, to codec.Serializer[V]
	buf      []byte
}

func (r *recoder[V]) Next() (key, value []byte, err error) {
	if key, value, err = r.in.Next(); err != nil {
		return nil, nil, err
	}
	decoded, err := r.from.Decode(value)
	if err != nil {
		return nil, nil, fmt.Errorf("decoding a value: %w", err)
	}
	if r.buf, err = r.to.Append(r.buf[:0], decoded); err != nil {
		return nil, nil, fmt.Errorf("encoding a value: %w", err)
	}
	return key, r.buf, nil
}

// A fold is a cursor that gives one record for each run of equal keys. It holds one accumulator at a time.
type fold[V, A any] struct {
	from      codec.Serializer[V]
	to        codec.Serializer[A]
	create    func(V) A
	add       func(A, V) A
	keepsLone bool // a key's only value is its result, and need not be decoded

	ctx                context.Context
	in                 record.Cursor
	started            bool
	nextKey, nextValue []byte // lent by in
	nextErr            error
	key, value         []byte
}

func (f *fold[V, A]) over(ctx context.Context, in record.Cursor) record.Cursor {
	f.ctx, f.in, f.started = ctx, in, false
	return f
}

// advance reports whether the next record has the current key.
func (f *fold[V, A]) advance() bool {
	f.nextKey, f.nextValue, f.nextErr = f.in.Next()
	return f.nextErr == nil && bytes.Equal(f.nextKey, f.key)
}

func (f *fold[V, A]) Next() (key, value []byte, err error) {
	if !f.started {
		f.started = true
		f.advance()
	}
	if f.nextErr != nil {
		return nil, nil, f.nextErr
	}
	f.key, f.value = append(f.key[:0], f.nextKey...), append(f.value[:0], f.nextValue...)
	if more := f.advance(); more || !f.keepsLone {
		err = f.accumulate(more)
	}
	if err == nil {
		err = record.Ended(f.nextErr) // or else the key may have more values than were folded
	}
	return f.key, f.value, err
}

func (f *fold[V, A]) accumulate(more bool) error {
	v, err := f.from.Decode(f.value)
	if err != nil {
		return fmt.Errorf("decoding a value: %w", err)
	}
	acc := f.create(v)
	for n := uint(1); more; n, more = n+1, f.advance() {
		if n%pollEvery == 0 && f.ctx.Err() != nil {
			return f.ctx.Err()
		}
		if v, err = f.from.Decode(f.nextValue); err != nil {
			return fmt.Errorf("decoding a value: %w", err)
		}
		acc = f.add(acc, v)
	}
	if f.value, err = f.to.Append(f.value[:0], acc); err != nil {
		return fmt.Errorf("encoding a combined value: %w", err)
	}
	return nil
}
