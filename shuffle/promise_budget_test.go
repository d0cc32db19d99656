package shuffle_test

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/faultfs"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// liveHeap is for tests that are not parallel, and whose files are on a real disk.
func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // for what a sync.Pool held
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// One goroutine drives all the writers, so one that waited for another's memory would wait for ever.
func TestStarvedWritersSpillRatherThanWaitAndNeverInTinyPieces(t *testing.T) {
	needsManyRecords(t)
	forEachWriterRecipe(t, func(t *testing.T, recipe writerRecipe) {
		synctest.Test(t, func(t *testing.T) {
			r, records := rigFor(t, recipe, shuffle.Config{}, 4), noise(1, 1000, 1000, 1000)
			writers := make([]*shuffle.Writer[string, string], 16)
			for id := range writers {
				writers[id] = openWriter(t, r, id, nil)
			}
			for i := range records {
				for _, w := range writers {
					require.NoError(t, writeRecords(w, records[i:i+1]))
				}
			}
			for _, w := range writers {
				status, err := w.Commit()
				require.NoError(t, err)
				r.requireAnswer([]shuffle.MapStatus{status}, records)
				require.Positive(t, w.Metrics().Spills)
				assert.Greater(t, w.Metrics().SpilledDiskBytes/int64(w.Metrics().Spills), int64(100<<10))
				assert.Less(t, w.Metrics().PeakMemory, int64(1<<20))
			}
			r.close()
		})
	})
}

func TestMergeOfManySpillsHasBoundedFanIn(t *testing.T) {
	records := numbered("v", 600, 50)
	forEachWriterRecipe(t, func(t *testing.T, recipe writerRecipe) {
		c, d := recipe.apply(shuffle.Config{SpillRecords: 1}, 2)
		d.Sorted = true
		r, most := newRig(t, c, d), 0
		r.disk.Intercept(func(faultfs.Op) error {
			most = max(most, r.disk.OpenFiles())
			return nil
		})
		r.requireAnswer(writeMaps(t, r, records), records)
		assert.Less(t, most, 64)
		assert.LessOrEqual(t, r.manager.Stats().MemoryPeak, int64(shuffle.MinMemoryLimit))
		r.close()
	})
}

func TestTablesOf16000PartitionsTimes88SpillsAreInsideTheBudget(t *testing.T) {
	needsManyRecords(t)
	const partitions, spills, budget = 16_000, 88, 2 << 20
	before := liveHeap()
	var most int64
	m := newManager(t, shuffle.Config{MemoryLimit: budget, SpillRecords: partitions, OnEvent: func(e shuffle.Event) {
		if e.Spills == spills {
			most = max(most, liveHeap()-before)
		}
	}})
	h := register(t, m, pairs(partitions))
	w := openWriter(t, h, 0, nil)
	for i := range partitions * spills {
		if err := w.WriteRaw(i%partitions, nil, nil); err != nil {
			require.NoError(t, err)
		}
	}
	status, err := w.Commit()
	require.NoError(t, err)
	assert.Equal(t, spills, w.Metrics().Spills)
	assert.Less(t, most, int64(budget+256<<10))
	assert.LessOrEqual(t, m.Stats().MemoryPeak, int64(budget))
	last, err := tryRead(t.Context(), h, []shuffle.MapStatus{status}, partitions-1, partitions)
	require.NoError(t, err)
	assert.Len(t, last, spills)
}

func TestSlowDiskHoldsTheWriterBack(t *testing.T) {
	forEachWriterRecipe(t, func(t *testing.T, recipe writerRecipe) {
		synctest.Test(t, func(t *testing.T) {
			r, records := rigFor(t, recipe, shuffle.Config{}, 4), noise(1, 3000, 3000, 1000)
			fast, w := make(chan struct{}), openWriter(t, r, 0, nil)
			r.disk.Intercept(func(op faultfs.Op) error {
				if op.Kind == faultfs.Write {
					<-fast
				}
				return nil
			})
			var accepted atomic.Int64
			go func() {
				for _, record := range records {
					assert.NoError(t, w.Write(record.Key, record.Value))
					accepted.Add(int64(len(record.Value)))
				}
			}()
			synctest.Wait()
			assert.Less(t, accepted.Load(), int64(shuffle.MinMemoryLimit))
			close(fast)
			synctest.Wait()
			status, err := w.Commit()
			require.NoError(t, err)
			r.requireAnswer([]shuffle.MapStatus{status}, records)
			r.close()
		})
	})
}

func TestGroupThatOutgrowsMemoryStreams(t *testing.T) {
	const values = 24_000
	before, value := liveHeap(), strings.Repeat("v", 1000)
	h := register(t, newManager(t, shuffle.Config{MemoryLimit: shuffle.MinMemoryLimit}), pairs(1))
	w := openWriter(t, h, 0, nil)
	for range values {
		require.NoError(t, w.Write("key", value))
	}
	status, err := w.Commit()
	require.NoError(t, err)
	read := 0
	require.NoError(t, readByGroups(t.Context(), h, []shuffle.MapStatus{status}, func(_, _ string) error {
		if read++; read%(values/4) == 1 {
			assert.Less(t, liveHeap()-before, int64(2*shuffle.MinMemoryLimit))
		}
		return nil
	}))
	assert.Equal(t, values, read)
}

func TestGrowingAccumulatorsCountAgainstTheBudget(t *testing.T) {
	const budget = 2 << 20
	before, value := liveHeap(), make([]byte, 500)
	h := register(t, newManager(t, shuffle.Config{MemoryLimit: budget}), shuffle.Dependency[string, []byte]{
		Key: codec.String, Value: codec.Bytes, Partitioner: pairs(4).Partitioner,
		Combine: func(a, b []byte) []byte { return append(a, b...) },
	})
	w := openWriter(t, h, 0, nil)
	for i := range 20_000 {
		require.NoError(t, w.Write(strconv.Itoa(i%100), value))
		if i%1500 == 0 {
			assert.Less(t, liveHeap()-before, int64(budget*5/4))
		}
	}
	assert.Positive(t, w.Metrics().Spills)
}

var defaultBudgetChild = newChildProgram("default-budget", func(args []string) error {
	m, err := shuffle.NewManager(shuffle.Config{Dirs: args})
	if err != nil {
		return err
	}
	fmt.Println(m.Stats().MemoryLimit >> 20)
	return m.Close()
})

func TestDefaultBudgetRespectsGOMEMLIMIT(t *testing.T) {
	for limit, mib := range map[string]string{"off": "256", "8GiB": "256", "200MiB": "50"} {
		t.Setenv("GOMEMLIMIT", limit)
		assert.Equal(t, []string{mib}, defaultBudgetChild.start(t, t.TempDir()).finish(t), limit)
	}
}

func TestLongLivedManagerStaysFlat(t *testing.T) { requireFlatCycles(t, "", max(1000/stride(), 300)) }

// requireFlatCycles registers, writes, reads and removes that many shuffles.
func requireFlatCycles(t *testing.T, job string, cycles int) {
	dir, records := t.TempDir(), numbered("v", 3, 3)
	m := newManager(t, shuffle.Config{Dirs: []string{dir}, Job: job, MemoryLimit: shuffle.MinMemoryLimit, SpillRecords: 2})
	var heap int64
	for id := range cycles {
		d := pairs(2)
		d.ID, d.Sorted = id, id%2 == 0
		h := register(t, m, d)
		status, err := attemptMap(t.Context(), h, 0, records)
		require.NoError(t, err)
		require.Len(t, readAll(t, h, status), 3)
		_, err = h.NewWriter(context.Background(), 1) // Remove ends even one that is abandoned
		require.NoError(t, err)
		require.NoError(t, h.Remove())
		if id == cycles/10 {
			heap = liveHeap()
		}
	}
	growth, stats, entries := liveHeap()-heap, m.Stats(), 0
	require.NoError(t, filepath.WalkDir(dir, func(_ string, _ fs.DirEntry, err error) error { entries++; return err }))
	t.Logf("the heap grew by %d bytes, and the directory has %d entries", growth, entries)
	assert.Less(t, growth, int64(64<<10))
	assert.LessOrEqual(t, entries, 70, "64 subdirectories, and the manager's own")
	assert.Equal(t, [3]int64{}, [3]int64{int64(stats.OpenFiles), int64(stats.Shuffles), stats.DiskBytes})
}
