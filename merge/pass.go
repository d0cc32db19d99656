package merge

import (
	"cmp"
	"errors"

	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/spill"
)

// A merger is one pass over some runs, partition by partition.
type merger struct {
	Options
	strategy Strategy
	w        *spill.Writer
	readers  []*spill.Reader
	next     []*spill.Reader // those at the lowest partition
	cursors  []record.Cursor
}

func pass(t *spill.Task, runs []*spill.Run, dir int, o Options) (*spill.Run, Strategy, error) {
	m := merger{Options: o, strategy: o.strategy(t, runs)}
	merged, err := spill.Write(t, dir, func(w *spill.Writer) error {
		m.w = w
		return m.mergeAll(runs)
	})
	for _, run := range runs {
		err = cmp.Or(err, run.Remove())
	}
	return merged, m.strategy, err
}

func (m *merger) mergeAll(runs []*spill.Run) error {
	for _, run := range runs {
		reader, err := run.Open()
		if err != nil {
			return err
		}
		defer reader.Close()
		m.readers = append(m.readers, reader)
	}
	m.next = lowest(nil, m.readers)
	if m.Last != nil {
		m.w.Before = m.mergeThrough
		if err := m.Last(m.w); err != nil {
			return err
		}
		if err := m.w.Flush(); err != nil {
			return err
		}
	}
	return m.mergeThrough(spill.End)
}

// mergeThrough writes what the runs still have of a partition and those below it.
func (m *merger) mergeThrough(partition int) error {
	for ; len(m.next) > 0 && m.next[0].Partition <= partition; m.next = lowest(m.next, m.readers) {
		if err := m.merge(m.next); err != nil {
			return err
		}
		for _, r := range m.next {
			if err := r.Advance(); err != nil {
				return err
			}
		}
	}
	return nil
}

// lowest returns the readers that are at the lowest partition, in dst's memory.
func lowest(dst, readers []*spill.Reader) []*spill.Reader {
	dst, partition := dst[:0], spill.End-1
	for _, r := range readers {
		if r.Partition < partition {
			dst, partition = dst[:0], r.Partition
		}
		if r.Partition == partition {
			dst = append(dst, r)
		}
	}
	return dst
}

// merge writes one partition from the readers' current segments.
func (m *merger) merge(readers []*spill.Reader) error {
	if m.strategy == ByKey {
		m.cursors = m.cursors[:0]
		for _, r := range readers {
			m.cursors = append(m.cursors, r.Records())
		}
		return m.Records(m.w, readers[0].Partition, m.cursors)
	}
	for _, r := range readers {
		if err := m.concatenate(r); err != nil {
			return err
		}
	}
	return nil
}

func (m *merger) concatenate(r *spill.Reader) error {
	switch m.strategy {
	case Recompress:
		return m.recompress(r)
	case KernelCopy:
		if err := m.w.CopyInKernel(r); !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
		m.strategy = BufferedCopy
	}
	return m.w.Copy(r)
}

func (m *merger) recompress(r *spill.Reader) error {
	for {
		raw, err := r.Records().NextBytes()
		if err != nil {
			return record.Ended(err)
		}
		if err := m.w.Write(r.Partition, raw); err != nil {
			return err
		}
	}
}
