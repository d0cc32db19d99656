// Package index names, commits and opens map outputs: a data file of segments, and an index of their offsets.
//
// Programs that shuffle need only package shuffle. This one is for tools and servers that
// work on the files themselves, which start at [Open].
package index

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/sortshuffle/sortshuffle/internal/block"
)

const (
	// DataSuffix ends the name of a data file.
	DataSuffix = "data"
	// IndexSuffix ends the name of an index.
	IndexSuffix = "index"

	subdirs = 64
)

// An ID names a map task's output.
type ID struct {
	Shuffle int `json:"shuffle"`
	Map     int `json:"map"`
}

// An Attempt is the random name of one run of a task. Its text form is 32 hexadecimal digits.
type Attempt = block.Attempt

// A Ref names one attempt's output.
type Ref struct {
	ID
	Attempt Attempt `json:"attempt"`
	// Plain says that the index holds offsets and nothing else, as Spark's does.
	Plain bool `json:"plain,omitempty"`
}

// Name returns the name of one of the output's files.
func (id ID) Name(suffix string) string {
	return "shuffle_" + strconv.Itoa(id.Shuffle) + "_" + strconv.Itoa(id.Map) + "_0." + suffix
}

var fileName = regexp.MustCompile(`^shuffle_(0|[1-9]\d*)_(0|[1-9]\d*)_0\.(.+)$`)

// ParseName is the inverse of Name.
func ParseName(name string) (id ID, suffix string, ok bool) {
	parts := fileName.FindStringSubmatch(name)
	if parts == nil {
		return ID{}, "", false
	}
	shuffle, shuffleErr := strconv.Atoi(parts[1])
	mapID, mapErr := strconv.Atoi(parts[2])
	return ID{shuffle, mapID}, parts[3], shuffleErr == nil && mapErr == nil
}

// Path returns where one of an output's files lies.
func (s *Store) Path(id ID, suffix string) string {
	if s.locate != nil {
		return s.locate(id, suffix)
	}
	name := id.Name(suffix)
	dir, subdir := s.place(name)
	in := func(dir string) string { return filepath.Join(subdirPath(dir, subdir), name) }
	if s.readOnly && len(s.dirs) > 1 {
		// The writer may have had the directories in another order, which changes no file's subdirectory.
		for i := range s.dirs {
			path := in(s.dirs[(dir+i)%len(s.dirs)])
			if found, err := s.disk.Exists(path); found || err != nil { // opening it reports the error
				return path
			}
		}
	}
	return in(s.dirs[dir])
}

func subdirPath(dir string, subdir int) string {
	return filepath.Join(dir, fmt.Sprintf("%02x", subdir))
}

// DataDir returns which of the store's directories takes an output's data file.
func (s *Store) DataDir(id ID) int {
	dir, _ := s.place(id.Name(DataSuffix))
	return dir
}

// place spreads files as Spark does, by the Java hash of their names, so that each can read the other's directories.
func (s *Store) place(name string) (dir, subdir int) {
	var hash int32
	for _, c := range []byte(name) {
		hash = 31*hash + int32(c)
	}
	h := int(max(hash, -hash, 0)) // the lowest int32 has no opposite, and counts as 0
	dirs := max(len(s.dirs), 1)   // a store from OpenAt has none
	return h % dirs, h / dirs % subdirs
}
