package shuffle_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/faultfs"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

type (
	stringDependency = shuffle.Dependency[string, string]
	stringHandle     = shuffle.Handle[string, string]
)

var (
	rigRoot = filepath.FromSlash("/rig")
	rigDirs = []string{filepath.Join(rigRoot, "a"), filepath.Join(rigRoot, "b")}
	rigKey  = bytes.Repeat([]byte{7}, 32)
)

// A rig is a manager and one shuffle on a file system in memory, by default with the smallest budget.
type rig struct {
	*stringHandle
	t          testing.TB
	disk       *faultfs.FS
	manager    *shuffle.Manager
	dependency stringDependency
}

func newRig(t testing.TB, c shuffle.Config, d stringDependency) *rig {
	t.Helper()
	return rigOn(t, faultfs.New(rigRoot), c, d)
}

func rigOn(t testing.TB, disk *faultfs.FS, c shuffle.Config, d stringDependency) *rig {
	t.Helper()
	m, err := managerOn(disk, c)
	require.NoError(t, err)
	return &rig{register(t, m, d), t, disk, m, d}
}

func managerOn(disk *faultfs.FS, c shuffle.Config) (*shuffle.Manager, error) {
	c.Dirs, c.MemoryLimit = rigDirs, cmp.Or(c.MemoryLimit, shuffle.MinMemoryLimit)
	return shuffle.NewManager(c.WithFileSystem(disk))
}

func (r *rig) path(mapID int, suffix string) string {
	return r.manager.Store().Path(index.ID{Shuffle: r.ID(), Map: mapID}, suffix)
}

// filesNamed returns the files whose names start with a prefix.
func (r *rig) filesNamed(prefix string) []string {
	return slices.DeleteFunc(r.disk.Files(rigRoot), func(path string) bool { return !strings.HasPrefix(filepath.Base(path), prefix) })
}

func (r *rig) temporaries() []string { return r.filesNamed("temp_") }

// requireIdle checks that no task has left anything, and that the manager knows what it has open.
func (r *rig) requireIdle() {
	r.t.Helper()
	stats := r.manager.Stats()
	require.Zero(r.t, stats.Tasks, "tasks")
	require.Zero(r.t, stats.MemoryReserved, "reserved bytes")
	require.Empty(r.t, r.temporaries())
	require.Equal(r.t, stats.OpenFiles+len(r.filesNamed("sortshuffle-")), r.disk.OpenFiles(), "descriptors, with the directories' locks")
}

// close requires an idle manager, and that closing it leaves only a job's files.
func (r *rig) close() {
	r.t.Helper()
	r.requireIdle()
	require.NoError(r.t, r.manager.Close())
	require.Zero(r.t, r.disk.OpenFiles(), "descriptors")
	require.Empty(r.t, r.filesNamed("sortshuffle-"))
}

// requireAnswer checks that the outputs hold the inputs.
func (r *rig) requireAnswer(statuses []shuffle.MapStatus, inputs ...[]pair) {
	r.t.Helper()
	requireSameRecords(r.t, rightAnswer(r.dependency, inputs...), readAll(r.t, r, statuses...))
}

// requireSameRecords is require.Equal without a report of megabytes.
func requireSameRecords(t testing.TB, want, got []pair) {
	t.Helper()
	for i := range min(len(want), len(got)) {
		if want[i] != got[i] {
			require.Failf(t, "wrong record", "record %d is %.40q, not %.40q", i, got[i], want[i])
		}
	}
	require.Equal(t, len(want), len(got), "records") //nolint:testifylint // Len would print them
}

// attemptMap runs one map task as a program would.
func attemptMap(ctx context.Context, h *stringHandle, mapID int, records []pair) (shuffle.MapStatus, error) {
	w, err := h.NewWriter(ctx, mapID)
	if err != nil {
		return shuffle.MapStatus{}, err
	}
	defer w.Abort()
	if err := writeRecords(w, records); err != nil {
		return shuffle.MapStatus{}, err
	}
	return w.Commit()
}

// noise returns n records that go round some keys, with seeded values of size bytes that LZ4 cannot shrink.
func noise(seed, n, keys, size int) []pair {
	random := rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)})
	records, value := make([]pair, n), make([]byte, size/2)
	for i := range records {
		_, _ = random.Read(value)
		records[i] = pair{Key: fmt.Sprintf("key-%06d", i*7919%keys), Value: hex.EncodeToString(value)}
	}
	return records
}

func partitionOfRecord(d stringDependency, r pair) int {
	return d.Partitioner.Partition(r.Key, []byte(r.Key))
}

// rightAnswer is what one read of all partitions must give.
func rightAnswer(d stringDependency, inputs ...[]pair) (answer []pair) {
	for _, records := range inputs {
		answer = append(answer, slices.SortedStableFunc(slices.Values(records), func(a, b pair) int {
			return cmp.Compare(partitionOfRecord(d, a), partitionOfRecord(d, b))
		})...)
	}
	if d.Compare != nil {
		slices.SortStableFunc(answer, func(a, b pair) int { return d.Compare(a.Key, b.Key) })
	} else if d.Sorted || d.Combine != nil {
		slices.SortStableFunc(answer, func(a, b pair) int { return strings.Compare(a.Key, b.Key) })
	}
	if d.Combine == nil {
		return answer
	}
	var folded []pair
	for _, r := range answer {
		if last := len(folded) - 1; last >= 0 && folded[last].Key == r.Key {
			folded[last].Value = d.Combine(folded[last].Value, r.Value)
		} else {
			folded = append(folded, r)
		}
	}
	return folded
}
