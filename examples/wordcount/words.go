package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode"

	"github.com/sortshuffle/sortshuffle/internal/cli"
)

const (
	chunkSize = 64 << 10
	maxWord   = 200 << 20 // as a sort key it may take twice as much, and must stay below shuffle.MaxRecordSize
)

// A wordReader reads words through one buffer, which grows only to hold a longer word.
type wordReader struct{ buffer []byte }

// each lends f every word of a split, as strings.Fields would find them, and returns the bytes read.
func (r *wordReader) each(ctx context.Context, s split, f func(word []byte) error) (read int64, err error) {
	text, done, err := s.open(ctx)
	if err != nil {
		return 0, err
	}
	defer done()
	for held, more := 0, true; more; {
		if held > maxWord {
			return read, fmt.Errorf("%s has a word of over %v", s.path, cli.Size(maxWord))
		}
		room := min(max(held, chunkSize), maxWord+chunkSize-held)
		r.buffer = slices.Grow(r.buffer[:held], room)
		n, err := io.ReadFull(text, r.buffer[held:held+room])
		if more = err == nil; !more && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return read, err
		}
		read += int64(n)
		chunk, whole := r.buffer[:held+n], held+n
		if more { // the last word may go on
			whole = max(bytes.LastIndexFunc(chunk, unicode.IsSpace), 0)
		}
		for word := range bytes.FieldsSeq(chunk[:whole]) {
			if err := f(word); err != nil {
				return read, err
			}
		}
		held = copy(chunk, chunk[whole:])
	}
	return read, nil
}
