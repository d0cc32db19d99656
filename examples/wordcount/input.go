package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"unicode"

	"github.com/sortshuffle/sortshuffle/internal/cli"
	"github.com/sortshuffle/sortshuffle/internal/textfile"
	"github.com/sortshuffle/sortshuffle/shuffle/pipeline"
)

const (
	splitSize = 4 << 20
	maxWord   = 200 << 20 // the sort stores it as a key and in an item, which together must stay below shuffle.MaxRecordSize
)

//go:embed sample.txt
var sample string

// An input is pieces of files that cut no word. One with no path is the sample.
type input struct {
	splits []textfile.Piece
	files  int
	bytes  atomic.Int64 // read so far
}

// findInput splits the named files, and the regular files under the named folders.
func findInput(ctx context.Context, paths []string) (*input, error) {
	if len(paths) == 0 {
		return &input{splits: []textfile.Piece{{}}, files: 1}, nil
	}
	in := new(input)
	for _, root := range paths {
		if info, err := os.Stat(root); err == nil && info.IsDir() {
			root += string(filepath.Separator) // which has the walk enter it even if it is a link
		}
		err := filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
			if err != nil || info.IsDir() || path != root && !info.Mode().IsRegular() {
				return cmp.Or(err, ctx.Err())
			}
			pieces, err := textfile.Cut(ctx, path, info.Size(), splitSize, " \t\n\v\f\r")
			in.splits = append(in.splits, pieces...)
			in.files++
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return in, nil
}

// words deals the splits to so many partitions, by turns.
func (in *input) words(partitions int) pipeline.Dataset[string] {
	partitions = min(partitions, len(in.splits))
	return pipeline.FromSplits(partitions, func(ctx context.Context, partition int, emit func(string) error) (err error) {
		for i := partition; i < len(in.splits) && err == nil; i += partitions {
			err = in.eachWord(ctx, in.splits[i], emit)
		}
		return err
	})
}

// eachWord calls f on every word of a split, as strings.Fields would find them. A line may be too long for memory.
func (in *input) eachWord(ctx context.Context, split textfile.Piece, f func(word string) error) (err error) {
	text, done := io.Reader(strings.NewReader(sample)), func() {}
	if split.Path != "" {
		if text, done, err = split.Open(ctx); err != nil {
			return err
		}
	}
	defer done()
	chunks := bufio.NewScanner(text)
	chunks.Buffer(make([]byte, 32<<10), maxWord+1)
	chunks.Split(wholeWords)
	for chunks.Scan() {
		in.bytes.Add(int64(len(chunks.Bytes())))
		for word := range strings.FieldsSeq(chunks.Text()) {
			if err := f(word); err != nil {
				return err
			}
		}
	}
	if errors.Is(chunks.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("%s has a word of over %v", split.Path, cli.Size(maxWord))
	}
	return chunks.Err()
}

// wholeWords is a bufio.SplitFunc that leaves the last word, which may go on.
func wholeWords(data []byte, atEOF bool) (n int, chunk []byte, _ error) {
	if n = len(data); !atEOF {
		n = bytes.LastIndexFunc(data, unicode.IsSpace)
	}
	if n <= 0 {
		return 0, nil, nil
	}
	return n, data[:n], nil
}
