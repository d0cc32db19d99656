package commit

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/sortshuffle/sortshuffle/internal/fault"
)

const lockName = "commit.lock"

// locked calls f under the lock on all changes to committed files. For a shared store it holds across processes.
func (s *Store) locked(ctx context.Context, f func() error) error {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
	case <-s.closed:
	}
	if err := s.interrupted(ctx); err != nil {
		return err
	}
	if s.shared {
		lock, err := s.awaitLockFile(ctx)
		if err != nil {
			return err
		}
		defer lock.Close() // the file is empty, so closing it can lose nothing
	}
	return f()
}

func (s *Store) interrupted(ctx context.Context) error {
	select {
	case <-s.closed:
		return fault.ErrClosed
	default:
		return ctx.Err()
	}
}

func (s *Store) lockPath() string { return filepath.Join(s.dirs[0], lockName) }

// awaitLockFile polls, since nothing can end a blocking wait for a file's lock.
func (s *Store) awaitLockFile(ctx context.Context) (io.Closer, error) {
	for {
		lock, err := s.disk.FS.TryLock(s.lockPath(), os.O_RDWR|os.O_CREATE)
		if errors.Is(err, fs.ErrNotExist) { // a cleaner has removed the directory
			err = s.remakeDir(s.dirs[0])
		}
		if lock != nil || err != nil {
			return lock, err
		}
		time.Sleep(time.Millisecond)
		if err := s.interrupted(ctx); err != nil {
			return nil, err
		}
	}
}

func (s *Store) remakeDir(dir string) error {
	if err := s.disk.FS.MkdirAll(dir); err != nil {
		return err
	}
	return s.disk.SyncPath(dir)
}
