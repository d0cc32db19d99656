// Package external is the external sort under package sorter and a shuffle's sorted reads.
// It is a part of their engine: programs use sorter.New.
package external

import (
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/merge"
	"github.com/sortshuffle/sortshuffle/sorter/packed"
	"github.com/sortshuffle/sortshuffle/spill"
)

// A Sort runs on a task that its caller owns and closes.
type Sort struct {
	// OnSpill, if set, hears how much each spill freed in memory and took on disk.
	OnSpill func(memoryBytes, diskBytes int64)

	task   *spill.Task
	order  merge.Order
	buffer *packed.Keyed
	runs   []*spill.Run
}

// New returns an empty sort.
func New(t *spill.Task, order merge.Order) *Sort {
	return &Sort{task: t, order: order, buffer: packed.NewKeyed(t.Memory, order)}
}

// Add copies a record in, and spills first if memory is short.
func (s *Sort) Add(key, value []byte) error {
	if s.buffer.Add(key, value) {
		return nil
	}
	if err := s.Spill(); err != nil || s.buffer.Add(key, value) {
		return err
	}
	return s.writeRun(func(w *spill.Writer) error { return w.WriteRecord(0, key, value) })
}

// Spill writes the buffered records as a sorted run.
func (s *Sort) Spill() error {
	defer s.buffer.Reset()
	if s.buffer.Len() == 0 {
		return nil
	}
	if err := s.buffer.Sort(s.task.Ctx, s.task.Memory.Cores()); err != nil {
		return err
	}
	return s.writeRun(func(w *spill.Writer) error { return copyRecords(w, s.buffer) })
}

func (s *Sort) writeRun(write func(*spill.Writer) error) error {
	run, err := spill.Write(s.task, spill.AnyDir, write)
	if err != nil {
		return err
	}
	if err := run.Park(); err != nil {
		return err
	}
	s.runs = append(s.runs, run)
	if s.OnSpill != nil {
		s.OnSpill(s.task.Memory.Held(), run.Data.Size())
	}
	return nil
}

func copyRecords(w *spill.Writer, c record.Cursor) error {
	return record.Each(c, func(key, value []byte) error { return w.WriteRecord(0, key, value) })
}

// Sorted ends the input and returns all records in order. The last ones stay in memory if the merge fits beside them.
func (s *Sort) Sorted() (record.Cursor, error) {
	if len(s.runs) > merge.FanIn(s.task, s.runs) {
		if err := s.Spill(); err != nil {
			return nil, err
		}
	}
	tree := merge.NewTree(s.order)
	runs, err := merge.Narrow(s.task, s.runs, merge.Options{
		Records: func(w *spill.Writer, _ int, cursors []record.Cursor) error {
			return copyRecords(w, tree.Merge(cursors))
		},
	})
	if err != nil {
		return nil, err
	}
	var cursors []record.Cursor
	for _, run := range runs {
		reader, err := run.Open()
		if err != nil {
			return nil, err
		}
		cursors = append(cursors, reader.Records())
	}
	if s.buffer.Len() > 0 {
		cursors = append(cursors, s.buffer)
	}
	return tree.Merge(cursors), s.buffer.Sort(s.task.Ctx, s.task.Memory.Cores())
}
