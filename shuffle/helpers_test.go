package shuffle_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// A pair is the record of most tests.
type pair = shuffle.Record[string, string]

// newManager returns a manager in a temporary directory, unless c has Dirs.
// At the test's end no task may be open, and Close must leave nothing outside a Job.
func newManager(t testing.TB, c shuffle.Config) *shuffle.Manager {
	t.Helper()
	if c.Dirs == nil {
		c.Dirs = []string{t.TempDir()}
	}
	m, err := shuffle.NewManager(c)
	require.NoError(t, err)
	t.Cleanup(func() {
		stats := m.Stats()
		assert.Zero(t, stats.Tasks, "tasks left open")
		assert.Zero(t, stats.MemoryReserved, "memory left reserved")
		assert.NoError(t, m.Close())
		assert.Zero(t, m.Stats().OpenFiles, "files left open")
		if c.Job == "" {
			assert.Empty(t, filesIn(t, c.Dirs...), "files left behind")
		}
	})
	return m
}

// filesIn returns the paths of all regular files below some directories.
func filesIn(t testing.TB, dirs ...string) (paths []string) {
	t.Helper()
	for _, dir := range dirs {
		require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				paths = append(paths, path)
			}
			return err
		}))
	}
	return paths
}

// pairs returns a plain dependency of strings, partitioned by hash.
func pairs(partitions int) shuffle.Dependency[string, string] {
	return shuffle.Dependency[string, string]{Key: codec.String, Value: codec.String, Partitioner: partitioner.Hash[string](partitions)}
}

// numbered returns n records that go round the given number of keys. Their values differ, and start with prefix.
func numbered(prefix string, n, keys int) []pair {
	records := make([]pair, n)
	for i := range records {
		records[i] = pair{Key: fmt.Sprintf("key-%06d", i%keys), Value: fmt.Sprintf("%s%d;", prefix, i)}
	}
	return records
}

// concat is a Combine that does not commute.
func concat(a, b string) string { return a + b }

func register[K, V any](t testing.TB, m *shuffle.Manager, d shuffle.Dependency[K, V]) *shuffle.Handle[K, V] {
	t.Helper()
	h, err := shuffle.Register(m, d)
	require.NoError(t, err)
	return h
}

// A readable is a Handle or an AggregateHandle.
type readable[K, V any] interface {
	Partitions() int
	Read(ctx context.Context, statuses []shuffle.MapStatus, from, to int, f func(K, V) error) error
}

// openWriter returns a writer that has taken the records, and that is aborted at the test's end.
func openWriter[K, V any](t testing.TB, h writable[K, V], mapID int, records []shuffle.Record[K, V]) *shuffle.Writer[K, V] {
	t.Helper()
	w, err := h.NewWriter(t.Context(), mapID)
	require.NoError(t, err)
	t.Cleanup(w.Abort)
	require.NoError(t, writeRecords(w, records))
	return w
}

func writeRecords[K, V any](w *shuffle.Writer[K, V], records []shuffle.Record[K, V]) error {
	for _, r := range records {
		if err := w.Write(r.Key, r.Value); err != nil {
			return err
		}
	}
	return nil
}

// writeMap commits one map task.
func writeMap[K, V any](t testing.TB, h writable[K, V], mapID int, records []shuffle.Record[K, V]) shuffle.MapStatus {
	t.Helper()
	status, err := openWriter(t, h, mapID, records).Commit()
	require.NoError(t, err)
	return status
}

// takingWinner is a scheduler's view of Commit, if it speculates on map tasks that are not deterministic.
func takingWinner(status shuffle.MapStatus, err error) (shuffle.MapStatus, error) {
	if errors.Is(err, shuffle.ErrChanged) {
		return status, nil
	}
	return status, err
}

// writeMaps commits one map task for each input, with IDs from 0.
func writeMaps[K, V any](t testing.TB, h writable[K, V], inputs ...[]shuffle.Record[K, V]) []shuffle.MapStatus {
	t.Helper()
	statuses := make([]shuffle.MapStatus, len(inputs))
	for id, records := range inputs {
		statuses[id] = writeMap(t, h, id, records)
	}
	return statuses
}

// tryRead returns what a read gave before its end or its error.
func tryRead[K, V any](ctx context.Context, h readable[K, V], statuses []shuffle.MapStatus, from, to int) (records []shuffle.Record[K, V], err error) {
	err = h.Read(ctx, statuses, from, to, func(key K, value V) error {
		records = append(records, shuffle.Record[K, V]{Key: key, Value: value})
		return nil
	})
	return records, err
}

// readAll reads every partition in one read.
func readAll[K, V any](t testing.TB, h readable[K, V], statuses ...shuffle.MapStatus) []shuffle.Record[K, V] {
	t.Helper()
	records, err := tryRead(t.Context(), h, statuses, 0, h.Partitions())
	require.NoError(t, err)
	return records
}

// stride is 1, for trying every case of an exhaustive test. Under -short only every so many are tried.
func stride() int {
	if testing.Short() {
		return 17
	}
	return 1
}

// sampled returns a test's slow cases, and under -short only the first of every five.
func sampled[T any](cases ...T) (tried []T) {
	for i := 0; i < len(cases); i += min(stride(), 5) {
		tried = append(tried, cases[i])
	}
	return tried
}

// needsManyRecords leaves a test out under -short, since a smaller input would not show what it checks.
func needsManyRecords(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("it needs many records")
	}
}
