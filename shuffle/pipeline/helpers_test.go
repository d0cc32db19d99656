package pipeline_test

import (
	"io/fs"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/pipeline"
)

// newManager returns a manager that must hold nothing when the test ends, unless it has a job.
func newManager(t testing.TB, c shuffle.Config) *shuffle.Manager {
	if c.Dirs == nil {
		c.Dirs = []string{t.TempDir()}
	}
	m, err := shuffle.NewManager(c)
	require.NoError(t, err)
	t.Cleanup(func() {
		if c.Job == "" {
			requireIdle(t, m)
		}
		require.NoError(t, m.Close())
	})
	return m
}

func requireIdle(t testing.TB, m *shuffle.Manager) {
	t.Helper()
	s := m.Stats()
	require.Equal(t, [4]int64{}, [4]int64{int64(s.Shuffles), int64(s.Tasks), s.MemoryReserved, s.DiskBytes}, "shuffles, tasks, memory and disk")
}

func useCores(t testing.TB, n int) {
	before := runtime.GOMAXPROCS(n)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
}

func collect[T any](t testing.TB, m *shuffle.Manager, d pipeline.Dataset[T]) []T {
	t.Helper()
	items, err := pipeline.Collect(t.Context(), m, d)
	require.NoError(t, err)
	return items
}

// requireSame is require.Equal without a report of megabytes.
func requireSame[T comparable](t testing.TB, want, got []T) {
	t.Helper()
	for i := range min(len(want), len(got)) {
		if want[i] != got[i] {
			require.Failf(t, "wrong item", "item %d is %.80v, not %.80v", i, got[i], want[i])
		}
	}
	require.Equal(t, len(want), len(got), "items") //nolint:testifylint // Len would print them
}

func upTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

func stream[T any](items []T) pipeline.Dataset[T] {
	return pipeline.FromSeq(func(yield func(T, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	})
}

func identity[T any](v T) T { return v }

func sum(a, b int) int { return a + b }

// filesIn lists the files under a directory, apart from the manager's lock.
func filesIn(t testing.TB, dir string) (files []string) {
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && filepath.Ext(path) != ".lock" {
			files = append(files, path)
		}
		return err
	}))
	return files
}
