package index

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"

	"github.com/sortshuffle/sortshuffle/internal/disk"
	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/vfs"
)

// A Store reads the committed outputs under some directories, and changes nothing. It is safe for concurrent use.
type Store struct {
	config Config
	own    *disk.Disk // the config's Files, if they are the store's to close

	mu     sync.RWMutex
	cache  map[Ref]*Output
	cached int64
}

// Config sets up a Store that Open and OpenAt cannot make.
type Config struct {
	// Dirs are all of a writer's directories, in any order.
	Dirs []string
	// Locate, if set, returns the path of each file, which is otherwise looked for under Dirs.
	Locate func(id ID, suffix string) string
	// Files are the operating system's by default.
	Files Files
	// CacheBytes returns a bound on the indexes that stay in memory. The default is 16 MiB.
	CacheBytes func() int64
}

// Files are what a Store reads. They are safe for concurrent use.
type Files interface {
	// Open returns the file that has a name now, which is never closed. If it is pinned and
	// another file takes its name, reads give the old bytes or fs.ErrNotExist.
	Open(path string, pinned bool) (io.ReaderAt, fs.FileInfo, error)
	Stat(path string) (fs.FileInfo, error)
	ReadDir(path string) ([]fs.DirEntry, error)
}

// Open returns a store of the outputs under dirs: all of a job's directories or of Spark's local ones, in any order.
// It must be closed.
func Open(dirs ...string) (*Store, error) {
	dirs, err := disk.Existing(vfs.OS(), dirs)
	if err != nil {
		return nil, fmt.Errorf("index: %w", err)
	}
	return New(Config{Dirs: dirs}), nil
}

// OpenAt is Open for files that lie anywhere, at the paths that locate returns. Such a store lists nothing.
func OpenAt(locate func(id ID, suffix string) string) *Store { return New(Config{Locate: locate}) }

// New returns a store, which must be closed.
func New(c Config) *Store {
	s := &Store{config: c, cache: map[Ref]*Output{}}
	if c.CacheBytes == nil {
		s.config.CacheBytes = func() int64 { return 16 << 20 }
	}
	if c.Files == nil {
		s.own = disk.New(vfs.OS(), 0)
		s.config.Files = s.own
	}
	return s
}

// Close frees the store's memory, and closes its files unless they came in a Config. It returns nil.
func (s *Store) Close() error {
	if s.own != nil {
		s.own.Close()
	}
	s.Forget(func(Ref) bool { return true })
	return nil
}

// Path returns where one of an output's files lies.
func (s *Store) Path(id ID, suffix string) string {
	if s.config.Locate != nil {
		return s.config.Locate(id, suffix)
	}
	dirs := s.config.Dirs
	if len(dirs) == 0 {
		return id.Name(suffix)
	}
	first, within := id.Place(suffix, len(dirs))
	// The writer may have had the directories in another order, which changes no file's subdirectory.
	for i := 0; i < len(dirs) && len(dirs) > 1; i++ {
		path := filepath.Join(dirs[(first+i)%len(dirs)], within)
		if _, err := s.config.Files.Stat(path); !errors.Is(err, fs.ErrNotExist) { // opening it reports any other error
			return path
		}
	}
	return filepath.Join(dirs[first], within)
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
	capacity := s.config.CacheBytes()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drop(ref)
	s.cached += o.weight()
	for other := range s.cache { // at random: reducers visit outputs in a cycle, the worst case for LRU
		if s.cached <= capacity {
			break
		}
		s.drop(other)
	}
	s.cache[ref] = o
	return o, nil
}

// checkStands fails unless a plain output's index is still the one in place.
func (s *Store) checkStands(o *Output) error {
	stat, err := s.config.Files.Stat(o.index.path)
	if err == nil && PlainRef(o.ID, stat.ModTime()) != o.Ref {
		return fmt.Errorf("%w: %s was replaced while it was read", fault.ErrMissing, o.index.path)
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

// Forget drops the indexes of some outputs from memory, so that the next call of Output looks at their files again.
func (s *Store) Forget(stale func(Ref) bool) {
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
	err = s.Walk(func(_ string, id ID, suffix string) {
		if suffix == IndexSuffix {
			ids = append(ids, id)
		}
	})
	slices.SortFunc(ids, func(a, b ID) int { return cmp.Or(cmp.Compare(a.Shuffle, b.Shuffle), cmp.Compare(a.Map, b.Map)) })
	return slices.Compact(ids), err
}

// Walk visits every file of every output.
func (s *Store) Walk(visit func(path string, id ID, suffix string)) error {
	for _, dir := range s.config.Dirs {
		for subdir := range subdirs {
			parent := filepath.Join(dir, subdirName(subdir))
			entries, err := s.config.Files.ReadDir(parent)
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

// Unsound reports whether an error says that an output is missing or damaged, so that it should be made again.
func Unsound(err error) bool {
	return errors.Is(err, fault.ErrMissing) || errors.Is(err, fault.ErrCorrupt)
}
