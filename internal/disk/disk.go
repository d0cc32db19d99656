// Package disk gives tasks their files: within a bound on descriptors and a quota, and never left behind.
package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/vfs"
)

// A Disk is one manager's use of a file system. It is safe for concurrent use.
type Disk struct {
	FS vfs.FS

	quota   int64
	maxOpen int

	mu          sync.Mutex
	unpinned    sync.Cond
	closed      bool
	descriptors map[string]*descriptor
	pins        int
	expiry      *time.Timer // set while closeReadOnly is due
	used        int64
	inMemory    map[string]*memFile
	published   map[string]int64 // the sizes that count in used until their files are removed
}

// New returns a Disk that writes at most quota bytes, or any amount if quota is zero.
func New(fileSystem vfs.FS, quota int64) *Disk {
	d := &Disk{
		FS:          fileSystem,
		quota:       quota,
		maxOpen:     descriptorLimit(),
		descriptors: map[string]*descriptor{},
		published:   map[string]int64{},
		inMemory:    map[string]*memFile{},
	}
	d.unpinned.L = &d.mu
	return d
}

// Usage returns the bytes written and not yet removed, and the number of open files.
func (d *Disk) Usage() (bytes int64, open int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.used, len(d.descriptors)
}

// Open returns the file that has a name now. It is opened again when need be, and needs no closing. If it is
// pinned and another file takes its name, reads give the old bytes or fs.ErrNotExist, and never the new ones.
func (d *Disk) Open(path string, pinned bool) (io.ReaderAt, fs.FileInfo, error) {
	d.mu.Lock()
	d.forget(path)
	f := &File{disk: d, path: path, memory: d.inMemory[path]}
	d.mu.Unlock()
	info, err := f.Stat()
	if pinned {
		f.version = info
	}
	return f, info, err
}

// Stat describes a file without opening it.
func (d *Disk) Stat(path string) (fs.FileInfo, error) { return d.FS.Stat(path) }

// ReadDir lists a directory.
func (d *Disk) ReadDir(path string) ([]fs.DirEntry, error) { return d.FS.ReadDir(path) }

// Forget closes a path's descriptor, so that the next read sees the file that has that name by then.
func (d *Disk) Forget(path string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.forget(path)
}

// ForgetIf is Forget for all the open files whose paths match.
func (d *Disk) ForgetIf(match func(path string) bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for path := range d.descriptors {
		if match(path) {
			d.forget(path)
		}
	}
}

// Exists reports whether there is a file at a path.
func (d *Disk) Exists(path string) (bool, error) {
	_, err := d.FS.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// RemoveLock deletes a lock's file and lets go of the lock.
func (d *Disk) RemoveLock(path string, lock io.Closer) error {
	if runtime.GOOS == "windows" { // it cannot remove an open file
		return errors.Join(lock.Close(), d.FS.RemoveAll(path))
	}
	return errors.Join(d.FS.RemoveAll(path), lock.Close())
}

// Remove deletes a file, if it exists.
func (d *Disk) Remove(path string) error {
	d.mu.Lock()
	d.forget(path) // Windows cannot remove an open file
	removed := d.removeFromMemory(path)
	d.mu.Unlock()
	if removed {
		return nil
	}
	if err := d.FS.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.forget(path) // a reader may have opened it meanwhile
	d.used -= d.published[path]
	delete(d.published, path)
	return nil
}

// SyncPath makes a directory's entries durable, and the directory itself, which may be as new as its ancestors.
func (d *Disk) SyncPath(dir string) error {
	if err := d.FS.SyncDir(dir); err != nil {
		return err
	}
	for parent := filepath.Dir(dir); parent != dir; dir, parent = parent, filepath.Dir(parent) {
		_ = d.FS.SyncDir(parent) // one that this user made can be synced; others may be unreadable or read-only
	}
	return nil
}

// Close closes all descriptors and fails later reads and writes.
func (d *Disk) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
	if d.expiry != nil {
		d.expiry.Stop()
	}
	for path := range d.descriptors {
		d.forget(path)
	}
	for path := range d.inMemory {
		d.removeFromMemory(path)
	}
	d.used, d.published = 0, map[string]int64{}
}

// claim counts n more bytes of a file against the quota.
func (f *File) claim(n int64) error {
	d := f.disk
	d.mu.Lock()
	defer d.mu.Unlock()
	if f.err != nil || f.InMemory() {
		return f.err
	}
	if d.quota > 0 && d.used+n > d.quota {
		return fmt.Errorf("%w: %d bytes are in use, of %d, and %d more are needed", fault.ErrQuota, d.used, d.quota, n)
	}
	d.used += n
	f.claimed += n
	f.scope.area.written[f.dir].Add(n)
	return nil
}
