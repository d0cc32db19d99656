// Package clitest runs commands in tests.
package clitest

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/internal/cli"
)

// A Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Err            error
}

// Run runs a command, and checks that it leaves no temporary file.
func Run(ctx context.Context, t *testing.T, command cli.Command, args ...string) Result {
	t.Helper()
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	var stdout, stderr strings.Builder
	err := command(ctx, args, &stdout, &stderr)
	left, readErr := os.ReadDir(temp)
	require.NoError(t, readErr)
	assert.Empty(t, left, "temporary files")
	return Result{stdout.String(), stderr.String(), err}
}

// File writes a file in a fresh folder, and returns its path.
func File(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
