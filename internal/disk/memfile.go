package disk

import (
	"io"
	"io/fs"
	"slices"
	"sync"
	"time"

	"github.com/sortshuffle/sortshuffle/internal/memory"
)

// A memFile is a vfs.File that lies in a budget's memory, and is only appended to. Only its Disk knows its name.
type memFile struct {
	budget *memory.Budget

	mu     sync.RWMutex
	chunks [][]byte
	ends   []int64 // of the chunks
	freed  bool
}

func (m *memFile) size() int64 {
	if len(m.ends) == 0 {
		return 0
	}
	return m.ends[len(m.ends)-1]
}

func (m *memFile) WriteAt(p []byte, _ int64) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.freed {
		return 0, fs.ErrNotExist
	}
	chunk := m.budget.AllocForFile(len(p))
	m.chunks, m.ends = append(m.chunks, chunk), append(m.ends, m.size()+int64(len(p)))
	return copy(chunk, p), nil
}

func (m *memFile) ReadAt(p []byte, offset int64) (n int, err error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.freed {
		return 0, fs.ErrNotExist
	}
	for i, _ := slices.BinarySearch(m.ends, offset+1); n < len(p); i++ {
		if i == len(m.chunks) {
			return n, io.EOF
		}
		left := m.ends[i] - offset - int64(n)
		n += copy(p[n:], m.chunks[i][len(m.chunks[i])-int(left):])
	}
	return n, nil
}

func (m *memFile) Stat() (fs.FileInfo, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return memInfo(m.size()), nil
}

func (*memFile) Fd() uintptr  { return ^uintptr(0) }
func (*memFile) Sync() error  { return nil }
func (*memFile) Close() error { return nil }

func (m *memFile) free() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, chunk := range m.chunks {
		m.budget.FreeOfFile(chunk)
	}
	m.chunks, m.freed = nil, true
}

// A memInfo is the size of a memFile, as an fs.FileInfo.
type memInfo int64

func (i memInfo) Size() int64      { return int64(i) }
func (memInfo) Name() string       { return "" }
func (memInfo) Mode() fs.FileMode  { return 0o600 }
func (memInfo) ModTime() time.Time { return time.Time{} }
func (memInfo) IsDir() bool        { return false }
func (memInfo) Sys() any           { return nil }

// CreateInMemory has the files that the scope creates from now on lie in a budget's memory. They count against no quota,
// and the kernel cannot copy them.
func (s *Scope) CreateInMemory(budget *memory.Budget) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.budget = budget
}

// InMemory reports whether a temporary file lies in memory.
func (f *File) InMemory() bool { return f.memory != nil }

// removeFromMemory frees the file that has a name, and reports whether there was one. It needs d.mu.
func (d *Disk) removeFromMemory(path string) bool {
	file := d.inMemory[path]
	if file != nil {
		delete(d.inMemory, path)
		file.free()
	}
	return file != nil
}
