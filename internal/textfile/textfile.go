// Package textfile reads text files as people save them, whole or in pieces.
package textfile

import (
	"bytes"
	"context"
	"io"
	"math"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sortshuffle/sortshuffle/internal/record"
)

const toTheEnd = math.MaxInt64

// A Piece is a part of a file.
type Piece struct {
	Path       string
	start, end int64
}

// Whole returns all of a file, which may be a pipe.
func Whole(path string) Piece { return Piece{path, 0, toTheEnd} }

// Cut divides a file of some size into pieces of about every so many bytes, each of which ends with one of some
// ASCII separators. It never cuts UTF-16.
func Cut(ctx context.Context, path string, size, every int64, separators string) (pieces []Piece, err error) {
	for p := (Piece{Path: path}); p.end != toTheEnd; p.start = p.end {
		if p.end = toTheEnd; size-p.start > every {
			if p.end, err = nextCut(ctx, path, p.start+every, separators); err != nil {
				return nil, err
			}
		}
		pieces = append(pieces, p)
	}
	return pieces, nil
}

// nextCut returns the offset after the first separator from an offset on.
func nextCut(ctx context.Context, path string, offset int64, separators string) (int64, error) {
	file, done, err := open(ctx, path)
	if err != nil {
		return 0, err
	}
	defer done()
	var mark [2]byte
	if _, err := file.ReadAt(mark[:], 0); err != nil || mark == [2]byte{0xff, 0xfe} || mark == [2]byte{0xfe, 0xff} {
		return toTheEnd, err
	}
	for buffer := make([]byte, 4<<10); ; offset += int64(len(buffer)) {
		n, err := file.ReadAt(buffer, offset)
		if i := bytes.IndexAny(buffer[:n], separators); i >= 0 {
			return offset + int64(i) + 1, nil
		}
		if err != nil {
			return toTheEnd, record.Ended(err)
		}
	}
}

// Open returns the piece's text without a byte-order mark, and as UTF-8 if that mark is UTF-16's.
// Its reads fail once ctx ends, even one that waits on a pipe. Call done to close it.
func (p Piece) Open(ctx context.Context) (text io.Reader, done func(), err error) {
	file, done, err := open(ctx, p.Path)
	if p.start == 0 { // it may be a pipe, which cannot seek
		return filling{transform.NewReader(io.LimitReader(file, p.end), unicode.BOMOverride(transform.Nop))}, done, err
	}
	return io.NewSectionReader(file, p.start, p.end-p.start), done, err
}

// filling fills the buffer of each read. A bufio.Scanner searches all of an unfinished token again after each,
// so short reads would make a long line take quadratic time.
type filling struct{ io.Reader }

func (f filling) Read(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var more int
		more, err = f.Reader.Read(p[n:])
		n += more
	}
	return n, err
}

func open(ctx context.Context, path string) (file *os.File, done func(), err error) {
	if file, err = os.Open(path); err != nil {
		return nil, nil, err
	}
	closeFile := func() { _ = file.Close() } // it was only read
	stop := context.AfterFunc(ctx, closeFile)
	return file, func() { stop(); closeFile() }, nil
}
