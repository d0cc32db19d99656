// Package sorter sorts byte records that may be far larger than memory.
//
// It is the external sort under a shuffle's sorted reads, on its own: records gather in pages,
// a radix sort orders pointers to them, full buffers spill as runs, and the runs are merged.
package sorter

import (
	"context"
	"errors"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/internal/vfs"
	"github.com/sortshuffle/sortshuffle/merge"
	"github.com/sortshuffle/sortshuffle/sorter/external"
	"github.com/sortshuffle/sortshuffle/spill"
)

// Config sets up a Sorter. The zero Config works.
type Config struct {
	// Dirs take the spills, in private subdirectories. The default is $TMPDIR, or else /var/tmp if it can be written, or else /tmp.
	// Nothing is made in them while the records fit in memory.
	Dirs []string
	// MemoryLimit is in bytes, and at least 1 MiB.
	// The default is 256 MiB, or a quarter of GOMEMLIMIT or of the cgroup's memory limit if that is less.
	MemoryLimit int64
	// Compression is for spills after the first four. The default, codec.None, is the fastest unless the disk is slow.
	Compression codec.Compression

	fileSystem vfs.FS
}

// A Sorter takes records through Add, and gives them back through Sort or Next: in the byte order of
// their keys, and equal keys in the order added. It is for one goroutine. Its first error sticks.
type Sorter struct {
	task            *spill.Standalone
	sort            *external.Sort
	reading, closed bool
	afterSort       bool // Sort gave the last record that was read
}

// New returns an empty sorter, which works until ctx ends and must be closed.
func New(ctx context.Context, c Config) (*Sorter, error) {
	t, err := spill.OpenStandalone(ctx, "sorter", spill.Config{Dirs: c.Dirs, MemoryLimit: c.MemoryLimit, Compression: c.Compression}, c.fileSystem)
	if err != nil {
		return nil, err
	}
	s := &Sorter{task: t, sort: external.New(&t.Task, t.Format, merge.Order{})}
	t.StartInput(s.sort, record.BatchSize)
	t.Output.Cursor = record.Lazy(s.sort.Sorted)
	return s, nil
}

// Add copies a record in. Its key and value may take 512 MiB together.
func (s *Sorter) Add(key, value []byte) error {
	if s.reading && !s.closed {
		return errors.New("sorter: Add after reading has begun")
	}
	if err := record.CheckSize(key, value); err != nil { // before they are copied
		return s.task.Fail(err)
	}
	return s.task.Add(key, func(dst []byte) ([]byte, error) { return append(dst, value...), nil })
}

// Next ends the input and returns the next record, lent until the next call. After the last it returns io.EOF.
func (s *Sorter) Next() (key, value []byte, err error) {
	if !s.reading {
		s.reading = true
		if err := s.task.EndInput(nil); err != nil {
			return nil, nil, err
		}
	}
	s.afterSort = false
	return s.task.Next()
}

// Sort calls f on each record that Next would return, and stops at the first error.
// Records are given only once, so a Sort straight after another fails. Next goes on from where Sort stopped.
func (s *Sorter) Sort(f func(key, value []byte) error) error {
	if s.afterSort && record.Ended(s.task.Poll()) == nil {
		return errors.New("sorter: Sort was called before, and the records that it gave are not kept")
	}
	defer func() { s.afterSort = true }()
	return record.Each(s.Next, f)
}

// Close removes the sorter's files and frees its memory. Closing again does nothing.
func (s *Sorter) Close() error {
	s.closed = true
	return s.task.Close()
}
