// Package spill writes and reads runs: temporary files of records, grouped by partition.
//
// A run's data file has the format of a finished map output, so runs merge without decoding
// and a lone run needs only a rename. The package is a part of the engine under packages shuffle and sorter.
package spill

import (
	"context"

	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/disk"
	"github.com/sortshuffle/sortshuffle/internal/memory"
)

// A Task is what one goroutine spills with. Closing its Memory and Files frees all that this package made for it.
type Task struct {
	Ctx    context.Context
	Memory *memory.Task
	Files  *disk.Scope
	Format block.Format

	series *block.Series
	alone  bool
}

// Fork returns a task with blocks of its own, which shares this one's memory and files.
// If it runs beside other forks, it leaves the idle cores to them.
func (t *Task) Fork(besideOthers bool) *Task {
	return &Task{Ctx: t.Ctx, Memory: t.Memory, Files: t.Files, Format: t.Format, alone: besideOthers}
}

// Series returns the numbering of the task's blocks, which names its attempt.
func (t *Task) Series() (*block.Series, error) {
	if t.series == nil {
		series, err := block.NewSeries(t.Format)
		if err != nil {
			return nil, err
		}
		t.series = series
	}
	return t.series, nil
}

// NewSealer returns a sealer for the task's blocks.
func (t *Task) NewSealer(emit func(partition int, sealed []byte) error) (*block.Sealer, error) {
	series, err := t.Series()
	if err != nil {
		return nil, err
	}
	sealer := block.NewSealer(t.Ctx, t.Memory, series, emit)
	sealer.Alone = t.alone
	return sealer, nil
}
