package main

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/cli"
)

// reportGaps reports each shuffle that lacks outputs. A job's schema files tell of those that lack all.
func (s *source) reportGaps(schemas []schemaFile) {
	groups := gather(s.outputs)
	for _, file := range schemas {
		if !s.only.allows(file.shuffle) || slices.ContainsFunc(groups, file.describes) {
			continue
		}
		info, err := s.store.ReadInfo(file.path)
		if err != nil {
			s.gaps++
			s.report("shuffle %d has no output, and its schema cannot be read: %v", file.shuffle, err)
			continue
		}
		groups = append(groups, &group{shuffle: file.shuffle, schema: info.Schema, homes: []string{filepath.Dir(file.path)}})
	}
	for _, g := range groups {
		which := fmt.Sprintf("shuffle %d in %s", g.shuffle, strings.Join(g.homes, ", "))
		if gap := g.gap(); gap != "" {
			s.gaps++
			s.report("%s %s; if it has other directories, give them all", which, gap)
		} else if absent := g.firstAbsent(); !s.plain() && len(g.outputs) > absent && g.numberedInTurn() {
			s.report("note: %s has no output of map %d, and no Dependency.Maps to say whether it should", which, absent)
		}
	}
}

func (s *source) gapError() error {
	if s.gaps == 0 {
		return nil
	}
	return fmt.Errorf("outputs are missing from %s", cli.Count(s.gaps, "shuffle"))
}

// describes goes by the job's name, which is the same in each of its directories.
func (f schemaFile) describes(g *group) bool {
	job := filepath.Base(filepath.Dir(f.path))
	return g.shuffle == f.shuffle && slices.ContainsFunc(g.homes, func(home string) bool { return filepath.Base(home) == job })
}

// firstAbsent returns the lowest map ID that has no output.
func (g *group) firstAbsent() (id int) {
	for g.outputs[id] != nil {
		id++
	}
	return id
}

// numberedInTurn guesses whether the map IDs were meant to have no gaps. A pipeline's have wide ones, and a lone output is likely a copy.
func (g *group) numberedInTurn() bool {
	return len(g.outputs) > 1 && slices.Max(slices.Collect(maps.Keys(g.outputs))) < 2*len(g.outputs)
}

// gap says why the group is not the whole shuffle, or is empty.
func (g *group) gap() string {
	switch found := len(g.outputs); {
	case found < g.schema.Maps:
		return fmt.Sprintf("has outputs of %d of its %d map tasks, and none of map %d", found, g.schema.Maps, g.firstAbsent())
	case g.schema.Maps == 0:
		if dirs := g.writersDirs(); dirs > len(g.homes) {
			return fmt.Sprintf("was spread over at least %d directories", dirs)
		}
	}
	return ""
}

// writersDirs returns the fewest directories that explain which hashed subdirectories the indexes lie in, or 0.
func (g *group) writersDirs() int {
	const most = 16
	for dirs := 1; dirs <= most; dirs++ {
		store, err := index.Open(slices.Repeat(g.homes[:1], dirs)...)
		if err != nil {
			return 0
		}
		fits := true
		for _, o := range g.outputs {
			fits = fits && subdir(store.Path(o.ID, index.IndexSuffix)) == subdir(o.files.paths[index.IndexSuffix])
		}
		if store.Close(); fits {
			return dirs
		}
	}
	return 0
}

func subdir(path string) string { return filepath.Base(filepath.Dir(path)) }
