package disk

import (
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/vfs"
)

const (
	minDescriptors = 4
	maxDescriptors = 512
	// readOnlyLife is how long a file stays open for reading. Another process may have
	// removed it, and its space is not free until it is closed.
	readOnlyLife = time.Second
)

// A descriptor is a file that is open for now. A call pins it only while it is in the kernel, and
// idle ones close as others open. So any number of files can be in use under any limit, without deadlock.
type descriptor struct {
	vfs.File
	path   string
	writer *File // who must hear if closing fails
	pins   int
	info   fs.FileInfo // once a File with a version has used it
}

// use calls op with the file open.
func (f *File) use(op func(vfs.File) error) error {
	if f.InMemory() {
		return op(f.memory)
	}
	var pinned [1]*descriptor
	if err := f.disk.pin(pinned[:], f); err != nil {
		return err
	}
	defer f.disk.unpin(pinned[:])
	return op(pinned[0].File)
}

// pin opens all of the files or none.
func (d *Disk) pin(pinned []*descriptor, files ...*File) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.awaitPins(len(files))
	for i, f := range files {
		open, err := d.open(f, 0)
		if err == nil && f.version != nil {
			err = open.checkVersion(f.version)
		}
		if err != nil {
			for _, earlier := range pinned[:i] {
				earlier.pins--
			}
			return err
		}
		open.pins++
		pinned[i] = open
	}
	d.pins += len(files)
	return nil
}

func (d *Disk) unpin(pinned []*descriptor) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, open := range pinned {
		open.pins--
	}
	d.pins -= len(pinned)
	d.unpinned.Broadcast()
}

// closeReadOnly closes the idle descriptors that nobody writes to.
func (d *Disk) closeReadOnly() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.expiry = nil
	for path, open := range d.descriptors {
		switch {
		case open.writer != nil:
		case open.pins == 0:
			d.forget(path)
		default:
			d.scheduleExpiry()
		}
	}
}

// The methods below need d.mu.

func (d *Disk) scheduleExpiry() {
	if d.expiry == nil {
		d.expiry = time.AfterFunc(readOnlyLife, d.closeReadOnly)
	}
}

// checkVersion fails unless the open file has the modification time and size that it had before.
func (open *descriptor) checkVersion(version fs.FileInfo) (err error) {
	if open.info == nil {
		if open.info, err = open.Stat(); err != nil {
			return err
		}
	}
	if !open.info.ModTime().Equal(version.ModTime()) || open.info.Size() != version.Size() {
		return fmt.Errorf("%s was replaced while it was read: %w", open.path, fs.ErrNotExist)
	}
	return nil
}

func (d *Disk) awaitPins(n int) {
	for d.pins+n > d.maxOpen {
		d.unpinned.Wait()
	}
}

// open returns the file's descriptor, after awaitPins.
func (d *Disk) open(f *File, flag int) (*descriptor, error) {
	if d.closed {
		return nil, fault.ErrClosed
	}
	if f.err != nil {
		return nil, f.err
	}
	if open := d.descriptors[f.path]; open != nil {
		return open, nil
	}
	if len(d.descriptors) >= d.maxOpen {
		d.evict()
	}
	open := &descriptor{path: f.path}
	if f.scope != nil {
		open.writer, flag = f, flag|os.O_RDWR
	}
	var err error
	if open.File, err = d.FS.Open(f.path, flag); err != nil {
		return nil, err
	}
	d.descriptors[f.path] = open
	if open.writer == nil {
		d.scheduleExpiry()
	}
	return open, nil
}

// evict closes an idle descriptor at random. Reducers visit files in a cycle, which is the worst case for LRU.
func (d *Disk) evict() {
	for _, open := range d.descriptors {
		if open.pins == 0 {
			d.forget(open.path)
			return
		}
	}
}

// forget closes the descriptor of a path, once it is idle.
func (d *Disk) forget(path string) {
	for open := d.descriptors[path]; open != nil; open = d.descriptors[path] {
		if open.pins > 0 {
			d.unpinned.Wait()
			continue
		}
		delete(d.descriptors, path)
		if err := open.Close(); err != nil && open.writer != nil && open.writer.err == nil {
			open.writer.err = err
		}
	}
}
