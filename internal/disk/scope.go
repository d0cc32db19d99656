package disk

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/fork"
	"github.com/sortshuffle/sortshuffle/internal/memory"
)

// A Scope owns one task's temporary files. Another goroutine may close it while the task runs.
type Scope struct {
	area *Area

	mu     sync.Mutex
	closed bool
	budget *memory.Budget // if files are to lie in memory
	files  map[*File]struct{}
}

// NewScope returns a scope whose files lie in the area.
func (a *Area) NewScope() *Scope { return &Scope{area: a} }

// Create makes an empty temporary file, in whichever of the area's directories keeps their use even.
func (s *Scope) Create() (*File, error) { return s.CreateIn(-1) }

// CreateIn makes an empty temporary file in the area's i-th directory, from where a rename can publish it.
func (s *Scope) CreateIn(i int) (*File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, fault.ErrClosed
	}
	if s.files == nil && s.budget == nil {
		if err := s.area.restore(); err != nil {
			return nil, err
		}
	}
	if s.files == nil {
		s.files = map[*File]struct{}{}
	}
	path, dir, err := s.area.newPath(i)
	if err != nil {
		return nil, err
	}
	d := s.area.disk
	f := &File{disk: d, scope: s, path: path, dir: dir}
	d.mu.Lock()
	defer d.mu.Unlock()
	if s.budget != nil {
		f.memory = &memFile{budget: s.budget}
		d.inMemory[path] = f.memory
	} else {
		d.awaitPins(1)
		if _, err := d.open(f, os.O_CREATE|os.O_EXCL); err != nil {
			return nil, err
		}
	}
	s.files[f] = struct{}{}
	return f, nil
}

// Dir returns which of the area's directories holds a temporary file.
func (f *File) Dir() int { return f.dir }

// Publish renames a finished temporary file, which then outlives its scope.
func (f *File) Publish(path string) error {
	s, d := f.scope, f.disk
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return fault.ErrClosed
	}
	if !f.InMemory() {
		d.Forget(path)
		if err := d.FS.Rename(f.path, path); err != nil {
			return err
		}
	}
	delete(s.files, f)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.removeFromMemory(path)
	if f.InMemory() {
		delete(d.inMemory, f.path)
		d.inMemory[path], f.err = f.memory, fault.ErrClosed
		return nil
	}
	d.used -= d.published[path]
	d.published[path], f.claimed, f.err = f.claimed, 0, fault.ErrClosed
	return nil
}

// Remove deletes a temporary file. If that fails, closing the scope tries again.
func (f *File) Remove() error {
	s := f.scope
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, owned := s.files[f]; !owned {
		return nil
	}
	err := f.unlink()
	if err == nil {
		delete(s.files, f)
	}
	return err
}

func (f *File) unlink() error {
	d := f.disk
	d.mu.Lock()
	d.used -= f.claimed
	f.claimed, f.err = 0, fault.ErrClosed
	d.forget(f.path)
	d.removeFromMemory(f.path)
	d.mu.Unlock()
	if f.InMemory() {
		return nil
	}
	if err := d.FS.Remove(f.path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Close deletes the scope's files, all that it can, and returns the first error.
// Freeing the cached pages of large files takes a while, so two goroutines share those.
func (s *Scope) Close() error {
	const large = 64 << 20
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed = true; len(s.files) == 0 {
		return nil
	}
	files, workers := slices.Collect(maps.Keys(s.files)), 1
	if bytes, _ := s.area.disk.Usage(); bytes > large && len(files) > 2 {
		workers = 2
	}
	errs := make([]error, len(files))
	_ = fork.Join(workers, func(worker int) error {
		for i := worker; i < len(files); i += workers {
			errs[i] = files[i].unlink()
		}
		return nil
	})
	for i, f := range files {
		if errs[i] == nil {
			delete(s.files, f)
		}
	}
	return cmp.Or(errs...)
}
