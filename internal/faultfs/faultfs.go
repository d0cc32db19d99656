// Package faultfs is a file system in memory, for tests. It fails any operation on request,
// misbehaves in kernel copies, and loses power.
package faultfs

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/sortshuffle/sortshuffle/internal/vfs"
)

// A Kind names a method of vfs.FS or vfs.File.
type Kind string

// The kinds of operation.
const (
	Open      Kind = "open"
	Rename    Kind = "rename"
	Remove    Kind = "remove"
	RemoveAll Kind = "removeall"
	MkdirAll  Kind = "mkdirall"
	ReadDir   Kind = "readdir"
	SyncDir   Kind = "syncdir"
	Lock      Kind = "lock"
	Copy      Kind = "copy"
	Read      Kind = "read"
	Write     Kind = "write"
	Stat      Kind = "stat"
	Sync      Kind = "sync"
	Close     Kind = "close"
)

// An Op is an operation that is about to happen. The Path of a rename or a copy is its target.
type Op struct {
	Kind Kind
	Path string
}

// An FS is a vfs.FS. It is safe for concurrent use.
type FS struct {
	mu    sync.Mutex
	root  *node
	open  int
	hook  func(Op) error
	quirk Quirk
}

var _ vfs.FS = (*FS)(nil)

// New returns a file system that durably holds the given directories.
func New(dirs ...string) *FS {
	f := &FS{root: newDir()}
	for _, dir := range dirs {
		at := f.root
		for _, name := range split(dir) {
			parent := at
			at = parent.subdir(name)
			parent.sync()
		}
	}
	return f
}

// Intercept has hook called before each later operation, under no lock; a nil hook ends that. An error from it fails
// the operation, which then does nothing, except that a write stores half its bytes and a close still closes.
func (f *FS) Intercept(hook func(Op) error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hook = hook
}

func (f *FS) ask(op Op) error {
	f.mu.Lock()
	hook := f.hook
	f.mu.Unlock()
	if hook == nil {
		return nil
	}
	return op.failed(hook(op))
}

func (op Op) failed(err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: string(op.Kind), Path: op.Path, Err: err}
}

// do calls act under the lock, unless the hook objects.
func (f *FS) do(op Op, act func() error) error {
	if err := f.ask(op); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return op.failed(act())
}

// Open implements vfs.FS.
func (f *FS) Open(path string, flag int) (opened vfs.File, err error) {
	err = f.do(Op{Open, path}, func() error {
		n, err := f.file(path, flag)
		if err == nil {
			opened = f.newFile(n, path)
		}
		return err
	})
	return opened, err
}

// TryLock implements vfs.FS.
func (f *FS) TryLock(path string, flag int) (lock io.Closer, err error) {
	err = f.do(Op{Lock, path}, func() error {
		n, err := f.file(path, flag)
		if err == nil && n.holder == nil {
			n.holder = f.newFile(n, path)
			lock = n.holder
		}
		return err
	})
	return lock, err
}

func (f *FS) file(path string, flag int) (*node, error) {
	parent, name, n := f.locate(path)
	switch {
	case n != nil && (n.isDir() || flag&os.O_EXCL != 0):
		return nil, fs.ErrExist
	case n != nil:
		return n, nil
	case parent == nil || flag&os.O_CREATE == 0:
		return nil, fs.ErrNotExist
	}
	n = new(node)
	parent.link(name, n)
	return n, nil
}

// Stat implements vfs.FS.
func (f *FS) Stat(path string) (info fs.FileInfo, err error) {
	err = f.do(Op{Stat, path}, func() error {
		_, name, n := f.locate(path)
		if n == nil {
			return fs.ErrNotExist
		}
		info = n.info(name)
		return nil
	})
	return info, err
}

// Rename implements vfs.FS. Each directory two levels below the root is a device of its own, which no file can leave.
func (f *FS) Rename(from, to string) error {
	return f.do(Op{Rename, to}, func() error {
		source, oldName, n := f.locate(from)
		target, newName, _ := f.locate(to)
		if n == nil || target == nil {
			return fs.ErrNotExist
		}
		if device(from) != device(to) {
			return errors.New("invalid cross-device link")
		}
		source.link(oldName, nil)
		target.link(newName, n)
		return nil
	})
}

func device(path string) (names [2]string) {
	copy(names[:], split(filepath.Dir(path)))
	return names
}

// Remove implements vfs.FS.
func (f *FS) Remove(path string) error {
	return f.do(Op{Remove, path}, func() error {
		parent, name, n := f.locate(path)
		switch {
		case n == nil:
			return fs.ErrNotExist
		case len(n.entries) > 0:
			return errors.New("directory not empty")
		}
		parent.link(name, nil)
		return nil
	})
}

// RemoveDir implements vfs.FS. It counts as a Remove.
func (f *FS) RemoveDir(path string) error { return f.Remove(path) }

// RemoveAll implements vfs.FS.
func (f *FS) RemoveAll(path string) error {
	return f.do(Op{RemoveAll, path}, func() error {
		if parent, name, n := f.locate(path); n != nil {
			parent.link(name, nil)
		}
		return nil
	})
}

// MkdirAll implements vfs.FS.
func (f *FS) MkdirAll(path string) error {
	return f.do(Op{MkdirAll, path}, func() error {
		at := f.root
		for _, name := range split(path) {
			if at = at.subdir(name); !at.isDir() {
				return fs.ErrExist
			}
		}
		return nil
	})
}

// ReadDir implements vfs.FS.
func (f *FS) ReadDir(path string) (entries []fs.DirEntry, err error) {
	err = f.withDir(Op{ReadDir, path}, func(dir *node) {
		for _, name := range slices.Sorted(maps.Keys(dir.entries)) {
			entries = append(entries, fs.FileInfoToDirEntry(dir.entries[name].info(name)))
		}
	})
	return entries, err
}

// SyncDir implements vfs.FS.
func (f *FS) SyncDir(path string) error { return f.withDir(Op{SyncDir, path}, (*node).sync) }

func (f *FS) withDir(op Op, act func(dir *node)) error {
	return f.do(op, func() error {
		dir := f.root.find(split(op.Path))
		if dir == nil || !dir.isDir() {
			return fs.ErrNotExist
		}
		act(dir)
		return nil
	})
}

// locate returns a path's directory, its name there and its node. What does not exist is nil.
func (f *FS) locate(path string) (parent *node, name string, n *node) {
	parent, name = f.root.find(split(filepath.Dir(path))), filepath.Base(path)
	if parent == nil || !parent.isDir() {
		return nil, name, nil
	}
	return parent, name, parent.entries[name]
}
