// Package commit is the half of package index that changes outputs: it publishes, discards and removes them.
// It is a part of the engine under package shuffle, and may change in any release.
package commit

import (
	"path/filepath"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/disk"
)

// A Store is a manager's committed outputs. It is safe for concurrent use.
type Store struct {
	*index.Store
	disk   *disk.Disk
	dirs   []string
	shared bool
	closed chan struct{}

	turn      chan struct{}           // the commit lock, within this process; it guards these two:
	made      map[string]bool         // subdirectories that existed when they were last used
	published map[int]map[string]bool // this store's paths, by shuffle
}

// NewStore returns a store that caches indexes in up to cacheBytes.
// Other processes may use a shared one, and its commits are durable.
func NewStore(d *disk.Disk, dirs []string, shared bool, cacheBytes func() int64) *Store {
	locate := func(id index.ID, suffix string) string {
		dir, within := id.Place(suffix, len(dirs))
		return filepath.Join(dirs[dir], within)
	}
	return &Store{
		Store: index.New(index.Config{Dirs: dirs, Locate: locate, Files: d, CacheBytes: cacheBytes}),
		disk:  d, dirs: dirs, shared: shared,
		closed:    make(chan struct{}),
		turn:      make(chan struct{}, 1),
		made:      map[string]bool{},
		published: map[int]map[string]bool{},
	}
}

// ReadOnly returns a store of another program's outputs, which needs no closing. Nothing in it must be changed.
func ReadOnly(d *disk.Disk, dirs []string, cacheBytes func() int64) (*Store, error) {
	dirs, err := disk.Existing(d.FS, dirs)
	return &Store{Store: index.New(index.Config{Dirs: dirs, Files: d, CacheBytes: cacheBytes})}, err
}

// DataDir returns which of the store's directories takes an output's data file.
func (s *Store) DataDir(id index.ID) int { return s.dirOf(id, index.DataSuffix) }

func (s *Store) dirOf(id index.ID, suffix string) int {
	dir, _ := id.Place(suffix, len(s.dirs))
	return dir
}

// Close ends all waits for the commit lock, waits for a commit that is under way, and closes the disk. It is called once.
func (s *Store) Close() {
	close(s.closed)
	s.turn <- struct{}{} // for good
	if s.shared {
		s.removeEmpty()
	}
	s.disk.Close()
	_ = s.Store.Close()
}
