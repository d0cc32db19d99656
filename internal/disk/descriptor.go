package disk

import (
	"os"

	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/vfs"
)

const (
	minDescriptors = 4
	maxDescriptors = 512
)

// A descriptor is a file that is open for now. A call pins it only while it is in the kernel, and
// idle ones close as others open. So any number of files can be in use under any limit, without deadlock.
type descriptor struct {
	vfs.File
	path   string
	writer *File // who must hear if closing fails
	pins   int
}

// use calls op with the file open.
func (f *File) use(op func(vfs.File) error) error {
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

// The methods below need d.mu.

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
