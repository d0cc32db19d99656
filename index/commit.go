package index

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/sortshuffle/sortshuffle/internal/disk"
	"github.com/sortshuffle/sortshuffle/internal/fault"
)

// A move takes a finished temporary file to its name.
type move struct {
	file *disk.File
	path string
}

// Commit publishes a draft, unless a sound output of an earlier attempt is there. It returns that output,
// or nil if the draft won, whose Attempt is then the one to read by.
// Renaming the index is the commit: all else is in place, and durable, before it.
func (s *Store) Commit(ctx context.Context, d *Draft) (earlier *Output, err error) {
	if s.readOnly {
		return nil, errReadOnly
	}
	moves, err := s.prepare(ctx, d)
	if err != nil {
		return nil, err
	}
	err = s.locked(ctx, func() error {
		if earlier, err = s.Find(d.ID, d.Schema, d.Plain); !Unsound(err) {
			return err
		}
		if earlier = nil; !errors.Is(err, errNoIndex) { // the old index must never describe the new data
			if err := s.remove(d.Shuffle, s.Path(d.ID, IndexSuffix)); err != nil {
				return err
			}
		}
		if d.Plain && s.shared {
			if err := s.remove(d.Shuffle, s.Path(d.ID, useSuffix)); err != nil {
				return err
			}
		}
		return s.publish(d.Shuffle, moves)
	})
	return earlier, err
}

// Find is Stat for an output that must have a schema, and whose whole index is verified.
func (s *Store) Find(id ID, schema Schema, plain bool) (*Output, error) {
	o, err := s.Stat(id, plain)
	if err != nil {
		return nil, err
	}
	if err := s.checkUse(o, schema.Use); err != nil {
		return nil, err
	}
	if plain { // such an index says no more
		schema = Schema{Partitions: schema.Partitions}
	}
	if err := schema.InVersion(o.Version).Match(o.Schema); err != nil {
		return nil, fmt.Errorf("the output of map %d does not fit: %w", id.Map, err)
	}
	return o, o.Each(func(Segment) error { return nil })
}

// Unsound reports whether an error says that an output is missing or damaged, so that it should be made again.
func Unsound(err error) bool {
	return errors.Is(err, fault.ErrMissing) || errors.Is(err, fault.ErrCorrupt)
}

// prepare finishes the draft's files, and returns their moves with the index last.
func (s *Store) prepare(ctx context.Context, d *Draft) ([]move, error) {
	buffer := d.Memory.Alloc(writeBuffer)
	defer buffer.Free()
	moves := []move{{d.Data, s.Path(d.ID, DataSuffix)}}
	add := func(suffix string, write func(*column) error) error {
		dir, _ := s.place(d.Name(suffix))
		file, err := d.Files.CreateIn(dir)
		if err != nil {
			return err
		}
		moves = append(moves, move{file, s.Path(d.ID, suffix)})
		return write(&column{ctx: ctx, file: file, buffer: buffer.Bytes[:0]})
	}
	if d.Checksum != nil {
		if err := add(d.Checksum.Suffix, d.writeChecksums); err != nil {
			return nil, err
		}
	}
	if d.Plain && d.Use > 0 {
		if err := add(useSuffix, d.writeRecord); err != nil {
			return nil, err
		}
	}
	if err := add(IndexSuffix, d.writeIndex); err != nil {
		return nil, err
	}
	if d.Plain {
		if err := s.stamp(d, moves[len(moves)-1].file); err != nil {
			return nil, err
		}
	}
	for _, m := range moves {
		if err := m.file.Finish(s.shared); err != nil {
			return nil, err
		}
	}
	return moves, nil
}

// stamp gives a plain output's files exact times, which are all that tells its attempts apart.
func (s *Store) stamp(d *Draft, index *disk.File) error {
	for _, file := range []*disk.File{d.Data, index} {
		if err := file.Finish(false); err != nil {
			return err
		}
		if err := s.disk.FS.Touch(file.Path()); err != nil {
			return err
		}
	}
	stat, err := index.Stat()
	if err != nil {
		return err
	}
	d.Attempt = plainAttempt(d.ID, stat)
	return nil
}

// publish makes the moves in order. If one fails it takes them all back.
func (s *Store) publish(shuffle int, moves []move) error {
	for i, m := range moves {
		if err := s.move(shuffle, m); err != nil {
			for _, made := range slices.Backward(moves[:i+1]) {
				_ = s.remove(shuffle, made.path) // the first error is the one to report
			}
			return err
		}
	}
	return nil
}

func (s *Store) move(shuffle int, m move) error {
	err := s.rename(m)
	if errors.Is(err, fs.ErrNotExist) { // a cleaner, or another manager of the job, has removed the empty subdirectory
		err = s.rename(m)
	}
	if err != nil {
		return err
	}
	if s.published[shuffle] == nil {
		s.published[shuffle] = map[string]bool{}
	}
	s.published[shuffle][m.path] = true
	return s.syncParent(m.path)
}

// rename makes the target's directory unless it is known to exist. After a failure it no longer is.
func (s *Store) rename(m move) error {
	parent := filepath.Dir(m.path)
	if !s.made[parent] {
		if err := cmp.Or(s.disk.FS.MkdirAll(parent), s.syncParent(parent)); err != nil {
			return err
		}
	}
	err := m.file.Publish(m.path)
	s.made[parent] = err == nil
	return err
}

// syncParent makes a change to a name durable, if the store's commits are.
func (s *Store) syncParent(path string) error {
	if !s.shared {
		return nil
	}
	return s.disk.FS.SyncDir(filepath.Dir(path))
}
