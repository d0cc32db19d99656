package shuffle_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/shuffle"
)

func TestZeroConfigWorksInTheTemporaryDirectory(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	t.Setenv("TMP", dir)
	m, err := shuffle.NewManager(shuffle.Config{})
	require.NoError(t, err)
	h, records := register(t, m, pairs(1)), numbered("v", 3, 3)
	assert.Equal(t, records, readAll(t, h, writeMap(t, h, 0, records)))
	assert.Len(t, outputNames(t, dir), 2)

	require.NoError(t, m.Close())
	assert.NoError(t, m.Close(), "closing again")
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestNewManagerNamesWhatIsWrongWithAConfig(t *testing.T) {
	dir, file := t.TempDir(), filepath.Join(t.TempDir(), "a-file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	for _, c := range []struct {
		config shuffle.Config
		want   string
	}{
		{shuffle.Config{MemoryLimit: -1}, "MemoryLimit"},
		{shuffle.Config{MemoryLimit: shuffle.MinMemoryLimit - 1}, "at least 1048576"},
		{shuffle.Config{DiskQuota: -1}, "DiskQuota"},
		{shuffle.Config{SpillRecords: -1}, "SpillRecords"},
		{shuffle.Config{EncryptionKey: []byte{}}, "0 bytes"},
		{shuffle.Config{Job: "a/b"}, "Job"},
		{shuffle.Config{Job: ".."}, "Job"},
		{shuffle.Config{Job: "."}, "Job"},
		{shuffle.Config{Dirs: []string{""}}, "Dirs[1] is empty"},
		{shuffle.Config{Dirs: []string{file}}, "a-file"},
	} {
		c.config.Dirs = append([]string{dir}, c.config.Dirs...)
		m, err := shuffle.NewManager(c.config)
		assert.ErrorContains(t, err, c.want)
		assert.Nil(t, m)
	}
	assert.Empty(t, filesIn(t, dir))
}

func TestManagersInOneDirectoryDoNotSeeEachOther(t *testing.T) {
	c := shuffle.Config{Dirs: []string{t.TempDir()}}
	first := register(t, newManager(t, c), pairs(1))
	status := writeMap(t, first, 0, []pair{{Key: "first"}})

	m, err := shuffle.NewManager(c)
	require.NoError(t, err)
	second := register(t, m, pairs(1))
	_, err = second.Find(0)
	assert.ErrorIs(t, err, shuffle.ErrMissing)
	assert.Equal(t, []pair{{Key: "second"}}, readAll(t, second, writeMap(t, second, 0, []pair{{Key: "second"}})))
	require.NoError(t, m.Close())
	assert.Equal(t, []pair{{Key: "first"}}, readAll(t, first, status))
}

func TestOutputsSpreadOverTheDirectories(t *testing.T) {
	dirs := []string{t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "not", "made", "yet")}
	h := register(t, newManager(t, shuffle.Config{Dirs: dirs, SpillRecords: 2}), pairs(1))
	records := numbered("v", 5, 5)
	statuses := writeMaps(t, h, slices.Repeat([][]pair{records}, 30)...)
	for _, dir := range dirs {
		assert.InDelta(t, 20, len(outputNames(t, dir)), 8)
	}
	assert.Equal(t, slices.Repeat(records, 30), readAll(t, h, statuses...))
}

func TestRelativeDirectoryOutlastsAChangeOfDirectory(t *testing.T) {
	home, elsewhere := t.TempDir(), t.TempDir()
	t.Chdir(home)
	m, err := shuffle.NewManager(shuffle.Config{Dirs: []string{"work"}})
	require.NoError(t, err)
	t.Chdir(elsewhere)
	writeMap(t, register(t, m, pairs(1)), 0, numbered("v", 1, 1))
	assert.Len(t, outputNames(t, home), 2)
	require.NoError(t, m.Close())
	assert.Empty(t, filesIn(t, home, elsewhere))
}

func TestClosingTheManagerOrRemovingTheShuffleEndsAllUse(t *testing.T) {
	for _, ending := range []string{"Close", "Remove"} {
		t.Run(ending, func(t *testing.T) {
			m := newManager(t, shuffle.Config{})
			h := register(t, m, pairs(1))
			statuses := writeMaps(t, h, numbered("v", 100, 100))
			w := openWriter(t, h, 1, numbered("v", 3, 3))
			r, err := h.Open(t.Context(), statuses, 0, 1)
			require.NoError(t, err)
			defer r.Close()
			_, _, err = r.Next()
			require.NoError(t, err)

			require.NoError(t, map[string]func() error{"Close": m.Close, "Remove": h.Remove}[ending]())
			assert.Zero(t, m.Stats().DiskBytes)
			assert.ErrorIs(t, w.Write("k", "v"), shuffle.ErrClosed)
			_, err = w.Commit()
			assert.ErrorIs(t, err, shuffle.ErrClosed)
			_, _, err = r.Next()
			assert.ErrorIs(t, err, shuffle.ErrClosed)
			_, err = h.NewWriter(t.Context(), 2)
			assert.ErrorIs(t, err, shuffle.ErrClosed)
			_, err = h.Open(t.Context(), statuses, 0, 1)
			assert.ErrorIs(t, err, shuffle.ErrClosed)
			_, err = h.Find(0)
			assert.ErrorIs(t, err, shuffle.ErrClosed)
			assert.ErrorIs(t, h.Discard(statuses[0]), shuffle.ErrClosed)
		})
	}
}
