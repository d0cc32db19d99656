package arrow_test

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/shuffle"
	arrowshuffle "github.com/sortshuffle/sortshuffle/shuffle/arrow"
)

var writeFixtures = flag.Bool("write-fixtures", false, "replace the fixture of the current format version, which must be unreleased")

// The stored job has every type, as a key and as a value. Its fingerprint, its digest and its partitions must stay as they are.
func TestStoredJobIsReadAndItsKeysKeepTheirPartitions(t *testing.T) {
	const stored = "testdata/v2"
	batch, dir := everyType(t), t.TempDir()
	open := func(dir string) (*shuffle.Manager, *arrowshuffle.Handle) {
		m, err := shuffle.NewManager(shuffle.Config{Dirs: []string{dir}, Job: "types"})
		require.NoError(t, err)
		d := arrowshuffle.Dependency{Schema: batch.Schema(), Partitions: 3}
		for _, field := range batch.Schema().Fields()[1:] {
			d.Keys = append(d.Keys, field.Name)
		}
		return m, register(t, m, d)
	}
	if *writeFixtures {
		require.NoError(t, os.RemoveAll(stored))
		m, h := open(stored)
		writeMap(t, h, 0, batch)
		require.NoError(t, m.Close())
		require.NoError(t, os.Remove(filepath.Join(stored, "types", "commit.lock")))
	}
	require.NoError(t, os.CopyFS(dir, os.DirFS(stored)))
	m, h := open(dir)
	defer m.Close()
	found, err := h.Find(0)
	require.NoError(t, err)
	assert.Equal(t, found, writeMap(t, h, 0, batch))
	partitions := readEach(t, h, found)
	assert.Equal(t, readEach(t, h, writeMap(t, h, 1, batch)), partitions)
	assert.ElementsMatch(t, spell(batch), slices.Concat(partitions...))
}
