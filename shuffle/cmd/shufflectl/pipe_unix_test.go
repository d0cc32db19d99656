//go:build unix

package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/spark"
)

// makePipe puts a named pipe in the place of any file at a path.
func makePipe(t *testing.T, path string) string {
	t.Helper()
	require.NoError(t, os.RemoveAll(path))
	require.NoError(t, unix.Mkfifo(path, 0o600))
	return path
}

func TestAPipeAsAPathOrAsAnOutputsFileIsAFailureThatSaysSo(t *testing.T) {
	for _, suffix := range []string{index.IndexSuffix, index.DataSuffix} {
		j, _ := writeFruit(t, shuffle.Config{}, 2)
		pipe := makePipe(t, j.path(0, suffix))
		for _, command := range [][]string{{"inspect"}, {"verify"}, {"cat"}, {"serve", "-no-token", "-listen", "127.0.0.1:0"}} {
			for _, path := range []string{j.dirs[0], pipe} {
				result := shufflectl(t, append(command, path)...)
				require.Error(t, result.Err)
				assert.Contains(t, result.Stderr+result.Err.Error(), pipe+" is not a regular file")
			}
		}
	}
	j := writeRows(t, shuffle.Config{}, spark.LZ4)
	pipe := makePipe(t, j.path(0, sumsFile))
	assert.Contains(t, shufflectl(t, "verify", "-spark", "lz4", j.dirs[0]).Stderr, pipe+" is not a regular file")
}

func TestAPipeAsAJobsSchemaIsAFailure(t *testing.T) {
	j, _ := writeFruit(t, shuffle.Config{}, 1)
	makePipe(t, filepath.Join(j.dirs[0], "shuffle_1.schema"))
	result := shufflectl(t, "verify", j.dirs[0])
	assert.Error(t, result.Err)
	assert.Contains(t, result.Stderr, "shuffle 1 has no output, and its schema cannot be read")
}

func TestAKeyMayComeThroughAPipeThatHasAWriter(t *testing.T) {
	key := []byte("0123456789abcdef")
	j, lines := writeFruit(t, shuffle.Config{EncryptionKey: key}, 1)
	pipe := makePipe(t, filepath.Join(t.TempDir(), "key"))
	written := make(chan error)
	go func() { written <- os.WriteFile(pipe, key, 0o600) }()
	assert.Equal(t, lines, succeed(t, "cat", "-key-file", pipe, j.dirs[0]))
	require.NoError(t, <-written)

	if !testing.Short() { // the command waits for a writer
		assert.ErrorContains(t, shufflectl(t, "cat", "-key-file", pipe, j.dirs[0]).Err, "is a pipe that nothing writes to")
	}
}
