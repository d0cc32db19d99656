package disk_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/internal/disk"
	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/vfs"
)

func newArea(t *testing.T, quota int64) (*disk.Disk, *disk.Area) {
	t.Helper()
	d := disk.New(vfs.OS(), quota)
	area := d.NewArea([]string{t.TempDir()})
	t.Cleanup(func() {
		d.Close()
		assert.NoError(t, area.Close())
	})
	return d, area
}

func create(t *testing.T, scope *disk.Scope, content string) *disk.File {
	t.Helper()
	f, err := scope.Create()
	require.NoError(t, err)
	require.NoError(t, f.Append([]byte(content)))
	return f
}

func TestAnyNumberOfFilesShareFewDescriptors(t *testing.T) {
	const mostDescriptors, tasks, filesEach = 512, 4, 200
	d, area := newArea(t, 0)
	var files [tasks][filesEach]*disk.File
	for task := range files {
		scope := area.NewScope()
		for i := range files[task] {
			files[task][i] = create(t, scope, "")
		}
	}
	var running sync.WaitGroup
	for task := range files {
		running.Go(func() {
			name := func(i int) string { return fmt.Sprintf("%d/%03d;", task, i) }
			for range 2 {
				for i, f := range files[task] {
					assert.NoError(t, f.Append([]byte(name(i))))
					_, open := d.Usage()
					assert.LessOrEqual(t, open, mostDescriptors)
				}
			}
			for i, f := range files[task] {
				got := make([]byte, f.Size())
				_, err := f.ReadAt(got, 0)
				assert.NoError(t, err)
				assert.Equal(t, name(i)+name(i), string(got))
			}
		})
	}
	running.Wait()
}

func TestScopeTakesItsFilesWithItExceptThosePublished(t *testing.T) {
	d, area := newArea(t, 0)
	scope, path := area.NewScope(), filepath.Join(t.TempDir(), "published")
	temporary, kept := create(t, scope, "temporary"), create(t, scope, "kept")
	require.NoError(t, kept.Finish(false))
	require.NoError(t, kept.Publish(path))
	require.NoError(t, scope.Close())

	assert.NoFileExists(t, temporary.Path())
	assert.FileExists(t, path)
	used, open := d.Usage()
	assert.EqualValues(t, len("kept"), used)
	assert.Zero(t, open)
	assert.ErrorIs(t, temporary.Append([]byte("more")), fault.ErrClosed)
	_, err := scope.Create()
	assert.ErrorIs(t, err, fault.ErrClosed)

	require.NoError(t, d.Remove(path))
	used, _ = d.Usage()
	assert.Zero(t, used)
}

func TestQuotaCountsTheBytesThatAreThereNow(t *testing.T) {
	_, area := newArea(t, 10)
	scope := area.NewScope()
	first, second := create(t, scope, "123456"), create(t, scope, "7890")
	assert.ErrorIs(t, second.Append([]byte("!")), fault.ErrQuota)
	require.NoError(t, first.Remove())
	assert.NoError(t, second.Append([]byte("123456")))
}

func TestScannerReadsItsRangeWithAnyBuffer(t *testing.T) {
	_, area := newArea(t, 0)
	content := make([]byte, 3000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	f := create(t, area.NewScope(), string(content))
	for _, size := range []int{0, 1, 100, 5000} {
		scanner := disk.Scan(f, 10, 2900, make([]byte, size))
		for _, offset := range []int64{10, 15, 20, 700} {
			var got [5]byte
			scanner.SkipTo(offset)
			_, err := io.ReadFull(&scanner, got[:])
			require.NoError(t, err)
			assert.Equal(t, content[offset:offset+5], got[:])
		}
		assert.NoError(t, iotest.TestReader(&scanner, content[705:2900]))

		scanner = disk.Scan(f, 0, 3001, make([]byte, size))
		_, err := io.ReadAll(&scanner)
		assert.ErrorIs(t, err, fault.ErrCorrupt, "a file that ends early")
	}
}
