package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"syscall"

	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/vfs"
)

// A File is either an existing file, for any number of readers, or a scope's temporary file,
// to which one goroutine appends.
type File struct {
	disk   *Disk
	scope  *Scope
	path   string
	dir    int
	size   int64
	memory *memFile // if it lies there
	// version, if set, is the only state of the file that reads accept.
	version fs.FileInfo

	// Guarded by disk.mu:
	claimed int64
	err     error
}

// Path returns the file's name.
func (f *File) Path() string { return f.path }

// Size returns the bytes appended so far.
func (f *File) Size() int64 { return f.size }

// Stat describes the file.
func (f *File) Stat() (info fs.FileInfo, err error) {
	err = f.use(func(file vfs.File) (err error) {
		info, err = file.Stat()
		return err
	})
	return info, err
}

// ReadAt implements io.ReaderAt. Callers know what a file must hold, so one that ends early is corrupt.
func (f *File) ReadAt(p []byte, offset int64) (n int, err error) {
	err = f.use(func(file vfs.File) (err error) {
		n, err = file.ReadAt(p, offset)
		switch {
		case n == len(p):
			return nil
		case errors.Is(err, io.EOF):
			return fault.Corrupt("%s ends before byte %d", f.path, offset+int64(len(p)))
		}
		return err
	})
	return n, err
}

// Append writes p at the end of the file.
func (f *File) Append(p []byte) error {
	if len(p) == 0 {
		return nil
	}
	if err := f.claim(int64(len(p))); err != nil {
		return err
	}
	return f.use(func(file vfs.File) error {
		n, err := file.WriteAt(p, f.size)
		f.size += int64(n)
		return err
	})
}

// AppendRange has the kernel append up to n bytes of src, and returns how many it did.
// It returns errors.ErrUnsupported, with the file unchanged, if the kernel cannot.
func (f *File) AppendRange(src *File, offset int64, n int) (int, error) {
	if err := f.claim(int64(n)); err != nil {
		return 0, err
	}
	copied, err := f.copyRange(src, offset, n)
	f.size += int64(copied)
	_ = f.claim(int64(copied - n)) // giving back fails only on a file that is already given back
	return copied, err
}

func (f *File) copyRange(src *File, offset int64, n int) (int, error) {
	var pinned [2]*descriptor
	if err := f.disk.pin(pinned[:], f, src); err != nil {
		return 0, err
	}
	defer f.disk.unpin(pinned[:])
	to, from := f.size, offset
	copied, err := f.disk.FS.CopyRange(pinned[0].File, &to, pinned[1].File, &from, n)
	switch {
	case errors.Is(err, syscall.EIO), err == nil && copied == 0:
		// Some file systems, such as CIFS, refuse in these ways. If the fault is real, a buffered copy meets it too.
		return 0, errors.ErrUnsupported
	case err != nil:
		return 0, err
	case copied > n || to != f.size+int64(copied) || from != offset+int64(copied):
		return 0, fmt.Errorf("the kernel's copy of %d bytes to byte %d of %s ended at byte %d", copied, f.size, f.path, to)
	}
	return copied, nil
}

// Finish checks that the file holds what was appended, syncs it if asked, and closes it. Reads open it again.
func (f *File) Finish(sync bool) error {
	err := f.use(func(file vfs.File) error {
		info, err := file.Stat()
		switch {
		case err != nil:
			return err
		case info.Size() != f.size:
			return fault.Corrupt("%s has %d bytes, and %d were written", f.path, info.Size(), f.size)
		case sync:
			return file.Sync()
		}
		return nil
	})
	if err != nil {
		return err
	}
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	f.disk.forget(f.path)
	return f.err
}
