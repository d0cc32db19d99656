package main

import (
	"context"
	"errors"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/pipeline"
)

var readingCommands = []string{"inspect", "verify", "cat"}

// writeWithoutMap1 returns a job of three map tasks that has lost an output.
func writeWithoutMap1(t *testing.T, declaredMaps int) job {
	t.Helper()
	d := byLength()
	d.Maps = declaredMaps
	tasks, _ := fruit(3)
	j := write(t, shuffle.Config{}, d, tasks...)
	require.NoError(t, os.Remove(j.path(1, index.IndexSuffix)))
	require.NoError(t, os.Remove(j.path(1, index.DataSuffix)))
	return j
}

func TestAJobThatLacksAnOutputIsAFailureThatSaysSo(t *testing.T) {
	j := writeWithoutMap1(t, 3)
	for _, command := range readingCommands {
		result := shufflectl(t, command, j.dirs[0])
		assert.EqualError(t, result.Err, "outputs are missing from 1 shuffle")
		assert.Contains(t, result.Stderr, "has outputs of 2 of its 3 map tasks, and none of map 1")
		assert.Equal(t, command == "verify", result.Stdout == "", "the others show what there is")
		assert.NotEmpty(t, succeed(t, command, j.path(0, index.IndexSuffix), j.path(2, index.IndexSuffix)))
	}
}

func TestWithoutAMapCountAGapInTheIDsIsANote(t *testing.T) {
	result := shufflectl(t, "verify", writeWithoutMap1(t, 0).dirs[0])
	assert.NoError(t, result.Err)
	assert.Contains(t, result.Stderr, "has no output of map 1")
}

func TestThePipelineFilesThatARunKeepsAreSoundAndDrawNoNote(t *testing.T) {
	dir := t.TempDir()
	m, err := shuffle.NewManager(shuffle.Config{Dirs: []string{dir}, Job: "kept", KeepFiles: true})
	require.NoError(t, err)
	_, err = pipeline.Collect(t.Context(), m, pipeline.Distinct(pipeline.FromSlice(make([]int, 100_000))))
	require.NoError(t, errors.Join(err, m.Close()))
	result := shufflectl(t, "verify", dir)
	assert.NoError(t, result.Err)
	assert.Empty(t, result.Stderr)
}

func TestAShuffleThatLacksAllItsOutputsIsAFailure(t *testing.T) {
	j, _ := writeFruit(t, shuffle.Config{}, 1)
	d := byLength()
	d.ID, d.Maps = 7, 1
	h, err := shuffle.Register(j.Manager, d)
	require.NoError(t, err)
	_, err = h.RunMaps(t.Context(), shuffle.Tasks[string, int64]{Map: func(context.Context, int, *shuffle.Writer[string, int64]) error { return nil }})
	require.NoError(t, err)
	for _, suffix := range []string{index.IndexSuffix, index.DataSuffix} {
		require.NoError(t, os.Remove(j.Store().Path(index.ID{Shuffle: 7}, suffix)))
	}
	result := shufflectl(t, "verify", j.dirs[0])
	assert.EqualError(t, result.Err, "outputs are missing from 1 shuffle")
	assert.Regexp(t, "shuffle 7 in .* has outputs of 0 of its 1 map tasks", result.Stderr)
	assert.Contains(t, succeed(t, "verify", "-shuffle", "0", j.dirs[0]), "ok")

	require.NoError(t, h.Remove())
	assert.Contains(t, succeed(t, "verify", j.dirs[0]), "ok")
}
