package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/cli/clitest"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

func TestVerifySeesAChangeToAnyByte(t *testing.T) {
	j, _ := writeFruit(t, shuffle.Config{}, 1)
	for _, suffix := range []string{index.DataSuffix, index.IndexSuffix} {
		path := j.path(0, suffix)
		info, err := os.Stat(path)
		require.NoError(t, err)
		for offset := range int(info.Size()) {
			flip(t, path, offset)
			result := shufflectl(t, "verify", j.dirs[0])
			assert.EqualError(t, result.Err, "found faults in 1 output")
			assert.Contains(t, result.Stderr, path)
			assert.Empty(t, result.Stdout)
			flip(t, path, offset)
		}
	}
	assert.Equal(t, fmt.Sprintf("ok: 1 output, %d B\n", j.statuses[0].Bytes), succeed(t, "verify", j.dirs[0]))
}

func TestVerifyNamesTheBlockInEachDamagedSegment(t *testing.T) {
	d := byLength()
	d.Compression = codec.None
	j := write(t, shuffle.Config{}, d, append(slices.Repeat([]pair{{Key: "apple"}}, 30_000), pair{Key: "fig"}))
	path, size := j.path(0, index.DataSuffix), int(j.statuses[0].Bytes)
	flip(t, path, 0)
	flip(t, path, size-1)
	lines := sortedLines(shufflectl(t, "verify", j.dirs[0]).Stderr)
	require.Len(t, lines, 3)
	assert.Equal(t, path+" has 2 damaged segments\n", lines[0])
	assert.Equal(t, path+": partition 3, offset 0: data is corrupt: the block's checksum does not match\n", lines[1])

	var offset int
	_, err := fmt.Sscanf(lines[2][len(path):], ": partition 5, offset %d:", &offset)
	require.NoError(t, err)
	flip(t, path, size-1)
	flip(t, path, offset)
	assert.Equal(t, lines, sortedLines(shufflectl(t, "verify", j.dirs[0]).Stderr), "the offset is in that block")
	flip(t, path, offset-1)
	assert.NotEqual(t, lines, sortedLines(shufflectl(t, "verify", j.dirs[0]).Stderr), "and the byte before it is not")
	assert.ErrorIs(t, shufflectl(t, "cat", j.dirs[0]).Err, shuffle.ErrCorrupt)
}

func TestVerifyGoesOnPastLostAndShortFiles(t *testing.T) {
	j, _ := writeFruit(t, shuffle.Config{}, 4)
	require.NoError(t, os.Remove(j.path(0, index.IndexSuffix)))
	require.NoError(t, os.Remove(j.path(1, index.DataSuffix)))
	require.NoError(t, os.Truncate(j.path(2, index.DataSuffix), 5))
	result := shufflectl(t, "verify", j.dirs[0])
	assert.EqualError(t, result.Err, "found faults in 3 outputs")
	assert.Contains(t, result.Stderr, j.path(0, index.DataSuffix)+" has no index")
	assert.Contains(t, result.Stderr, j.path(1, index.IndexSuffix)+" has no data file")
	assert.Contains(t, result.Stderr, j.path(2, index.DataSuffix)+" has 5 bytes")
}

func TestACancelledVerifyIsNoSuccess(t *testing.T) {
	j, _ := writeFruit(t, shuffle.Config{}, 1)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, clitest.Run(ctx, t, run, "verify", j.path(0, index.DataSuffix)).Err, context.Canceled)
}
