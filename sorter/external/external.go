// Package external is the external sort under package sorter and a shuffle's sorted reads.
// It is a part of their engine: programs use sorter.New.
package external

import (
	"slices"

	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/merge"
	"github.com/sortshuffle/sortshuffle/sorter/packed"
	"github.com/sortshuffle/sortshuffle/spill"
)

// A Sort runs on a task that its caller owns and closes.
type Sort struct {
	// OnSpill, if set, hears how much each spill freed in memory and took on disk.
	OnSpill func(memoryBytes, diskBytes int64)

	task     *spill.Task
	tree     *merge.Tree
	buffer   *packed.Keyed
	runs     []*spill.Run
	spills   int
	compares bool // keys are ordered by a comparison, and not by their bytes
}

// plainSpills is how many spills go uncompressed. So few are likely read back and removed
// before they leave the page cache, and compressing them would cost more than the sort does.
const plainSpills = 4

// New returns an empty sort.
func New(t *spill.Task, order merge.Order) *Sort {
	return &Sort{task: t, tree: merge.NewTree(order), buffer: packed.NewKeyed(t.Memory, order), compares: order != nil}
}

// Add copies a record in, and spills first if memory is short.
func (s *Sort) Add(key, value []byte) error {
	if s.buffer.Add(key, value) {
		return nil
	}
	if err := s.Spill(); err != nil || s.buffer.Add(key, value) {
		return err
	}
	run, err := writeRun(s.task, func(w *spill.Writer) error { return w.WriteRecord(0, key, value) })
	if err != nil {
		return err
	}
	return s.spilled(run)
}

// Spill writes the buffered records as sorted runs, one for each core that it can use.
func (s *Sort) Spill() error {
	if s.buffer.Len() == 0 {
		s.buffer.Reset()
		return nil
	}
	runs := make([]*spill.Run, s.cores())
	err := s.buffer.Sort(s.task.Ctx, len(runs), func(part int, sorted record.Cursor) (err error) {
		task := s.task.Fork(len(runs) > 1)
		if s.spills < plainSpills {
			task.Format = task.Format.Uncompressed()
		}
		runs[part], err = writeRun(task, func(w *spill.Writer) error { return s.copyRecords(w, sorted) })
		return err
	})
	if err != nil {
		return err
	}
	return s.spilled(slices.DeleteFunc(runs, func(run *spill.Run) bool { return run == nil })...)
}

// cores returns into how many parts to cut the buffer. More runs are worth it only while one pass can merge them.
func (s *Sort) cores() int {
	const minHeld = 8 << 20
	if s.compares { // the user's functions may keep state, as a collator does
		return 1
	}
	return min(s.task.Memory.Cores(), int(max(s.task.Memory.Held()/minHeld, 1)))
}

func writeRun(t *spill.Task, write func(*spill.Writer) error) (*spill.Run, error) {
	run, err := spill.Write(t, spill.AnyDir, write)
	if err != nil {
		return nil, err
	}
	return run, run.Park()
}

func (s *Sort) spilled(runs ...*spill.Run) (err error) {
	s.spills++
	var bytes int64
	for _, run := range runs {
		bytes += run.Size()
	}
	if s.OnSpill != nil {
		s.OnSpill(s.task.Memory.Held(), bytes)
	}
	s.buffer.Reset()
	s.runs, err = merge.Tier(s.task, append(s.runs, runs...), merge.Options{Records: s.mergeRuns})
	return err
}

func (s *Sort) mergeRuns(w *spill.Writer, _ int, cursors []record.Cursor) error {
	return s.copyRecords(w, s.tree.Merge(cursors))
}

func (s *Sort) copyRecords(w *spill.Writer, c record.Cursor) error {
	copied := 0
	return record.Each(c, func(key, value []byte) error {
		if copied++; copied%256 == 0 && s.task.Ctx.Err() != nil { // a user's comparison may be slow
			return s.task.Ctx.Err()
		}
		return w.WriteRecord(0, key, value)
	})
}

// Sorted ends the input and returns all records in order. The last ones stay in memory if the merge fits beside them.
func (s *Sort) Sorted() (record.Cursor, error) {
	if len(s.runs) > merge.FanIn(s.task, s.runs) {
		if err := s.Spill(); err != nil {
			return nil, err
		}
	}
	runs, err := merge.Narrow(s.task, s.runs, merge.Options{Records: s.mergeRuns})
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
	parts := make([]record.Cursor, s.cores())
	err = s.buffer.Sort(s.task.Ctx, len(parts), func(part int, sorted record.Cursor) error {
		parts[part] = sorted
		return nil
	})
	return s.tree.Merge(slices.DeleteFunc(append(cursors, parts...), func(c record.Cursor) bool { return c == nil })), err
}
