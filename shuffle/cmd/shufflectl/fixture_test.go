package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/cli/clitest"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

func shufflectl(t *testing.T, args ...string) clitest.Result {
	t.Helper()
	return clitest.Run(t.Context(), t, run, args...)
}

// succeed returns what a command prints, which must have nothing to complain of.
func succeed(t *testing.T, args ...string) string {
	t.Helper()
	result := shufflectl(t, args...)
	require.NoError(t, result.Err, result.Stderr)
	require.Empty(t, result.Stderr)
	return result.Stdout
}

func sortedLines(text string) []string { return slices.Sorted(strings.Lines(text)) }

// A job is a manager's output, which lasts as long as the test.
type job struct {
	*shuffle.Manager
	dirs     []string // with the job's name
	statuses []shuffle.MapStatus
}

func (j job) path(mapID int, suffix string) string {
	return j.Store().Path(index.ID{Map: mapID}, suffix)
}

// write has each map task write one list of records.
func write[K, V any](t *testing.T, c shuffle.Config, d shuffle.Dependency[K, V], tasks ...[]shuffle.Record[K, V]) (j job) {
	t.Helper()
	if c.Dirs == nil {
		c.Dirs, c.Job = []string{t.TempDir()}, cmp.Or(c.Job, "job")
	}
	for _, dir := range c.Dirs {
		j.dirs = append(j.dirs, filepath.Join(dir, c.Job))
	}
	m, err := shuffle.NewManager(c)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, m.Close()) })
	h, err := shuffle.Register(m, d)
	require.NoError(t, err)
	for id, records := range tasks {
		w, err := h.NewWriter(t.Context(), id)
		require.NoError(t, err)
		for _, r := range records {
			require.NoError(t, w.Write(r.Key, r.Value))
		}
		status, err := w.Commit()
		require.NoError(t, err)
		j.statuses = append(j.statuses, status)
	}
	j.Manager = m
	return j
}

type pair = shuffle.Record[string, int64]

// byLength puts a word in the partition of its length.
func byLength() shuffle.Dependency[string, int64] {
	return shuffle.Dependency[string, int64]{
		Key: codec.String, Value: codec.Int64,
		Partitioner: partitioner.Func("length", 6, func(word string) int { return len(word) }),
	}
}

// fruit returns the records of some map tasks, and the lines that cat prints for them.
func fruit(maps int) (tasks [][]pair, lines string) {
	for id := range int64(maps) {
		tasks = append(tasks, []pair{{Key: "apple", Value: id}, {Key: "fig", Value: -id}})
		lines += fmt.Sprintf("[\"fig\",%d]\n[\"apple\",%d]\n", -id, id)
	}
	return tasks, lines
}

func writeFruit(t *testing.T, c shuffle.Config, maps int) (job, string) {
	t.Helper()
	tasks, lines := fruit(maps)
	return write(t, c, byLength(), tasks...), lines
}

// flip changes one byte of a file.
func flip(t *testing.T, path string, offset int) {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	content[offset] ^= 0x10
	require.NoError(t, os.WriteFile(path, content, 0o600))
}
