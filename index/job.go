package index

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/sortshuffle/sortshuffle/internal/disk"
	"github.com/sortshuffle/sortshuffle/internal/fault"
)

// locked calls f under the lock on all changes to committed files. For a shared store it holds across processes.
func (s *Store) locked(ctx context.Context, f func() error) error {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if s.closed {
		return fault.ErrClosed
	}
	for s.shared && ctx.Err() == nil {
		lock, err := s.disk.FS.TryLock(filepath.Join(s.dirs[0], "commit.lock"), os.O_RDWR|os.O_CREATE)
		if err != nil {
			return err
		}
		if lock != nil {
			defer lock.Close() // the file is empty, so closing it can lose nothing
			break
		}
		time.Sleep(time.Millisecond)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return f()
}

func (s *Store) schemaPath(shuffle int) string {
	return filepath.Join(s.dirs[0], "shuffle_"+strconv.Itoa(shuffle)+".schema")
}

// Declare records a shuffle's schema in a shared store, or checks it against the one recorded.
// The record is the end of an index, from its info on, and so is checked and versioned as one.
// A damaged record is replaced, since each output's index repeats it.
func (s *Store) Declare(ctx context.Context, files *disk.Scope, shuffle int, schema Schema) error {
	if !s.shared {
		return nil
	}
	path := s.schemaPath(shuffle)
	return s.locked(ctx, func() error {
		s.disk.Forget(path)
		defer s.disk.Forget(path)
		file := s.disk.File(path)
		stat, err := file.Stat()
		if err == nil {
			var info Info
			if info, _, err = readInfo(file, stat.Size()); err == nil {
				return schema.Match(info.Schema)
			}
		}
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fault.ErrCorrupt) {
			return err
		}
		text, err := appendInfo(nil, Info{Ref: Ref{ID: ID{Shuffle: shuffle}}, Schema: schema})
		if err != nil {
			return err
		}
		if file, err = files.CreateIn(0); err != nil {
			return err
		}
		if err := cmp.Or(file.Append(text), file.Finish(true)); err != nil {
			return err
		}
		return s.publish(shuffle, []move{{file, path}})
	})
}
