package sorter_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/faultfs"
	"github.com/sortshuffle/sortshuffle/sorter"
)

const faultedRecords = 1600 // of 1000 bytes, which make two spills

var faultedDir = filepath.FromSlash("/disk")

// sortOn sorts on a file system, calls added before reading, and checks each record that it gets.
// It returns the first error, which must stick.
func sortOn(ctx context.Context, t *testing.T, disk *faultfs.FS, added func()) (err error) {
	s, err := sorter.New(ctx, sorter.Config{Dirs: []string{faultedDir}, MemoryLimit: 1 << 20}.WithFileSystem(disk))
	require.NoError(t, err)
	defer func() {
		err = cmp.Or(err, s.Close())
		require.Zero(t, disk.OpenFiles())
	}()
	key := func(i int) []byte { return fmt.Appendf(nil, "%05d", i) }
	value, read := make([]byte, 1000), 0
	for i := range faultedRecords {
		err = cmp.Or(err, s.Add(key(i*7919%faultedRecords), value))
	}
	added()
	sortErr := s.Sort(func(k, v []byte) error {
		require.True(t, bytes.Equal(key(read), k) && bytes.Equal(value, v), "record %d", read)
		read++
		return nil
	})
	if err != nil {
		require.Equal(t, err, sortErr)
	} else if sortErr == nil {
		require.Equal(t, faultedRecords, read)
	}
	return sortErr
}

func TestFaultOrCancellationAtEveryFileOperationIsReportedAndLeavesNothing(t *testing.T) {
	injected, stride := errors.New("injected fault"), 1
	if testing.Short() {
		stride = 7
	}
	for _, want := range []error{injected, context.Canceled} {
		synctest.Test(t, func(t *testing.T) {
			for n, struck := 0, true; struck; n += stride {
				ctx, cancel := context.WithCancel(t.Context())
				disk, left, kind := faultfs.New(faultedDir), n, faultfs.Kind("")
				disk.Intercept(func(op faultfs.Op) error {
					if left--; left != -1 {
						return nil
					}
					if kind = op.Kind; errors.Is(want, injected) {
						return injected
					}
					cancel()
					return nil
				})
				err := sortOn(ctx, t, disk, func() {})
				cancel()
				switch struck = kind != ""; {
				case err != nil:
					require.ErrorIs(t, err, want)
				case !struck:
					t.Logf("%d steps", n)
				case errors.Is(want, injected): // a sweep is a favour, closing a file that is done with loses nothing, and a removal is tried again
					require.Contains(t, []faultfs.Kind{faultfs.ReadDir, faultfs.Close, faultfs.Remove}, kind)
				}
				if kind == faultfs.RemoveAll { // the next sorter sweeps up
					require.NoError(t, sortOn(t.Context(), t, disk, func() {}))
				}
				require.Empty(t, disk.Files(faultedDir))
			}
		})
	}
}

func TestDamagedSpillFailsTheSort(t *testing.T) {
	for _, damage := range []func([]byte) []byte{
		func(b []byte) []byte { return b[:len(b)-1] },
		func(b []byte) []byte { return nil },
		func(b []byte) []byte { b[len(b)/2] ^= 1; return b },
		func(b []byte) []byte { return slices.Concat(b[len(b)/2:], b[:len(b)/2]) },
	} {
		disk := faultfs.New(faultedDir)
		err := sortOn(t.Context(), t, disk, func() {
			files := disk.Files(faultedDir)
			last := files[len(files)-1]
			disk.Overwrite(last, damage(disk.Content(last)))
		})
		require.ErrorIs(t, err, fault.ErrCorrupt)
		require.Empty(t, disk.Files(faultedDir))
	}
}
