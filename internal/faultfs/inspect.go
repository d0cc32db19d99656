package faultfs

import (
	"bytes"
	"math/rand/v2"
	"path/filepath"
	"slices"
)

// The methods of this file are the test's own view, and call no hook.

// AfterPowerLoss returns another file system, as a reboot would find this one if the power failed now.
// What was synced is there. Of the rest, the seed decides for each name, length and sector alone.
func (f *FS) AfterPowerLoss(seed uint64) *FS {
	f.mu.Lock()
	defer f.mu.Unlock()
	return &FS{root: f.root.survivor(rand.New(rand.NewPCG(seed, 0)))}
}

// OpenFiles returns how many files and locks are open.
func (f *FS) OpenFiles() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.open
}

// Files returns the paths of all files below a directory, in order.
func (f *FS) Files(dir string) []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Sorted(slices.Values(appendFiles(nil, dir, f.root.find(split(dir)))))
}

func appendFiles(paths []string, path string, n *node) []string {
	switch {
	case n == nil:
		return paths
	case !n.isDir():
		return append(paths, path)
	}
	for name, child := range n.entries {
		paths = appendFiles(paths, filepath.Join(path, name), child)
	}
	return paths
}

// Content returns a copy of a file that exists.
func (f *FS) Content(path string) []byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	return bytes.Clone(f.root.find(split(path)).data)
}

// Overwrite changes a file that exists in place, as a bad disk would.
func (f *FS) Overwrite(path string, content []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n := f.root.find(split(path))
	n.data = bytes.Clone(content)
	n.sync()
}
