package disk

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sortshuffle/sortshuffle/internal/fault"
)

const (
	privatePrefix = "sortshuffle-"
	lockSuffix    = ".lock"
)

var privateName = regexp.MustCompile(`^` + privatePrefix + `[A-Z2-7]{26}$`)

// An Area is a fresh private directory under each of some parents.
//
// Its process holds a lock on a file beside each directory. A lock that can be taken therefore
// marks a directory whose process has died, and making an area sweeps those away.
type Area struct {
	disk    *Disk
	parents []string
	written []atomic.Int64 // bytes so far, by directory

	mu     sync.Mutex
	closed bool
	dirs   []string
	locks  []io.Closer
	serial int
}

// NewArea returns an area that touches no disk until Dirs is called or a file is created.
func (d *Disk) NewArea(parents []string) *Area {
	return &Area{disk: d, parents: parents, written: make([]atomic.Int64, len(parents))}
}

// Dirs makes the area's directories, if need be, and returns them.
func (a *Area) Dirs() ([]string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	err := a.make()
	return a.dirs, err
}

// newPath names a file in a directory, or if that is negative, in the one that has taken the fewest bytes.
func (a *Area) newPath(dir int) (path string, chosen int, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.make(); err != nil {
		return "", 0, err
	}
	a.serial++
	if dir < 0 {
		dir = a.leastWritten()
	}
	return filepath.Join(a.dirs[dir], "temp_"+strconv.Itoa(a.serial)), dir, nil
}

// leastWritten breaks ties in turn.
func (a *Area) leastWritten() int {
	least := a.serial % len(a.dirs)
	for dir := range a.dirs {
		if a.written[dir].Load() < a.written[least].Load() {
			least = dir
		}
	}
	return least
}

func (a *Area) make() error {
	if a.closed {
		return fault.ErrClosed
	}
	for len(a.dirs) < len(a.parents) {
		parent := a.parents[len(a.dirs)]
		if err := a.add(parent); err != nil {
			return fmt.Errorf("cannot use directory %q: %w", parent, err)
		}
	}
	return nil
}

func (a *Area) add(parent string) error {
	a.sweep(parent)
	dir := filepath.Join(parent, privatePrefix+rand.Text()[:26])
	lock, err := a.lock(dir)
	if err != nil {
		return err
	}
	if err := a.disk.FS.MkdirAll(dir); err != nil {
		return errors.Join(err, a.release(dir, lock))
	}
	a.dirs, a.locks = append(a.dirs, dir), append(a.locks, lock)
	return nil
}

// lock makes a directory's lock file and takes it. It tries again if another process gets in between:
// a sweeper may take the new file for a dead process's, and a job's last manager removes the empty parent.
func (a *Area) lock(dir string) (lock io.Closer, err error) {
	const tries = 20
	for try := range tries {
		time.Sleep(time.Duration(try) * time.Millisecond)
		if err = a.disk.FS.MkdirAll(filepath.Dir(dir)); err == nil {
			lock, err = a.disk.FS.TryLock(dir+lockSuffix, os.O_RDWR|os.O_CREATE|os.O_EXCL)
		}
		contended := err == nil || errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist)
		if lock != nil || !contended {
			return lock, err
		}
	}
	return nil, cmp.Or(err, fmt.Errorf("another process holds %s", dir+lockSuffix))
}

// restore makes again the directories and lock files that a cleaner of temporary files has removed.
func (a *Area) restore() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	for i, dir := range a.dirs {
		locked, err := a.disk.Exists(dir + lockSuffix)
		if err == nil && !locked {
			err = a.relock(i)
		}
		if err == nil {
			err = a.disk.FS.MkdirAll(dir)
		}
		if err != nil {
			return fmt.Errorf("cannot use directory %q: %w", a.parents[i], err)
		}
	}
	return nil
}

func (a *Area) relock(i int) error {
	lock, err := a.lock(a.dirs[i])
	if err != nil {
		return err
	}
	_ = a.locks[i].Close() // its file is gone
	a.locks[i] = lock
	_ = a.disk.SyncPath(a.parents[i]) // only a job needs that, and its directories have been synced before
	return nil
}

// sweep removes the directories of dead processes. What it cannot remove may be another user's.
func (a *Area) sweep(parent string) {
	entries, _ := a.disk.FS.ReadDir(parent)
	for _, entry := range entries {
		name, isLock := strings.CutSuffix(entry.Name(), lockSuffix)
		if !privateName.MatchString(name) {
			continue
		}
		dir, flag := filepath.Join(parent, name), os.O_RDWR
		if entry.IsDir() && !isLock { // a power loss may have kept it and lost its lock file
			flag |= os.O_CREATE | os.O_EXCL
		} else if !entry.Type().IsRegular() || !isLock {
			continue
		}
		if lock, _ := a.disk.FS.TryLock(dir+lockSuffix, flag); lock != nil {
			_ = a.release(dir, lock)
		}
	}
}

// release removes a directory and then its lock file, which stays for a later sweep if the directory does.
func (a *Area) release(dir string, lock io.Closer) error {
	if err := a.disk.FS.RemoveAll(dir); err != nil {
		return errors.Join(err, lock.Close())
	}
	return a.disk.RemoveLock(dir+lockSuffix, lock)
}

// Close removes the area's directories and all that is in them.
func (a *Area) Close() (err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for i, dir := range a.dirs {
		err = errors.Join(err, a.release(dir, a.locks[i]))
	}
	a.closed, a.dirs, a.locks = true, nil, nil
	return err
}
