package index

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
)

// Discard deletes one attempt's output, with any further files of the given suffixes.
// It leaves a later attempt's alone. An output whose index is damaged goes, whoever wrote it.
func (s *Store) Discard(ctx context.Context, ref Ref, suffixes ...string) error {
	return s.locked(ctx, func() error {
		s.mu.Lock()
		s.drop(ref)
		s.mu.Unlock()
		if o, err := s.openIndex(ref.ID, ref.Plain); !Unsound(err) && (err != nil || o.Attempt != ref.Attempt) {
			return err
		}
		for _, suffix := range append([]string{IndexSuffix, DataSuffix}, suffixes...) {
			if err := s.remove(ref.Shuffle, s.Path(ref.ID, suffix)); err != nil {
				return err
			}
		}
		return nil
	})
}

// Remove deletes all of a shuffle's files that it can, and returns the first error.
func (s *Store) Remove(ctx context.Context, shuffle int) error {
	return s.locked(ctx, func() (err error) {
		defer s.evict(func(ref Ref) bool { return ref.Shuffle == shuffle })
		paths := slices.Collect(maps.Keys(s.published[shuffle]))
		if s.shared {
			err = s.walk(func(path string, id ID, _ string) {
				if id.Shuffle == shuffle {
					paths = append(paths, path)
				}
			})
		}
		for _, indexes := range []bool{true, false} { // so that each output is whole or absent throughout
			for _, path := range paths {
				if strings.HasSuffix(path, IndexSuffix) == indexes {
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
	if delete(s.published[shuffle], path); len(s.published[shuffle]) == 0 {
		delete(s.published, shuffle)
	}
	if err := s.syncParent(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
