package commit

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sortshuffle/sortshuffle/index"
)

// Discard deletes one attempt's output, with any further files of the given suffixes.
// It leaves a later attempt's alone. An output whose index is damaged goes, whoever wrote it.
func (s *Store) Discard(ctx context.Context, ref index.Ref, suffixes ...string) error {
	return s.locked(ctx, func() error {
		s.Forget(func(cached index.Ref) bool { return cached == ref })
		o, err := s.Stat(ref.ID, ref.Plain)
		if err != nil && !index.Unsound(err) {
			return err
		}
		if o != nil && o.Attempt != ref.Attempt {
			return nil
		}
		all := append([]string{index.IndexSuffix, index.DataSuffix}, suffixes...)
		if ref.Plain && s.shared {
			all = append(all, useSuffix)
		}
		for _, suffix := range all {
			if err := s.remove(ref.Shuffle, s.Path(ref.ID, suffix)); err != nil {
				return err
			}
		}
		return nil
	})
}

// Remove deletes all of a shuffle's files that it can, and returns the first error.
// It also lets go of those that another process has deleted.
func (s *Store) Remove(ctx context.Context, shuffle int) error {
	return s.locked(ctx, func() (err error) {
		defer s.forget(shuffle)
		paths := map[string]bool{}
		maps.Copy(paths, s.published[shuffle])
		if s.shared {
			delete(paths, s.schemaPath(shuffle)) // it goes last
			err = s.Walk(func(path string, id index.ID, _ string) {
				if id.Shuffle == shuffle {
					paths[path] = true
				}
			})
		}
		for _, indexes := range []bool{true, false} { // so that each output is whole or absent throughout
			for path := range paths {
				if strings.HasSuffix(path, index.IndexSuffix) == indexes {
					err = cmp.Or(err, s.remove(shuffle, path))
				}
			}
		}
		if err != nil || !s.shared {
			return err
		}
		return s.remove(shuffle, s.schemaPath(shuffle))
	})
}

func (s *Store) remove(shuffle int, path string) error {
	if err := s.disk.Remove(path); err != nil {
		return err
	}
	delete(s.published[shuffle], path)
	if len(s.published[shuffle]) == 0 {
		delete(s.published, shuffle)
	}
	if err := s.syncParent(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// forget drops a shuffle's cached indexes, and closes its files.
func (s *Store) forget(shuffle int) {
	s.Forget(func(ref index.Ref) bool { return ref.Shuffle == shuffle })
	s.disk.ForgetIf(func(path string) bool {
		id, _, ok := index.ParseName(filepath.Base(path))
		return ok && id.Shuffle == shuffle
	})
}

// removeEmpty removes a job's empty subdirectories, and its lock file if no shuffle is left. It never
// waits: a process that holds the lock does the same when it closes. What stays is empty, and harmless.
func (s *Store) removeEmpty() {
	lock, _ := s.disk.FS.TryLock(s.lockPath(), os.O_RDWR)
	if lock == nil {
		return
	}
	for _, dir := range s.dirs {
		entries, _ := s.disk.FS.ReadDir(dir)
		for _, entry := range entries {
			if len(entry.Name()) == len("00") {
				_ = s.disk.FS.RemoveDir(filepath.Join(dir, entry.Name()))
			}
		}
	}
	entries, err := s.disk.FS.ReadDir(s.dirs[0])
	if err != nil || slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return strings.HasSuffix(e.Name(), schemaSuffix) }) {
		_ = lock.Close()
		return
	}
	_ = s.disk.RemoveLock(s.lockPath(), lock)
}
