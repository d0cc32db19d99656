package index

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"

	"github.com/sortshuffle/sortshuffle/internal/disk"
	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/vfs"
)

// A Store is the committed outputs under some directories. It is safe for concurrent use.
type Store struct {
	disk     *disk.Disk
	dirs     []string
	shared   bool
	readOnly bool
	locate   func(id ID, suffix string) string // nil unless the files lie out of place

	closing sync.Once
	closed  chan struct{}

	turn      chan struct{}           // the commit lock, within this process; it guards these two:
	made      map[string]bool         // subdirectories that existed when they were last used
	published map[int]map[string]bool // this store's paths, by shuffle

	mu       sync.RWMutex
	cache    map[Ref]*Output
	cached   int64
	capacity int64
}

// Open returns a store for reading the outputs under dirs: all of a job's directories or of Spark's
// local ones, in any order. It refuses to change anything there, and must be closed.
func Open(dirs ...string) (*Store, error) {
	s, err := NewReadOnlyStore(disk.New(vfs.OS(), 0), dirs, toolCache)
	if err != nil {
		return nil, fmt.Errorf("index: %w", err)
	}
	return s, nil
}

// OpenAt is Open for files that lie anywhere, at the paths that locate returns. Such a store lists nothing.
func OpenAt(locate func(id ID, suffix string) string) *Store {
	s := NewStore(disk.New(vfs.OS(), 0), nil, true, toolCache)
	s.readOnly, s.locate = true, locate
	return s
}

const toolCache = 16 << 20

// NewStore returns a manager's store, which caches indexes in up to cacheBytes.
// Other processes may use a shared one, and its commits are durable.
func NewStore(d *disk.Disk, dirs []string, shared bool, cacheBytes int64) *Store {
	return &Store{
		disk: d, dirs: dirs, shared: shared, capacity: cacheBytes,
		closed:    make(chan struct{}),
		turn:      make(chan struct{}, 1),
		made:      map[string]bool{},
		published: map[int]map[string]bool{},
		cache:     map[Ref]*Output{},
	}
}

// NewReadOnlyStore is Open for a manager.
func NewReadOnlyStore(d *disk.Disk, dirs []string, cacheBytes int64) (*Store, error) {
	dirs, err := d.Existing(dirs)
	if err != nil {
		return nil, err
	}
	s := NewStore(d, dirs, true, cacheBytes)
	s.readOnly = true
	return s, nil
}

// Close ends all waits for the commit lock, waits for a commit that is under way,
// and closes the store's files. Later calls fail. It returns nil.
func (s *Store) Close() error {
	s.closing.Do(func() {
		close(s.closed)
		s.turn <- struct{}{} // for good
		if s.shared && !s.readOnly {
			s.removeEmpty()
		}
		s.disk.Close()
		s.evict(func(Ref) bool { return true })
	})
	return nil
}

// Output opens one attempt's output. It fails as Stat does, and with shuffle.ErrMissing if another attempt's is there.
func (s *Store) Output(ref Ref) (*Output, error) {
	s.mu.RLock()
	o := s.cache[ref]
	s.mu.RUnlock()
	if o != nil && (!o.Plain || s.checkStands(o) == nil) {
		return o, nil
	}
	o, err := s.openIndex(ref.ID, ref.Plain)
	if err != nil {
		return nil, err
	}
	if o.Attempt != ref.Attempt {
		return nil, fmt.Errorf("%w: attempt %s has replaced attempt %s", fault.ErrMissing, o.Attempt, ref.Attempt)
	}
	if err := s.openData(o); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drop(ref)
	s.cached += o.weight()
	for other := range s.cache { // at random: reducers visit outputs in a cycle, the worst case for LRU
		if s.cached <= s.capacity {
			break
		}
		s.drop(other)
	}
	s.cache[ref] = o
	return o, nil
}

// checkStands fails unless a plain output's index is still the one in place.
func (s *Store) checkStands(o *Output) error {
	stat, err := s.disk.FS.Stat(o.index.Path())
	if err == nil && plainAttempt(o.ID, stat) != o.Attempt {
		return fmt.Errorf("%w: %s was replaced while it was read", fault.ErrMissing, o.index.Path())
	}
	return missing(err)
}

// Explain looks at an output again after reading it has failed, and returns the best name for the failure:
// what looks damaged may have been discarded or replaced meanwhile.
func (s *Store) Explain(ref Ref, err error) error {
	if !errors.Is(err, fault.ErrCorrupt) && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	s.mu.Lock()
	s.drop(ref)
	s.mu.Unlock()
	if _, again := s.Output(ref); errors.Is(again, fault.ErrMissing) {
		return again
	}
	return missing(err)
}

func (o *Output) weight() int64 {
	const fixed = 1 << 10
	return fixed + int64(len(o.Key)+len(o.Value)+len(o.Partitioner)) + min(offsetsSize(o.Partitions), int64(len(o.pages))*pageSize)
}

// drop needs s.mu.
func (s *Store) drop(ref Ref) {
	if o := s.cache[ref]; o != nil {
		s.cached -= o.weight()
		delete(s.cache, ref)
	}
}

func (s *Store) evict(stale func(Ref) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ref := range s.cache {
		if stale(ref) {
			s.drop(ref)
		}
	}
}

// List returns the outputs that have an index, in order, without opening any.
func (s *Store) List() (ids []ID, err error) {
	err = s.walk(func(_ string, id ID, suffix string) {
		if suffix == IndexSuffix {
			ids = append(ids, id)
		}
	})
	slices.SortFunc(ids, func(a, b ID) int { return cmp.Or(cmp.Compare(a.Shuffle, b.Shuffle), cmp.Compare(a.Map, b.Map)) })
	return slices.Compact(ids), err
}

// walk visits every file of every output.
func (s *Store) walk(visit func(path string, id ID, suffix string)) error {
	for _, dir := range s.dirs {
		for subdir := range subdirs {
			parent := subdirPath(dir, subdir)
			entries, err := s.disk.FS.ReadDir(parent)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			for _, entry := range entries {
				if id, suffix, ok := ParseName(entry.Name()); ok {
					visit(filepath.Join(parent, entry.Name()), id, suffix)
				}
			}
		}
	}
	return nil
}
