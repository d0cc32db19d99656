package main

import (
	"bufio"
	"context"
	_ "embed"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/sortshuffle/sortshuffle/internal/cli"
)

const (
	splitSize = 4 << 20
	toTheEnd  = math.MaxInt64
)

//go:embed sample.txt
var sample string

// A split is a part of a file that cuts no word. The one with no path is the sample.
type split struct {
	path       string
	start, end int64
}

type input struct {
	splits []split
	files  int
	bytes  int64
}

// findInput splits the named files, and the regular files under the named folders.
func findInput(ctx context.Context, paths []string) (in input, err error) {
	if len(paths) == 0 {
		return input{splits: []split{{}}, files: 1}, nil
	}
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return in, err
		}
		if info.IsDir() {
			err = in.addFolder(ctx, path)
		} else {
			err = in.addFile(ctx, path, info.Size())
		}
		if err != nil {
			return in, err
		}
	}
	return in, nil
}

func (in *input) addFolder(ctx context.Context, folder string) error {
	folder += string(filepath.Separator) // which has the walk enter it even if it is a link
	return filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return errors.Join(err, ctx.Err())
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		return in.addFile(ctx, path, info.Size())
	})
}

func (in *input) addFile(ctx context.Context, path string, size int64) (err error) {
	in.files++
	in.bytes += size
	for s := (split{path: path}); s.end != toTheEnd; s.start = s.end {
		if s.end = toTheEnd; size-s.start > splitSize {
			if s.end, err = nextCut(ctx, path, s.start+splitSize); err != nil {
				return err
			}
		}
		in.splits = append(in.splits, s)
	}
	return nil
}

// nextCut returns where a file's first ASCII space at or after an offset is. It never cuts UTF-16.
func nextCut(ctx context.Context, path string, offset int64) (int64, error) {
	file, done, err := cli.Open(ctx, path)
	if err != nil {
		return 0, err
	}
	defer done()
	var mark [2]byte
	if _, err := file.ReadAt(mark[:], 0); err != nil || mark == [2]byte{0xff, 0xfe} || mark == [2]byte{0xfe, 0xff} {
		return toTheEnd, err
	}
	for rest := bufio.NewReader(io.NewSectionReader(file, offset, toTheEnd-offset)); ; offset++ {
		switch c, err := rest.ReadByte(); {
		case errors.Is(err, io.EOF):
			return toTheEnd, nil
		case err != nil, c == ' ', '\t' <= c && c <= '\r':
			return offset, err
		}
	}
}

// open returns the split's text. Call done to close it.
func (s split) open(ctx context.Context) (text io.Reader, done func(), err error) {
	if s.path == "" {
		return strings.NewReader(sample), func() {}, nil
	}
	file, done, err := cli.Open(ctx, s.path)
	if s.start == 0 { // it may be a pipe, which cannot seek
		return cli.Text(io.LimitReader(file, s.end)), done, err
	}
	return io.NewSectionReader(file, s.start, s.end-s.start), done, err
}
