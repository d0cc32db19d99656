package commit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/disk"
)

// A move takes a finished temporary file to its name.
type move struct {
	file *disk.File
	path string
}

// Commit publishes a draft, unless a sound output of an earlier attempt is there. It returns that output,
// or nil if the draft won, whose Attempt is then the one to read by.
// Renaming the index is the commit: all else is in place, and durable, before it.
func (s *Store) Commit(ctx context.Context, d *Draft) (earlier *index.Output, err error) {
	moves, err := s.prepare(ctx, d)
	if err != nil {
		return nil, err
	}
	err = s.locked(ctx, func() error {
		found, err := s.Find(d.ID, d.Schema, d.Plain)
		if !index.Unsound(err) {
			earlier = found
			return err
		}
		if found != nil || !errors.Is(err, fs.ErrNotExist) { // the old index must never describe the new data
			if err := s.remove(d.Shuffle, s.Path(d.ID, index.IndexSuffix)); err != nil {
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
func (s *Store) Find(id index.ID, schema index.Schema, plain bool) (*index.Output, error) {
	o, err := s.Stat(id, plain)
	if err != nil {
		return o, err
	}
	if err := s.checkUse(o, schema.Use); err != nil {
		return o, err
	}
	if plain { // such an index says no more
		schema = index.Schema{Partitions: schema.Partitions}
	}
	if err := schema.InVersion(o.Version).Match(o.Schema); err != nil {
		return o, fmt.Errorf("the output of map %d does not fit: %w", id.Map, err)
	}
	return o, o.Each(func(index.Segment) error { return nil })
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
	if m.file.InMemory() {
		return m.file.Publish(m.path)
	}
	parent := filepath.Dir(m.path)
	if !s.made[parent] {
		if err := s.disk.FS.MkdirAll(parent); err != nil {
			return err
		}
		if err := s.syncParent(parent); err != nil {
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
