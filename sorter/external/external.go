// Package external is the external sort under package sorter and a shuffle's sorted reads.
// It is a part of their engine: programs use sorter.New.
package external

import (
	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/internal/task"
	"github.com/sortshuffle/sortshuffle/merge"
	"github.com/sortshuffle/sortshuffle/sorter/packed"
	"github.com/sortshuffle/sortshuffle/spill"
)

// A Sort is the task.Buffer of a task that sorts records by key, and equal keys in the order added.
type Sort struct {
	// Estimate, if set, returns about how many records there are in all. Only a sort that spills calls it.
	Estimate func() int64

	task     *task.Task
	order    merge.Order
	buffer   *packed.Keyed
	runs     *spill.Set
	merge    merge.Options
	spills   int
	resident []*resident // once the input has ended
	added    int64
	capacity int64 // the records of the first spill that memory forced
	expected int64 // in all, from then on
}

// plainSpills is how many spills go uncompressed. So few are likely read back and removed
// before they leave the page cache, and compressing them would cost more than the sort does.
const plainSpills = 4

// New returns an empty sort, which spills in that format.
func New(t *task.Task, format block.Format, order merge.Order) *Sort {
	format = format.WithColumns(nil) // its spills are read once, as rows
	format.Layout = record.Pair
	s := &Sort{task: t, order: order, buffer: packed.NewKeyed(t.Memory, order), runs: spill.NewSet(t, format)}
	s.merge.DecodesKeys = order.Comparison != nil
	s.merge.ByKey = func(cursors []record.Cursor) record.Cursor { return merge.Cursors(&t.Memory.Work, order, cursors) }
	return s
}

// Add implements task.Buffer.
func (s *Sort) Add(batch *record.Batch, from, to int) (int, error) {
	if s.spillsEarly() {
		return 0, nil
	}
	n := s.buffer.Add(batch, from, to)
	s.added += int64(n)
	return n, nil
}

// spillsEarly reports whether the records to come fit in memory, but not beside those that are there.
// A short run now then keeps them all off the disk, where a full one would leave only a few to stay in memory.
func (s *Sort) spillsEarly() bool {
	left := s.expected - s.added
	return left > 0 && left < s.capacity-s.capacity/16 && s.task.Buffered()+left > s.capacity
}

// Spill implements task.Buffer. It writes a sorted run for each core that it can use.
func (s *Sort) Spill(forced bool) (bytes int64, err error) {
	defer func() { s.spills++ }()
	if s.resident != nil {
		return s.spillResident()
	}
	if s.capacity == 0 && !forced && s.Estimate != nil {
		s.capacity, s.expected = s.task.Buffered(), s.Estimate()
	}
	parts := make([]*spill.Run, s.cores())
	err = s.buffer.Sort(s.task.Ctx, len(parts), func(part int, sorted *packed.Cursor) (err error) {
		parts[part], err = s.writeRun(sorted, len(parts) > 1)
		return err
	})
	for _, run := range parts {
		if run != nil {
			s.runs.Runs = append(s.runs.Runs, run)
			bytes += run.Size()
		}
	}
	return bytes, err
}

// cores returns into how many parts to divide the buffer. More runs are worth it only while one pass can merge them.
func (s *Sort) cores() int {
	const minHeld = 8 << 20
	if s.order.Comparison != nil { // the user's functions may keep state, as a collator does
		return 1
	}
	return min(s.task.Memory.Cores(), int(max(s.task.Memory.Held()/minHeld, 1)))
}

func (s *Sort) writeRun(sorted *packed.Cursor, besideOthers bool) (*spill.Run, error) {
	fork := s.runs.Fork(besideOthers)
	if s.spills < plainSpills {
		fork.Format = fork.Format.Uncompressed()
	}
	_, err := fork.Spill(spill.AnyDir, sorted.Drain)
	if err != nil {
		return nil, err
	}
	return fork.Runs[0], nil
}

// SpillOne implements task.Buffer.
func (s *Sort) SpillOne(batch *record.Batch, i int) (int64, error) { return s.runs.SpillOne(batch, i) }

// Compact implements task.Buffer.
func (s *Sort) Compact() error { return s.merge.Tier(s.runs) }

// Reset implements task.Buffer.
func (s *Sort) Reset() {
	s.buffer.Reset()
	for _, r := range s.resident {
		r.inMemory = nil
	}
}

// Sorted ends the input and returns all records in order. The last ones stay in memory if the merge fits beside them,
// and until another task needs that memory.
func (s *Sort) Sorted() (record.Cursor, error) {
	s.task.PrepareMerge()
	var crowded bool
	err := s.task.Locked(func() error {
		crowded = len(s.runs.Runs) > s.merge.FanIn(s.runs, s.runs.Runs)
		return nil
	})
	if err == nil && crowded {
		err = s.task.Spill(false)
	}
	if err != nil {
		return nil, err
	}
	var cursors []record.Cursor
	err = s.task.Locked(func() (err error) {
		cursors, err = s.open()
		return err
	})
	return s.merge.ByKey(cursors), err
}

// open returns the cursors of the runs, and then those of the records in memory.
func (s *Sort) open() (cursors []record.Cursor, err error) {
	if err := s.merge.Narrow(s.runs); err != nil {
		return nil, err
	}
	for _, run := range s.runs.Runs {
		reader, err := run.Open()
		if err != nil {
			return nil, err
		}
		cursors = append(cursors, reader.Records())
	}
	parts := make([]*packed.Cursor, s.cores())
	err = s.buffer.Sort(s.task.Ctx, len(parts), func(part int, sorted *packed.Cursor) error {
		parts[part] = sorted
		return nil
	})
	for _, sorted := range parts {
		if sorted != nil {
			r := &resident{task: s.task, inMemory: sorted}
			s.resident, cursors = append(s.resident, r), append(cursors, r)
		}
	}
	return cursors, err
}

// A resident is a cursor of sorted records in memory, which goes on from a run if they are spilled.
type resident struct {
	task     *task.Task
	inMemory *packed.Cursor
	onDisk   record.Cursor
}

func (r *resident) Next() (batch *record.Batch, err error) {
	err = r.task.Locked(func() (err error) {
		if r.onDisk != nil {
			batch, err = r.onDisk.Next()
		} else {
			batch, err = r.inMemory.Next()
		}
		return err
	})
	return batch, err
}

// spillResident spills the records that have not been read. They are in order, so it calls no comparison.
func (s *Sort) spillResident() (bytes int64, err error) {
	for _, r := range s.resident {
		run, err := s.writeRun(r.inMemory, false)
		if err != nil {
			return 0, err
		}
		reader, err := run.Open()
		if err != nil {
			return 0, err
		}
		r.onDisk = reader.Records()
		bytes += run.Size()
	}
	return bytes, nil
}
