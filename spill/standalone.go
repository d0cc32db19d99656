package spill

import (
	"cmp"
	"context"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/disk"
	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/task"
	"github.com/sortshuffle/sortshuffle/internal/vfs"
)

// A Standalone is a task with a budget and directories of its own.
type Standalone struct {
	task.Task
	// Format is how it stores its spills.
	Format block.Format

	name   task.Named
	budget *memory.Budget
	area   *disk.Area
}

// OpenStandalone opens a task whose errors begin with a name. The file system is the real one by default.
func OpenStandalone(ctx context.Context, name string, c Config, fileSystem vfs.FS) (*Standalone, error) {
	limit, limitErr := memory.Limit(c.MemoryLimit)
	dirs, dirsErr := disk.Dirs(c.Dirs)
	budget := memory.NewBudget(limit)
	format, formatErr := block.Native(budget, cmp.Or(c.Compression, codec.None), nil)
	if err := cmp.Or(limitErr, dirsErr, formatErr); err != nil {
		return nil, task.Named(name).Describe(err)
	}
	s := &Standalone{Format: format, name: task.Named(name), budget: budget, area: disk.New(cmp.Or(fileSystem, vfs.OS()), 0).NewArea(dirs)}
	s.Open(ctx, task.Config{Budget: budget, Area: s.area, Observer: s.name})
	return s, nil
}

// Close frees all that the task holds. Records that were lent stay as they are.
func (s *Standalone) Close() error {
	s.Memory.Revoke()
	s.Abort(s.name.Describe(fault.ErrClosed))
	s.budget.Drain()
	return s.area.Close()
}
