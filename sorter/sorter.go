// Package sorter sorts byte records that may be far larger than memory.
//
// It is the external sort under a shuffle's sorted reads, on its own: records gather in pages,
// a radix sort orders pointers to them, full buffers spill as runs, and the runs are merged.
package sorter

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/disk"
	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/internal/vfs"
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
	external  *external.Sort
	cursor    record.Cursor // once reading has begun
	afterSort bool          // Sort gave the last record that was read
	calls     uint
	busy      bool // inside a call, so that the next one knows of a panic; and for good after an error
	err       error

	task   spill.Task
	budget *memory.Budget
	area   *disk.Area
}

var errInterrupted = errors.New("an earlier call panicked")

// New returns an empty sorter, which works until ctx ends and must be closed.
func New(ctx context.Context, c Config) (*Sorter, error) {
	limit, err := memory.Limit(c.MemoryLimit)
	if err != nil {
		return nil, fmt.Errorf("sorter: %w", err)
	}
	dirs, err := disk.Dirs(c.Dirs)
	if err != nil {
		return nil, fmt.Errorf("sorter: %w", err)
	}
	format, err := block.Native(cmp.Or(c.Compression, codec.None), nil)
	if err != nil {
		return nil, fmt.Errorf("sorter: %w", err)
	}
	s := &Sorter{budget: memory.NewBudget(limit), area: disk.New(cmp.Or(c.fileSystem, vfs.OS()), 0).NewArea(dirs)}
	s.task = spill.Task{Ctx: ctx, Memory: s.budget.Open(true), Files: s.area.NewScope(), Format: format}
	s.external = external.New(&s.task, nil)
	return s, nil
}

// Add copies a record in. Its key and value may take 512 MiB together.
func (s *Sorter) Add(key, value []byte) error {
	if s.cursor != nil {
		return errors.New("sorter: Add after reading has begun")
	}
	if s.due() && s.poll() != nil {
		return s.err
	}
	s.busy = true
	err := record.CheckSize(key, value)
	if err == nil {
		err = s.external.Add(key, value)
	}
	if err != nil {
		return s.fail(err)
	}
	s.busy = false
	return nil
}

// Next ends the input and returns the next record, lent until the next call. After the last it returns io.EOF.
func (s *Sorter) Next() (key, value []byte, err error) {
	if s.due() && s.poll() != nil {
		return nil, nil, s.err
	}
	s.busy = true
	if s.cursor == nil {
		s.cursor, err = s.external.Sorted()
	}
	if err == nil {
		key, value, err = s.cursor.Next()
	}
	if err != nil {
		return nil, nil, s.fail(err)
	}
	s.busy, s.afterSort = false, false
	return key, value, nil
}

// Sort calls f on each record that Next would return, and stops at the first error.
// Records are given only once, so a Sort straight after another fails. Next goes on from where Sort stopped.
func (s *Sorter) Sort(f func(key, value []byte) error) error {
	if s.afterSort && record.Ended(s.err) == nil {
		return errors.New("sorter: Sort was called before, and the records that it gave are not kept")
	}
	defer func() { s.afterSort = true }()
	return record.Each(s, f)
}

func (s *Sorter) due() bool {
	s.calls++
	return s.busy || s.calls%16 == 1
}

func (s *Sorter) poll() error {
	switch {
	case s.err != nil:
		return s.err
	case s.busy:
		return s.fail(errInterrupted)
	case s.task.Ctx.Err() != nil:
		return s.fail(s.task.Ctx.Err())
	}
	return nil
}

// fail makes an error stick, or the end.
func (s *Sorter) fail(err error) error {
	if s.busy, s.err = true, err; !fault.IsEnd(err) {
		s.err = fmt.Errorf("sorter: %w", fault.NotEnd(err))
	}
	return s.err
}

// Close removes the sorter's files and frees its memory. Closing again does nothing.
func (s *Sorter) Close() error {
	_ = s.fail(fault.ErrClosed)
	s.task.Memory.Revoke() // records that were lent stay as they are
	s.budget.Drain()
	s.external, s.cursor = nil, nil
	return errors.Join(s.task.Files.Close(), s.area.Close())
}
