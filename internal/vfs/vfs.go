// Package vfs is the seam between the library and the file system, where tests inject faults.
package vfs

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"runtime"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// An FS is the part of a file system that a shuffle needs. What it creates is private to the user.
type FS interface {
	// Open takes the flags of os.OpenFile.
	Open(path string, flag int) (File, error)
	Stat(path string) (fs.FileInfo, error)
	Rename(from, to string) error
	Remove(path string) error
	RemoveAll(path string) error
	// RemoveDir removes an empty directory, and nothing else: not a link to one.
	RemoveDir(path string) error
	MkdirAll(path string) error
	ReadDir(path string) ([]fs.DirEntry, error)
	// Touch sets a file's modification time to now, more finely than a kernel that counts in ticks does.
	Touch(path string) error
	// SyncDir makes the changes to a directory's entries durable.
	SyncDir(path string) error
	// TryLock opens a file with the flags and locks it against all processes, this one too,
	// until the lock is closed or its process dies. It returns nil if another holds the lock,
	// or has just removed the file. So whoever holds a lock may remove its file.
	TryLock(path string, flag int) (io.Closer, error)
	// CopyRange copies up to n bytes inside the kernel and advances both offsets.
	// It returns errors.ErrUnsupported where the kernel cannot do that for these files.
	CopyRange(dst File, dstOffset *int64, src File, srcOffset *int64, n int) (int, error)
}

// A File is an open file. *os.File is one.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Stat() (fs.FileInfo, error)
	Sync() error
	Fd() uintptr
}

// OS returns the operating system's file system.
func OS() FS { return osFS{} }

type osFS struct{}

func (osFS) Open(path string, flag int) (File, error) {
	file, err := os.OpenFile(path, flag|syscall.O_NONBLOCK, 0o600) // or package os sets and clears it, in four system calls
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (osFS) Stat(path string) (fs.FileInfo, error)      { return os.Stat(path) }
func (osFS) Rename(from, to string) error               { return os.Rename(from, to) }
func (osFS) Remove(path string) error                   { return os.Remove(path) }
func (osFS) RemoveAll(path string) error                { return os.RemoveAll(path) }
func (osFS) RemoveDir(path string) error                { return syscall.Rmdir(path) }
func (osFS) MkdirAll(path string) error                 { return os.MkdirAll(path, 0o700) }
func (osFS) ReadDir(path string) ([]fs.DirEntry, error) { return os.ReadDir(path) }

func (osFS) Touch(path string) error { return os.Chtimes(path, time.Time{}, time.Now()) }

func (osFS) SyncDir(path string) error {
	if runtime.GOOS == "windows" { // it cannot sync a directory
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (osFS) TryLock(path string, flag int) (io.Closer, error) {
	lock := flock.New(path, flock.SetFlag(flag), flock.SetPermissions(0o600))
	if locked, err := lock.TryLock(); !locked {
		return nil, err
	}
	held, heldErr := lock.Stat()
	named, namedErr := os.Stat(path)
	err := cmp.Or(heldErr, namedErr)
	if err == nil && os.SameFile(held, named) {
		return lock, nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return nil, errors.Join(err, lock.Close())
}
