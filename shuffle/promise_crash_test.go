package shuffle_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/faultfs"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

func TestPowerLossAtEveryStepLeavesEachOutputWholeOrAbsent(t *testing.T) {
	const seeds = 12
	config, d := shuffle.Config{Job: "job", SpillRecords: 6}, pairs(3)
	inputs := [][]pair{noise(1, 10, 8, 200), noise(2, 4, 8, 200)}
	promised := map[int]shuffle.MapStatus{} // what Commit has returned
	damaged, losses := false, uint64(0)

	restart := func(after *faultfs.FS) {
		r := rigOn(t, after, config, d)
		statuses := make([]shuffle.MapStatus, len(inputs))
		for id, records := range inputs {
			var err error
			statuses[id], err = r.Find(id)
			if want, ok := promised[id]; ok {
				require.Equal(t, want, statuses[id], "%v", err)
			} else if err != nil {
				if !damaged {
					require.ErrorIs(t, err, shuffle.ErrMissing)
				}
				statuses[id], err = attemptMap(t.Context(), r.stringHandle, id, records)
				require.NoError(t, err)
			}
		}
		r.requireAnswer(statuses, inputs...)
		r.close()
	}
	disk := faultfs.New(rigRoot)
	losePower := func() {
		for i := 0; i < seeds; i += stride() {
			losses++
			restart(disk.AfterPowerLoss(losses))
		}
	}
	disk.Intercept(func(faultfs.Op) error {
		if !t.Failed() {
			losePower()
		}
		return nil
	})
	r := rigOn(t, disk, config, d)
	commit := func(id int) {
		promised[id], damaged = writeMap(t, r, id, inputs[id]), false
		losePower()
	}
	commit(0)
	commit(1)

	discarded := promised[1]
	delete(promised, 1)
	require.NoError(t, r.Discard(discarded))
	commit(1)

	// The next attempt's data file is as long as the old index says, so the two must never meet.
	delete(promised, 1)
	disk.Overwrite(r.path(1, index.DataSuffix), nil)
	damaged = true
	commit(1)

	clear(promised)
	require.NoError(t, r.Remove())
	r.close()
	t.Logf("%d power losses", losses)
}

const killedMaps = 24

func killedJob(dir string) (shuffle.Config, stringDependency) {
	d := pairs(5)
	d.Maps = killedMaps
	return shuffle.Config{Dirs: []string{filepath.Join(dir, "a"), filepath.Join(dir, "b")}, Job: "job", SpillRecords: 100}, d
}

func killedInput(mapID int) []pair { return noise(mapID, 50+mapID%4*100, 64, 100) }

// inChildManager registers a shuffle, and calls f.
func inChildManager(c shuffle.Config, d stringDependency, f func(*stringHandle) error) error {
	m, err := shuffle.NewManager(c)
	if err != nil {
		return err
	}
	defer m.Close()
	h, err := shuffle.Register(m, d)
	if err != nil {
		return err
	}
	return f(h)
}

var killedChild = newChildProgram("killed", func(args []string) error {
	c, d := killedJob(args[0])
	c.OnEvent = func(e shuffle.Event) {
		if e.Kind == shuffle.EventCommit {
			fmt.Println("committed", e.Map)
		}
	}
	fmt.Println("opening")
	return inChildManager(c, d, func(h *stringHandle) error {
		_, err := h.RunMaps(context.Background(), shuffle.Tasks[string, string]{
			Parallelism: 2,
			Map: func(_ context.Context, id int, w *shuffle.Writer[string, string]) error {
				fmt.Println("running", id)
				return writeRecords(w, killedInput(id))
			},
		})
		fmt.Println("done")
		return err
	})
})

func TestKilledJobKeepsItsOutputsAndRedoesOnlyTheRest(t *testing.T) { surviveKills(t, 8) }

// surviveKills restarts jobs to their ends, until at least that many processes were killed at work.
func surviveKills(t *testing.T, least int) {
	random, kills, jobs := rand.New(rand.NewPCG(4, 4)), 0, 0
	for ; kills < least; jobs++ {
		dir, found := t.TempDir(), map[int]shuffle.MapStatus{}
		for len(found) < killedMaps {
			child := killedChild.start(t, dir)
			var lines []string
			for n := 1 + random.IntN(8); n > 0 && !slices.Contains(lines, "done"); n-- {
				lines = append(lines, child.line(t))
			}
			time.Sleep(time.Duration(random.IntN(2000)) * time.Microsecond)
			if lines = append(lines, child.kill()...); !slices.Contains(lines, "done") {
				kills++
			}
			inspectKilledJob(t, dir, lines, found)
		}
	}
	t.Logf("%d kills in %d jobs", kills, jobs)
}

// inspectKilledJob checks a job against what its last process printed, and adds to the outputs found before.
func inspectKilledJob(t *testing.T, dir string, lines []string, found map[int]shuffle.MapStatus) {
	c, d := killedJob(dir)
	d.Maps = 0 // so that outputs can be read one by one
	require.NoError(t, inChildManager(c, d, func(h *stringHandle) error {
		require.Empty(t, temporariesIn(t, dir))
		for id := range killedMaps {
			status, err := h.Find(id)
			if before, ok := found[id]; ok {
				require.Equal(t, before, status)
				require.NotContains(t, lines, fmt.Sprint("running ", id))
			}
			if err != nil {
				require.ErrorIs(t, err, shuffle.ErrMissing)
				require.NotContains(t, lines, fmt.Sprint("committed ", id))
				continue
			}
			requireSameRecords(t, rightAnswer(d, killedInput(id)), readAll(t, h, status))
			found[id] = status
		}
		return nil
	}))
}

func temporariesIn(t *testing.T, dir string) []string {
	return slices.DeleteFunc(filesIn(t, dir), func(path string) bool { return !strings.HasPrefix(filepath.Base(path), "temp_") })
}

var spillingChild = newChildProgram("spilling", func(args []string) error {
	return inChildManager(shuffle.Config{Dirs: args[:1], Job: args[1], SpillRecords: 1}, pairs(1), func(h *stringHandle) error {
		w, err := h.NewWriter(context.Background(), 0)
		if err == nil {
			err = writeRecords(w, numbered("v", 3, 3))
		}
		if err == nil {
			fmt.Println("spilled")
			_, err = io.Copy(io.Discard, os.Stdin)
		}
		return err
	})
})

func TestNextManagerSweepsAKilledProcessAndNeverALiveOne(t *testing.T) {
	for _, job := range []string{"", "job"} {
		dir := t.TempDir()
		config, bystander := shuffle.Config{Dirs: []string{dir}, Job: job}, filepath.Join(dir, job, "sortshuffle-notes.lock")
		child := spillingChild.start(t, dir, job)
		require.Equal(t, "spilled", child.line(t))
		require.NoError(t, os.WriteFile(bystander, nil, 0o600))
		sweep := func() {
			m, err := shuffle.NewManager(config)
			require.NoError(t, err)
			require.NoError(t, m.Close())
		}
		sweep()
		assert.Len(t, temporariesIn(t, dir), 3)
		child.kill()
		sweep()
		left, err := filepath.Glob(filepath.Join(dir, job, "sortshuffle-*"))
		require.NoError(t, err)
		assert.Equal(t, []string{bystander}, left)
	}
}

// rivalChild commits the next map, with values of its own, for each line of input.
var rivalChild = newChildProgram("rival", func(args []string) error {
	return inChildManager(shuffle.Config{Dirs: args[:1], Job: "job"}, pairs(3), func(h *stringHandle) error {
		fmt.Println("ready")
		for id, input := 0, bufio.NewScanner(os.Stdin); input.Scan(); id++ {
			status, err := takingWinner(attemptMap(context.Background(), h, id, numbered(args[1], 10, 10)))
			if err == nil {
				err = json.NewEncoder(os.Stdout).Encode(status)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
})

func TestTwoProcessesCommittingOneMapAgreeOnTheWinner(t *testing.T) {
	dir := t.TempDir()
	rivals := []*childProcess{rivalChild.start(t, dir, "a"), rivalChild.start(t, dir, "b")}
	require.Equal(t, rivals[0].line(t), rivals[1].line(t))
	h := register(t, newManager(t, shuffle.Config{Dirs: []string{dir}, Job: "job"}), pairs(3))
	for range 40 {
		for _, rival := range rivals {
			_, err := fmt.Fprintln(rival.input)
			require.NoError(t, err)
		}
		text := rivals[0].line(t)
		require.Equal(t, text, rivals[1].line(t))
		var status shuffle.MapStatus
		require.NoError(t, json.Unmarshal([]byte(text), &status))
		got := readAll(t, h, status)
		require.ElementsMatch(t, numbered(got[0].Value[:1], 10, 10), got)
	}
	assert.Empty(t, temporariesIn(t, dir))
}

func TestReopenedJobRefusesAnotherPartitionerSerializerOrCompression(t *testing.T) {
	config, records := shuffle.Config{Job: "job"}, numbered("v", 9, 9)
	r := newRig(t, config, pairs(3))
	statuses := writeMaps(t, r, records)
	r.close()
	for cause, change := range map[string]func(*stringDependency){
		"partition count":  func(d *stringDependency) { d.Partitioner = partitioner.Hash[string](4) },
		"partitioner":      func(d *stringDependency) { d.Partitioner = partitioner.Func("first", 3, func(string) int { return 0 }) },
		"key serializer":   func(d *stringDependency) { d.Key = codec.Struct[string]() },
		"value serializer": func(d *stringDependency) { d.Value = codec.Gob[string]() },
		"compression":      func(d *stringDependency) { d.Compression = codec.Zstd },
		"combine":          func(d *stringDependency) { d.Combine = concat },
	} {
		m, err := managerOn(r.disk, config)
		require.NoError(t, err)
		d := pairs(3)
		change(&d)
		_, err = shuffle.Register(m, d)
		assert.ErrorContains(t, err, cause)
		assert.ElementsMatch(t, records, readAll(t, register(t, m, pairs(3)), statuses...))
		require.NoError(t, m.Close())
	}
}
