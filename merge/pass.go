package merge

import (
	"cmp"
	"errors"

	"github.com/sortshuffle/sortshuffle/internal/block"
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

func (o Options) pass(s *spill.Set, runs []*spill.Run, dir int, last func(*block.Writer) error) (*spill.Run, Strategy, error) {
	m := merger{Options: o, strategy: o.strategy(s, runs)}
	merged, err := s.Write(dir, func(w *spill.Writer) error {
		m.w = w
		return m.mergeAll(runs, last)
	})
	for _, run := range runs {
		err = cmp.Or(err, run.Remove())
	}
	return merged, m.strategy, err
}

func (m *merger) mergeAll(runs []*spill.Run, last func(*block.Writer) error) error {
	for _, run := range runs {
		reader, err := run.Open()
		if err != nil {
			return err
		}
		defer reader.Close()
		if !m.decodes() {
			m.w.Blocks.Written.Add(run.Written)
		}
		m.readers = append(m.readers, reader)
	}
	m.next = lowest(nil, m.readers)
	if last != nil {
		m.w.Blocks.Emit = m.writeAfterRuns
		if err := last(m.w.Blocks); err != nil {
			return err
		}
		if err := m.w.Blocks.Flush(); err != nil {
			return err
		}
	}
	return m.mergeThrough(spill.End)
}

// writeAfterRuns writes a block from memory, after all that the runs have up to its partition.
func (m *merger) writeAfterRuns(partition int, encoded []byte, rawSize int) error {
	if err := m.mergeThrough(partition); err != nil {
		return err
	}
	return m.w.WriteEncoded(partition, encoded, rawSize)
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
		return record.EachBatch(m.ByKey(m.cursors), m.w.Blocks.WriteBatch)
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
		return record.EachBatch(r.Records(), m.w.Blocks.WriteBatch)
	case KernelCopy:
		if err := m.w.CopyInKernel(r); !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
		m.strategy = BufferedCopy
	}
	return m.w.Copy(r)
}
