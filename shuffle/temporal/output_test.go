package temporal

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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
