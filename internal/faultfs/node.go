package faultfs

import (
	"bytes"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A node is a file or a directory, with what a power loss may leave of it.
type node struct {
	data, synced []byte
	holder       *file // of the lock

	entries map[string]*node
	// former lists what each name has stood for since the last sync, nil for nothing, apart from its entry.
	former map[string][]*node
}

func newDir() *node { return &node{entries: map[string]*node{}, former: map[string][]*node{}} }

func (n *node) isDir() bool { return n.entries != nil }

func split(path string) []string {
	return strings.FieldsFunc(path[len(filepath.VolumeName(path)):], func(r rune) bool { return r == filepath.Separator })
}

func (n *node) find(names []string) *node {
	for _, name := range names {
		if n = n.entries[name]; n == nil {
			return nil
		}
	}
	return n
}

// link makes a name stand for child, or for nothing if that is nil.
func (n *node) link(name string, child *node) {
	n.former[name] = append(n.former[name], n.entries[name])
	if n.entries[name] = child; child == nil {
		delete(n.entries, name)
	}
}

func (n *node) subdir(name string) *node {
	if n.entries[name] == nil {
		n.link(name, newDir())
	}
	return n.entries[name]
}

func (n *node) write(p []byte, offset int64) {
	n.data = append(n.data, make([]byte, max(int(offset)+len(p)-len(n.data), 0))...)
	copy(n.data[offset:], p)
}

func (n *node) sync() {
	n.synced = bytes.Clone(n.data)
	clear(n.former)
}

// survivor returns what is left of n after a power loss.
func (n *node) survivor(random *rand.Rand) *node {
	if !n.isDir() {
		data := n.survivingData(random)
		return &node{data: data, synced: bytes.Clone(data)}
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(n.entries)), maps.Keys(n.former))
	slices.Sort(names)
	dir := newDir()
	for _, name := range slices.Compact(names) {
		choices := slices.Concat(n.former[name], []*node{n.entries[name]})
		if child := choices[random.IntN(len(choices))]; child != nil {
			dir.entries[name] = child.survivor(random)
		}
	}
	return dir
}

// survivingData takes the file's length, and each of its sectors, from the last sync or from now.
func (n *node) survivingData(random *rand.Rand) []byte {
	const sector = 512
	versions := [2][]byte{n.synced, n.data}
	data := make([]byte, len(versions[random.IntN(2)]))
	for at := 0; at < len(data); at += sector {
		version := versions[random.IntN(2)]
		copy(data[at:min(at+sector, len(data))], version[min(at, len(version)):])
	}
	return data
}

func (n *node) info(name string) fs.FileInfo { return info{name, int64(len(n.data)), n.isDir()} }

type info struct {
	name string
	size int64
	dir  bool
}

func (i info) Name() string     { return i.name }
func (i info) Size() int64      { return i.size }
func (i info) IsDir() bool      { return i.dir }
func (info) ModTime() time.Time { return time.Time{} }
func (info) Sys() any           { return nil }

func (i info) Mode() fs.FileMode {
	if i.dir {
		return fs.ModeDir | 0o700
	}
	return 0o600
}
