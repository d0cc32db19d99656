package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/temporal"
)

// A wordCount is the whole job, and is the same in one process as on many. Each input file is a map task.
type wordCount struct {
	options
	handle *shuffle.Handle[string, int64]
	files  []os.DirEntry
}

func newWordCount(manager *shuffle.Manager, o options) (*wordCount, error) {
	files, err := os.ReadDir(o.in)
	if err != nil {
		return nil, err
	}
	handle, err := shuffle.Register(manager, shuffle.Dependency[string, int64]{
		Maps:        len(files),
		Key:         codec.String,
		Value:       codec.Int64,
		Partitioner: partitioner.Hash[string](8),
		Combine:     func(a, b int64) int64 { return a + b },
		Sorted:      true,
	})
	return &wordCount{o, handle, files}, err
}

func (c *wordCount) tasks() shuffle.Tasks[string, int64] {
	return shuffle.Tasks[string, int64]{Map: c.split, Reduce: c.print, Parallelism: 2}
}

func (c *wordCount) split(_ context.Context, mapID int, w *shuffle.Writer[string, int64]) error {
	file, err := os.Open(filepath.Join(c.in, c.files[mapID].Name()))
	if err != nil {
		return err
	}
	defer file.Close()
	words := bufio.NewScanner(file)
	words.Split(bufio.ScanWords)
	for words.Scan() {
		if err := w.Write(words.Text(), 1); err != nil {
			return err
		}
	}
	return words.Err()
}

func (c *wordCount) print(ctx context.Context, statuses []shuffle.MapStatus, partition int) error {
	hold(ctx, c.hold)
	return temporal.WriteOnce(filepath.Join(c.out, fmt.Sprint("part-", partition)), func(w io.Writer) error {
		return c.handle.Read(ctx, statuses, partition, partition+1, func(word string, n int64) error {
			_, err := fmt.Fprintln(w, word, n)
			return err
		})
	})
}
