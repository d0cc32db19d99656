package sorter

import (
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/merge"
	"github.com/sortshuffle/sortshuffle/sorter/packed"
	"github.com/sortshuffle/sortshuffle/spill"
)

// External is the sort that a Sorter and a shuffle's readers run, on a task that its caller owns and closes.
// Programs use Sorter.
type External struct {
	// OnSpill, if set, hears how much each spill freed in memory and took on disk.
	OnSpill func(memoryBytes, diskBytes int64)

	task   *spill.Task
	order  merge.Order
	buffer *packed.Keyed
	runs   []*spill.Run
}

// NewExternal returns an empty sort.
func NewExternal(t *spill.Task, order merge.Order) *External {
	return &External{task: t, order: order, buffer: packed.NewKeyed(t.Memory, order)}
}

// Add copies a record in, and spills first if memory is short.
func (e *External) Add(key, value []byte) error {
	if e.buffer.Add(key, value) {
		return nil
	}
	if err := e.Spill(); err != nil || e.buffer.Add(key, value) {
		return err
	}
	return e.writeRun(func(w *spill.Writer) error { return w.WriteRecord(0, key, value) })
}

// Spill writes the buffered records as a sorted run.
func (e *External) Spill() error {
	defer e.buffer.Reset()
	if e.buffer.Len() == 0 {
		return nil
	}
	if err := e.buffer.Sort(e.task.Ctx, e.task.Memory.Cores()); err != nil {
		return err
	}
	return e.writeRun(func(w *spill.Writer) error { return copyRecords(w, e.buffer) })
}

func (e *External) writeRun(write func(*spill.Writer) error) error {
	run, err := spill.Write(e.task, spill.AnyDir, write)
	if err != nil {
		return err
	}
	if err := run.Park(); err != nil {
		return err
	}
	e.runs = append(e.runs, run)
	if e.OnSpill != nil {
		e.OnSpill(e.task.Memory.Held(), run.Data.Size())
	}
	return nil
}

func copyRecords(w *spill.Writer, c record.Cursor) error {
	return record.Each(c, func(key, value []byte) error { return w.WriteRecord(0, key, value) })
}

// Sorted ends the input and returns all records in order. The last ones stay in memory if the merge fits beside them.
func (e *External) Sorted() (record.Cursor, error) {
	if len(e.runs) > merge.FanIn(e.task, e.runs) {
		if err := e.Spill(); err != nil {
			return nil, err
		}
	}
	tree := merge.NewTree(e.order)
	runs, err := merge.Narrow(e.task, e.runs, merge.Options{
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
	if e.buffer.Len() > 0 {
		cursors = append(cursors, e.buffer)
	}
	return tree.Merge(cursors), e.buffer.Sort(e.task.Ctx, e.task.Memory.Cores())
}
