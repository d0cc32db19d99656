package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/sortshuffle/sortshuffle/index"
)

// A place is an output's ID and the directory that its writer was given, which has the hashed subdirectories.
// For files that were copied elsewhere, home is their own folder.
type place struct {
	home string
	index.ID
}

// A fileSet is the files of one output that were found.
type fileSet struct {
	place
	paths map[string]string // by suffix
}

// locate returns the path of one of the output's files, or else a name for it that no file has.
func (f fileSet) locate(id index.ID, suffix string) string {
	return cmp.Or(f.paths[suffix], filepath.Join(f.home, id.Name(suffix)))
}

func (f fileSet) has(suffix string) bool { return f.paths[suffix] != "" }

// checkRegular refuses a pipe, a socket or a device under the name of one of the output's files.
func (f fileSet) checkRegular() error {
	for _, path := range slices.Sorted(maps.Values(f.paths)) {
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() { // opening it reports any error
			return fmt.Errorf("%s is not a regular file", path)
		}
	}
	return nil
}

// A schemaFile says that a job has a shuffle, even if no output of that is left.
type schemaFile struct {
	path    string
	shuffle int
}

var schemaName = regexp.MustCompile(`^shuffle_(\d+)\.schema$`)

var hashedName = regexp.MustCompile(`^[0-3][0-9a-f]$`)

func hashed(dir string) bool { return hashedName.MatchString(filepath.Base(dir)) }

func homeOf(path string) string {
	dir := filepath.Dir(path)
	if hashed(dir) {
		return filepath.Dir(dir)
	}
	return dir
}

// A search gathers files by their names alone.
type search struct {
	notes   io.Writer
	found   map[place]fileSet
	schemas []schemaFile
	// named says that some PATH was a file, so that other outputs are left out on purpose.
	named bool
}

func find(ctx context.Context, paths []string, notes io.Writer) (*search, error) {
	s := &search{notes: notes, found: map[place]fileSet{}}
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		if path, err = filepath.Abs(path); err != nil {
			return nil, err
		}
		switch {
		case info.IsDir():
			err = s.addFolder(ctx, path)
		case info.Mode().IsRegular():
			err = s.addCompanions(path)
		default:
			err = fmt.Errorf("%s is not a regular file or a folder", path)
		}
		if err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *search) addFolder(ctx context.Context, folder string) error {
	folder += string(filepath.Separator) // which has the walk enter it even if it is a link
	return filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist): // a live manager has removed it
			return nil
		case errors.Is(err, fs.ErrPermission) && path != folder && !hashed(path): // another user's
			say(s.notes, "note: skipped a folder: %v", err)
			return nil
		case err != nil || entry.IsDir():
			return cmp.Or(err, ctx.Err())
		}
		return s.add(path)
	})
}

// addCompanions adds a file and the others of its output: those beside it, and those in its folder's hashed siblings.
func (s *search) addCompanions(path string) error {
	s.named = true
	id, _, ok := index.ParseName(filepath.Base(path))
	if !ok {
		return fmt.Errorf("%s is not named as an output's files are, such as %s", path, index.ID{}.Name(index.IndexSuffix))
	}
	dirs := []string{filepath.Dir(path)}
	if hashed(dirs[0]) {
		siblings, err := list(homeOf(path), hashed)
		if err != nil {
			return err
		}
		dirs = siblings
	}
	for _, dir := range dirs {
		companions, err := list(dir, func(name string) bool {
			other, _, ok := index.ParseName(name)
			return ok && other == id
		})
		for _, companion := range companions {
			err = cmp.Or(err, s.add(companion))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// list returns the paths in a folder whose names are wanted.
func list(dir string, wanted func(name string) bool) (paths []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if wanted(entry.Name()) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths, err
}

func (s *search) add(path string) error {
	if parts := schemaName.FindStringSubmatch(filepath.Base(path)); parts != nil {
		if shuffle, err := strconv.Atoi(parts[1]); err == nil {
			s.schemas = append(s.schemas, schemaFile{path, shuffle})
		}
	}
	id, suffix, ok := index.ParseName(filepath.Base(path))
	if !ok {
		return nil
	}
	at := place{homeOf(path), id}
	if _, ok := s.found[at]; !ok {
		s.found[at] = fileSet{at, map[string]string{}}
	}
	if other := s.found[at].paths[suffix]; other != "" && other != path {
		return fmt.Errorf("%s and %s cannot both belong to one output: give their folders one at a time", other, path)
	}
	s.found[at].paths[suffix] = path
	return nil
}

// outputs returns what was found, by home and ID, once each index has the files that its writer put in other directories.
func (s *search) outputs() ([]fileSet, error) {
	sets := slices.SortedFunc(maps.Values(s.found), func(a, b fileSet) int {
		return cmp.Or(cmp.Compare(filepath.Base(a.home), filepath.Base(b.home)), cmp.Compare(a.home, b.home),
			cmp.Compare(a.Shuffle, b.Shuffle), cmp.Compare(a.Map, b.Map))
	})
	indexes := map[index.ID][]fileSet{}
	for _, set := range sets {
		if set.has(index.IndexSuffix) {
			indexes[set.ID] = append(indexes[set.ID], set)
		}
	}
	for _, stray := range sets {
		if stray.has(index.IndexSuffix) {
			continue
		}
		for suffix, path := range stray.paths {
			switch owners := ownersOf(stray.home, suffix, indexes[stray.ID]); len(owners) {
			case 0:
			case 1:
				owners[0].paths[suffix] = path
				delete(stray.paths, suffix)
			default:
				return nil, fmt.Errorf("%s may belong to an index in %s or in %s: give one manager's directories at a time",
					path, owners[0].home, owners[1].home)
			}
		}
	}
	return slices.DeleteFunc(sets, func(f fileSet) bool { return !f.has(index.IndexSuffix) && !f.has(index.DataSuffix) }), nil
}

// ownersOf returns the indexes that lack a file with the suffix. A job has the same
// name in each of its directories, so a home of that name rules out the others.
func ownersOf(home, suffix string, indexes []fileSet) []fileSet {
	otherName := func(f fileSet) bool { return filepath.Base(f.home) != filepath.Base(home) }
	owners := slices.DeleteFunc(slices.Clone(indexes), otherName)
	if len(owners) == 0 {
		owners = slices.Clone(indexes)
	}
	return slices.DeleteFunc(owners, func(f fileSet) bool { return f.has(suffix) })
}
