//go:build unix

package shuffle_test

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/internal/faultfs"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

var fewDescriptorsChild = newChildProgram("few-descriptors", func(args []string) error {
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 64, Max: 64}); err != nil {
		return err
	}
	d := pairs(4)
	d.Maps, d.Sorted = 100, true
	return inChildManager(shuffle.Config{Dirs: args, SpillRecords: 2}, d, func(h *stringHandle) error {
		var read atomic.Int64
		defer func() { fmt.Println(read.Load()) }()
		return h.Run(context.Background(), shuffle.Tasks[string, string]{
			Parallelism: 100,
			Map: func(_ context.Context, id int, w *shuffle.Writer[string, string]) error {
				return writeRecords(w, numbered("v", max(4, 400-400*id), 400))
			},
			Reduce: func(ctx context.Context, statuses []shuffle.MapStatus, partition int) error {
				records, err := tryRead(ctx, h, statuses, partition, partition+1)
				read.Add(int64(len(records)))
				return err
			},
		})
	})
})

func TestHundredsOfSpillsMapsAndTasksWorkUnderALimitOf64Descriptors(t *testing.T) {
	assert.Equal(t, []string{fmt.Sprint(400 + 99*4)}, fewDescriptorsChild.start(t, t.TempDir()).finish(t))
}

func TestDefaultDirectoryIsNotOneInMemory(t *testing.T) {
	for variable, want := range map[string]string{"": "/var/tmp", "/scratch": "/scratch"} {
		t.Setenv("TMPDIR", variable)
		disk := faultfs.New()
		m, err := shuffle.NewManager(shuffle.Config{}.WithFileSystem(disk))
		require.NoError(t, err)
		writeMap(t, register(t, m, pairs(1)), 0, nil)
		assert.NotEmpty(t, disk.Files(want))
		assert.Equal(t, disk.Files("/"), disk.Files(want))
		require.NoError(t, m.Close())
	}
}

func TestFilesArePrivateToTheUser(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "made")
	h := register(t, newManager(t, shuffle.Config{Dirs: []string{dir}, Job: "job", SpillRecords: 1}), pairs(2))
	writeMap(t, h, 0, numbered("v", 2, 2))
	openWriter(t, h, 1, numbered("v", 2, 2))
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		require.NoError(t, err)
		info, err := entry.Info()
		require.NoError(t, err)
		assert.True(t, slices.Contains([]fs.FileMode{0o600, fs.ModeDir | 0o700}, info.Mode()), "%s is %v", path, info.Mode())
		return nil
	}))
}
