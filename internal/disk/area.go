package disk

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"

	"github.com/sortshuffle/sortshuffle/internal/fault"
)

const (
	privatePrefix = "sortshuffle-"
	lockSuffix    = ".lock"
)

var privateName = regexp.MustCompile(`^` + privatePrefix + `[A-Z2-7]{26}$`)

// Dirs checks configured directories and makes them absolute, so that they outlast a change of directory.
func Dirs(configured []string) ([]string, error) {
	if len(configured) == 0 {
		configured = []string{defaultDir()}
	}
	dirs := make([]string, len(configured))
	for i, dir := range configured {
		if dir == "" {
			return nil, fmt.Errorf("Config.Dirs[%d] is empty", i)
		}
		var err error
		if dirs[i], err = filepath.Abs(dir); err != nil {
			return nil, err
		}
	}
	return dirs, nil
}

// Existing is Dirs for directories that must be there, and readable.
func (d *Disk) Existing(dirs []string) ([]string, error) {
	if len(dirs) == 0 {
		return nil, errors.New("no directory is given")
	}
	for _, dir := range dirs {
		if _, err := d.FS.ReadDir(dir); err != nil {
			return nil, err
		}
	}
	return Dirs(dirs)
}

// defaultDir returns a directory meant for large temporary files. /tmp is often in memory.
func defaultDir() string {
	const large = "/var/tmp"
	if info, err := os.Stat(large); err == nil && info.IsDir() && os.Getenv("TMPDIR") == "" && runtime.GOOS != "windows" {
		return large
	}
	return os.TempDir()
}

// An Area is a fresh private directory under each of some parents.
//
// Its process holds a lock on a file beside each directory. A lock that can be taken therefore
// marks a directory whose process has died, and making an area sweeps those away.
type Area struct {
	disk    *Disk
	parents []string

	mu     sync.Mutex
	closed bool
	dirs   []string
	locks  []io.Closer
	serial int
}

// NewArea returns an area that touches no disk until Dirs is called or a file is created.
func (d *Disk) NewArea(parents []string) *Area { return &Area{disk: d, parents: parents} }

// Dirs makes the area's directories, if need be, and returns them.
func (a *Area) Dirs() ([]string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	err := a.make()
	return a.dirs, err
}

func (a *Area) newPath(dir int) (path string, chosen int, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.make(); err != nil {
		return "", 0, err
	}
	a.serial++
	if dir < 0 {
		dir = a.serial % len(a.dirs)
	}
	return filepath.Join(a.dirs[dir], "temp_"+strconv.Itoa(a.serial)), dir, nil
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
	files := a.disk.FS
	if err := files.MkdirAll(parent); err != nil {
		return err
	}
	a.sweep(parent)
	for {
		dir := filepath.Join(parent, privatePrefix+rand.Text()[:26])
		lock, err := files.TryLock(dir+lockSuffix, os.O_RDWR|os.O_CREATE|os.O_EXCL)
		if err != nil {
			return err
		}
		if lock == nil {
			continue // a sweeper took the new file for a dead one's, and removes it
		}
		probe, err := files.Open(dir+lockSuffix, os.O_RDONLY)
		if errors.Is(err, fs.ErrNotExist) {
			_ = lock.Close() // the same, and it has finished
			continue
		}
		if err == nil {
			err = errors.Join(probe.Close(), files.MkdirAll(dir))
		}
		if err != nil {
			return errors.Join(err, a.release(dir, lock))
		}
		a.dirs, a.locks = append(a.dirs, dir), append(a.locks, lock)
		return nil
	}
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
	if runtime.GOOS == "windows" { // it cannot remove an open file
		return errors.Join(lock.Close(), a.disk.FS.RemoveAll(dir+lockSuffix))
	}
	return errors.Join(a.disk.FS.RemoveAll(dir+lockSuffix), lock.Close())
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
