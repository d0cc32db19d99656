// Package spill keeps records on disk when they outgrow memory.
//
// Programs use [List]. The rest is a part of the engine under packages shuffle and sorter, and may change in any release:
// a [Run] is a temporary file of records by partition, and a [Set] has the runs of one task.
// A run's data has the format of a finished map output, so runs merge without decoding and a lone run needs only a rename.
package spill

import (
	"context"

	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/disk"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/internal/task"
)

// A Set is a task's runs. They are freed with the task's memory and files.
type Set struct {
	// Runs are in the order of their records.
	Runs []*Run
	// Format is that of the runs to come. It must not change once there is a Series.
	Format block.Format

	Ctx    context.Context
	Memory *memory.Consumer
	files  *disk.Scope
	series *block.Series
	alone  bool
}

// NewSet returns an empty set.
func NewSet(t *task.Task, format block.Format) *Set {
	return &Set{Format: format, Ctx: t.Ctx, Memory: t.Memory, files: t.Files}
}

// Fork returns an empty set of the same task, which another goroutine can write.
// If it runs beside other forks, it leaves the idle cores to them.
func (s *Set) Fork(besideOthers bool) *Set {
	return &Set{Format: s.Format, Ctx: s.Ctx, Memory: s.Memory, files: s.files, alone: besideOthers}
}

// Series returns the numbering of the set's blocks, which names its attempt.
func (s *Set) Series() (*block.Series, error) {
	if s.series == nil {
		series, err := block.NewSeries(s.Format)
		if err != nil {
			return nil, err
		}
		s.series = series
	}
	return s.series, nil
}

// NewBlockWriter returns a writer of blocks that the set's runs can take.
func (s *Set) NewBlockWriter(emit block.EmitFunc) (*block.Writer, error) {
	series, err := s.Series()
	if err != nil {
		return nil, err
	}
	blocks := block.NewWriter(s.Ctx, s.Memory, series, emit)
	blocks.Alone = s.alone
	return blocks, nil
}

// Spill adds a run of the records that write gives, to wait for a merge. It returns the run's size.
func (s *Set) Spill(dir int, write func(*block.Writer) error) (int64, error) {
	run, err := s.Write(dir, func(w *Writer) error { return write(w.Blocks) })
	if err != nil {
		return 0, err
	}
	s.Runs = append(s.Runs, run)
	return run.Size(), run.Park()
}

// SpillOne is Spill for one record of a batch, in partition 0.
func (s *Set) SpillOne(batch *record.Batch, i int) (int64, error) {
	span := &batch.Spans[i]
	return s.Spill(AnyDir, func(w *block.Writer) error { return w.WriteRecord(0, batch.Key(span), batch.Value(span)) })
}
