package shuffle_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/sortshuffle/sortshuffle/internal/faultfs"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

func TestCloseEndsEveryWaitForAnotherProcessesLock(t *testing.T) {
	for name, wait := range map[string]func(*rig, shuffle.MapStatus) error{
		"Discard": func(r *rig, status shuffle.MapStatus) error { return r.Discard(status) },
		"Remove":  func(r *rig, _ shuffle.MapStatus) error { return r.Remove() },
		"Register": func(r *rig, _ shuffle.MapStatus) error {
			d := pairs(1)
			d.ID = 1
			_, err := shuffle.Register(r.manager, d)
			return err
		},
		"Commit": func(r *rig, _ shuffle.MapStatus) error {
			_, err := attemptMap(context.Background(), r.stringHandle, 1, nil)
			return err
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, shuffle.Config{Job: "job"}, pairs(1))
			status := writeMap(t, r, 0, spelled("a1"))
			lock, err := r.disk.TryLock(r.filesNamed("commit.lock")[0], os.O_RDWR)
			require.NoError(t, err)
			defer lock.Close()
			ended := make(chan error, 2) // one call polls the file, and the other queues behind it
			go func() { ended <- r.Discard(status) }()
			synctest.Wait()
			go func() { ended <- wait(r, status) }()
			time.Sleep(time.Second)
			go r.manager.Close()
			time.Sleep(time.Second)
			require.Len(t, ended, 2, name)
			assert.ErrorIs(t, <-ended, shuffle.ErrClosed, name)
			assert.ErrorIs(t, <-ended, shuffle.ErrClosed, name)
		})
	}
}

func TestBothManagersOfAJobFreeWhatTheyHeldOfARemovedShuffle(t *testing.T) {
	c := jobConfig(t)
	managers := []*shuffle.Manager{newManager(t, c), newManager(t, c)}
	handles := []*stringHandle{register(t, managers[0], pairs(1)), register(t, managers[1], pairs(1))}
	statuses := []shuffle.MapStatus{writeMap(t, handles[0], 0, spelled("a1")), writeMap(t, handles[1], 1, spelled("b2"))}
	for _, h := range handles {
		readAll(t, h, statuses...)
	}
	for i, h := range handles {
		require.NoError(t, h.Remove())
		assert.Zero(t, managers[i].Stats().OpenFiles)
		assert.Zero(t, managers[i].Stats().DiskBytes)
	}
}

func TestReaderOfAnotherProcessesOutputsSoonClosesThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := shuffle.Config{Job: "job"}
		writer := newRig(t, c, pairs(1))
		server := rigOn(t, writer.disk, c, pairs(1))
		readAll(t, server, writeMap(t, writer, 0, spelled("a1")))
		require.NoError(t, writer.Remove())
		require.Positive(t, server.manager.Stats().OpenFiles)
		time.Sleep(2 * time.Second)
		assert.Zero(t, server.manager.Stats().OpenFiles)
		require.NoError(t, errors.Join(writer.manager.Close(), server.manager.Close()))
	})
}

func entriesOf(t *testing.T, dirs ...string) (paths []string) {
	t.Helper()
	for _, dir := range dirs {
		entries, err := os.ReadDir(dir)
		require.NoError(t, err)
		for _, entry := range entries {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

func TestFinishedJobsLeaveNothing(t *testing.T) {
	c := jobConfig(t)
	for _, c.Job = range []string{"one", "two"} {
		m := newManager(t, c)
		require.NoError(t, register(t, m, withMaps(20, pairs(2))).Run(t.Context(), writing("a1")))
		require.NoError(t, m.Close())
	}
	assert.Empty(t, entriesOf(t, c.Dirs...))
}

func TestJobGoesOnWhileOtherManagersOpenAndCloseIt(t *testing.T) {
	c := jobConfig(t)
	var managers errgroup.Group
	for id := range 4 {
		managers.Go(func() (err error) {
			for round := 0; round < max(15/stride(), 3) && err == nil; round++ {
				err = runOnce(t.Context(), c, id)
			}
			return err
		})
	}
	require.NoError(t, managers.Wait())
	require.NoError(t, runOnce(t.Context(), c, 0))
	assert.Empty(t, entriesOf(t, c.Dirs...))
}

func runOnce(ctx context.Context, c shuffle.Config, id int) error {
	m, err := shuffle.NewManager(c)
	if err != nil {
		return err
	}
	d := withMaps(2, pairs(1))
	d.ID = id
	h, err := shuffle.Register(m, d)
	if err == nil {
		err = h.Run(ctx, writing("a1"))
	}
	return errors.Join(err, m.Close())
}

func TestTasksWorkAfterACleanerHasEmptiedTheDirectories(t *testing.T) {
	for name, victims := range map[string]func(dirs ...string) []string{
		"the directories": func(dirs ...string) []string { return dirs },
		"all in them":     func(dirs ...string) []string { return entriesOf(t, dirs...) },
		"only files":      func(dirs ...string) []string { return filesIn(t, dirs...) },
	} {
		for _, job := range []string{"", "job"} {
			c := shuffle.Config{Dirs: []string{t.TempDir(), t.TempDir()}, Job: job, SpillRecords: 1}
			m := newManager(t, c)
			earlier := register(t, m, pairs(1))
			writeMap(t, earlier, 0, spelled("a1"))
			require.NoError(t, earlier.Remove())
			for _, path := range victims(c.Dirs...) {
				require.NoError(t, os.RemoveAll(path))
			}
			h := register(t, m, pairs(1))
			status := writeMap(t, h, 0, spelled("a2 b3"))
			newManager(t, c).Close() // which sweeps away directories that have no lock
			assert.Equal(t, spelled("a2 b3"), readAll(t, h, status), name)
			require.NoError(t, m.Close())
		}
	}
}

func TestSpillsAreSpreadEvenlyOverTheDirectories(t *testing.T) {
	needsManyRecords(t)
	c := shuffle.Config{Dirs: []string{t.TempDir(), t.TempDir()}, MemoryLimit: 8 << 20}
	openWriter(t, register(t, newManager(t, c), pairs(500)), 0, noise(1, 40_000, 40_000, 1000))
	var sizes [2]float64
	for i, dir := range c.Dirs {
		for _, path := range filesIn(t, dir) {
			info, err := os.Stat(path)
			require.NoError(t, err)
			sizes[i] += float64(info.Size())
		}
	}
	assert.InDelta(t, 0.5, sizes[0]/(sizes[0]+sizes[1]), 0.1, "%v", sizes)
}

func TestKernelThatWillNotCopyLeavesItToABuffer(t *testing.T) {
	for name, prepare := range map[string]func(*faultfs.FS){
		"nothing copied": func(disk *faultfs.FS) { disk.SetQuirk(faultfs.Stalled) },
		"EIO": func(disk *faultfs.FS) {
			disk.Intercept(func(op faultfs.Op) error { return map[faultfs.Kind]error{faultfs.Copy: syscall.EIO}[op.Kind] })
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, records := newRig(t, shuffle.Config{SpillRecords: 2}, pairs(1)), noise(1, 6, 6, 100<<10)
			defer r.close()
			prepare(r.disk)
			r.requireAnswer(writeMaps(t, r, records), records)
		})
	}
}

// A signallingSource fetches nothing, and tells when the read's context ends.
type signallingSource struct{ fetching chan<- struct{} }

func (s signallingSource) Fetch(ctx context.Context, _ shuffle.Request) (shuffle.Segments, error) {
	s.fetching <- struct{}{}
	for ctx.Err() == nil { // spinning sees the cancellation sooner than a wait would
	}
	return nil, ctx.Err()
}

func TestReadThatRemoveEndsSaysClosedAndNeverCancelled(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	fetching := make(chan struct{}, 1)
	m := newManager(t, shuffle.Config{Location: "here", Source: signallingSource{fetching}})
	elsewhere := writeMaps(t, register(t, newManager(t, shuffle.Config{}), pairs(1)), spelled("a1"))
	for range 300 {
		h, ended := register(t, m, pairs(1)), make(chan error)
		go func() {
			_, err := tryRead(t.Context(), h, elsewhere, 0, 1)
			ended <- err
		}()
		<-fetching
		require.NoError(t, h.Remove())
		err := <-ended
		require.ErrorIs(t, err, shuffle.ErrClosed)
		require.NotErrorIs(t, err, context.Canceled)
	}
}

var encryptingChild = newChildProgram("encrypting", func(dirs []string) error {
	m, err := shuffle.NewManager(shuffle.Config{Dirs: dirs, EncryptionKey: rigKey})
	if err == nil {
		return errors.Join(errors.New("the key was taken"), m.Close())
	}
	fmt.Println(err)
	return nil
})

func TestKeyIsRefusedAtOnceWhereOnlyFIPSModesAreAllowed(t *testing.T) {
	t.Setenv("GODEBUG", "fips140=only")
	assert.Regexp(t, "encryption key cannot be used.*FIPS", encryptingChild.start(t, t.TempDir()).finish(t))
}
