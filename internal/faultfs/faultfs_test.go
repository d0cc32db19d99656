package faultfs_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/internal/faultfs"
)

var (
	dir  = filepath.FromSlash("/disk")
	path = filepath.Join(dir, "file")
)

func TestPowerLossKeepsWhatWasSyncedAndSomeOfTheRest(t *testing.T) {
	files := faultfs.New(dir)
	outcomes := func() map[string]bool {
		seen := map[string]bool{}
		for seed := range uint64(100) {
			if after := files.AfterPowerLoss(seed); len(after.Files(dir)) == 0 {
				seen["absent"] = true
			} else {
				seen[string(after.Content(path))] = true
			}
		}
		return seen
	}
	file, err := files.Open(path, os.O_RDWR|os.O_CREATE)
	require.NoError(t, err)
	_, err = file.WriteAt([]byte("ab"), 0)
	require.NoError(t, err)
	assert.Equal(t, map[string]bool{"absent": true, "": true, "\x00\x00": true, "ab": true}, outcomes())
	require.NoError(t, file.Sync())
	assert.Equal(t, map[string]bool{"absent": true, "ab": true}, outcomes())
	require.NoError(t, files.SyncDir(dir))
	assert.Equal(t, map[string]bool{"ab": true}, outcomes())
	require.NoError(t, files.Remove(path))
	assert.Equal(t, map[string]bool{"absent": true, "ab": true}, outcomes())
}

func TestFailedWriteStoresHalfAndFailedCloseCloses(t *testing.T) {
	files, full := faultfs.New(dir), errors.New("full")
	file, err := files.Open(path, os.O_RDWR|os.O_CREATE)
	require.NoError(t, err)
	files.Intercept(func(faultfs.Op) error { return full })
	_, err = file.WriteAt([]byte("abcd"), 0)
	assert.ErrorIs(t, err, full)
	assert.ErrorIs(t, files.Remove(path), full)
	assert.Equal(t, "ab", string(files.Content(path)))
	assert.Equal(t, 1, files.OpenFiles())
	assert.ErrorIs(t, file.Close(), full)
	assert.Zero(t, files.OpenFiles())
}

func TestLockHasOneHolderUntilClosedOrRebooted(t *testing.T) {
	files := faultfs.New(dir)
	first, err := files.TryLock(path, os.O_RDWR|os.O_CREATE)
	require.NoError(t, err)
	require.NoError(t, files.SyncDir(dir))
	free := func(files *faultfs.FS) bool {
		lock, err := files.TryLock(path, os.O_RDWR)
		require.NoError(t, err)
		return lock != nil
	}
	assert.False(t, free(files))
	assert.True(t, free(files.AfterPowerLoss(0)))
	require.NoError(t, first.Close())
	assert.True(t, free(files))
}
