package faultfs

import (
	"cmp"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/sortshuffle/sortshuffle/internal/vfs"
)

// A file is an open node.
type file struct {
	fs     *FS
	node   *node
	path   string
	closed bool
}

func (f *FS) newFile(n *node, path string) *file {
	f.open++
	return &file{fs: f, node: n, path: path}
}

// do calls act under the lock, if the file is open and the hook does not object.
func (f *file) do(kind Kind, act func()) error {
	return f.fs.do(Op{kind, f.path}, func() error {
		if f.closed {
			return fs.ErrClosed
		}
		act()
		return nil
	})
}

// doAnyway is do for an operation that has an effect even when it fails.
func (f *file) doAnyway(kind Kind, act func(failed bool)) error {
	op := Op{kind, f.path}
	err := f.fs.ask(op)
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	if f.closed {
		return op.failed(fs.ErrClosed)
	}
	act(err != nil)
	return err
}

func (f *file) from(offset int64) []byte { return f.node.data[min(int(offset), len(f.node.data)):] }

func (f *file) ReadAt(p []byte, offset int64) (n int, err error) {
	if err = f.do(Read, func() { n = copy(p, f.from(offset)) }); n < len(p) {
		return n, cmp.Or(err, io.EOF)
	}
	return n, err
}

func (f *file) WriteAt(p []byte, offset int64) (n int, err error) {
	err = f.doAnyway(Write, func(failed bool) {
		if n = len(p); failed {
			n /= 2
		}
		f.node.write(p[:n], offset)
	})
	return n, err
}

func (f *file) Close() error {
	return f.doAnyway(Close, func(bool) {
		f.closed = true
		f.fs.open--
		if f.node.holder == f {
			f.node.holder = nil
		}
	})
}

func (f *file) Stat() (info fs.FileInfo, err error) {
	err = f.do(Stat, func() { info = f.node.info(filepath.Base(f.path)) })
	return info, err
}

func (f *file) Sync() error { return f.do(Sync, f.node.sync) }
func (f *file) Fd() uintptr { return ^uintptr(0) }

// A Quirk is a way in which the kernel copies.
type Quirk int

// The quirks. To have copies unsupported, return errors.ErrUnsupported from a hook.
const (
	// Faithful copies all that was asked for.
	Faithful Quirk = iota
	// Short copies a third of it, and says so.
	Short
	// Stalled copies nothing, and reports no error.
	Stalled
	// Misplaced copies to the start of the target, and leaves the offset where that ended.
	Misplaced
	// Boastful copies half, and claims to have copied all.
	Boastful
)

// SetQuirk decides how later copies behave.
func (f *FS) SetQuirk(q Quirk) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.quirk = q
}

// CopyRange implements vfs.FS.
func (f *FS) CopyRange(dst vfs.File, dstOffset *int64, src vfs.File, srcOffset *int64, n int) (copied int, err error) {
	target, source := dst.(*file), src.(*file)
	err = target.do(Copy, func() {
		data := source.from(*srcOffset)
		copied = min(n, len(data))
		switch f.quirk {
		case Short:
			copied = (copied + 2) / 3
		case Stalled:
			copied = 0
		case Misplaced:
			*dstOffset = 0
		case Boastful:
			data = data[:copied/2]
		}
		target.node.write(data[:min(copied, len(data))], *dstOffset)
		*dstOffset += int64(copied)
		*srcOffset += int64(copied)
	})
	return copied, err
}
