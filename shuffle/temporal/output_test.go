package temporal

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/shuffle"
)

func writing(text string, then func() error) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return errors.Join(err, then())
	}
}

func filesIn(t *testing.T, dir string) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	files := map[string]string{}
	for _, entry := range entries {
		text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		require.NoError(t, err)
		files[entry.Name()] = string(text)
	}
	return files
}

func TestOfTwoOverlappingAttemptsTheFirstToCommitWins(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "part")
	require.NoError(t, WriteOnce(path, writing(strings.Repeat("slow", 1<<16), func() error {
		assert.NoFileExists(t, path)
		return WriteOnce(path, writing("fast", func() error { return nil }))
	})))
	assert.Equal(t, map[string]string{"part": "fast"}, filesIn(t, dir))
}

func TestAFailedAttemptLeavesNoResult(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "part")
	assert.ErrorIs(t, WriteOnce(path, writing("half", func() error { return assert.AnError })), assert.AnError)
	assert.Panics(t, func() { _ = WriteOnce(path, writing("half", func() error { panic("failed") })) })
	assert.Empty(t, filesIn(t, dir))
}

func TestAnEarlierJobsResultIsNotTakenForThisOnes(t *testing.T) {
	dir := t.TempDir()
	write := func(text string) error {
		return WriteOnce(filepath.Join(dir, "part"), writing(text, func() error { return nil }))
	}
	require.NoError(t, write("monday"))
	require.NoError(t, os.Chtimes(filepath.Join(dir, "part"), time.Time{}, time.Now().Add(-24*time.Hour)))
	assert.NoError(t, write("monday"), "a retry")
	assert.ErrorIs(t, write("friday"), shuffle.ErrChanged)
	assert.Equal(t, map[string]string{"part": "monday"}, filesIn(t, dir))
}
