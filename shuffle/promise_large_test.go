//go:build large

package shuffle_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/merge"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

func TestLargeJobsSurviveHundredsOfKills(t *testing.T) { surviveKills(t, 500) }

func TestLargeNumberOfCyclesLeavesAManagerFlat(t *testing.T) {
	t.Run("private", func(t *testing.T) { requireFlatCycles(t, "", 100_000) })
	t.Run("job", func(t *testing.T) { requireFlatCycles(t, "job", 2000) })
}

// A lone sorted read with idle cores spills in parts, on several goroutines.
func TestLargeSpillInPartsReportsEveryFaultAndLeavesNothing(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	config, d := shuffle.Config{Job: "job", MemoryLimit: 24 << 20, EncryptionKey: rigKey}, pairs(1)
	d.Sorted = true
	records := numbered(strings.Repeat("v", 500), 45_000, 1000)
	written := newRig(t, config, d)
	statuses, want := writeMaps(t, written, records), rightAnswer(d, records)
	written.close()
	for _, m := range faults {
		if m.inCallback {
			continue
		}
		everyStep(t, m, func(t *testing.T, x *trial) {
			var got []pair
			c, spills := config, 0
			c.OnEvent = func(e shuffle.Event) {
				if e.Kind == shuffle.EventSpill {
					spills++
					files := len(x.rig.temporaries())
					assert.True(t, files > spills || x.hasStruck(), "%d files of %d spills", files, spills) // a cancellation frees them at once
				}
			}
			x.rig = rigOn(t, written.disk, c, d)
			err := x.run(written.disk, func(ctx context.Context) (err error) {
				got, err = tryRead(ctx, x.rig, statuses, 0, 1)
				return err
			})
			if !x.lasting || !errors.Is(err, errLater) { // another part may have met a later fault
				x.requireReported(t, err)
			}
			if err == nil {
				requireSameRecords(t, want, got)
				require.Positive(t, spills)
			}
			x.rig.close()
			for _, dir := range rigDirs { // or the disk keeps every trial's spills, for a power loss
				require.NoError(t, written.disk.SyncDir(filepath.Join(dir, config.Job)))
			}
		})
	}
}

func TestLargePartitionPast2GiBInAFilePast4GiBHasRightLengths(t *testing.T) {
	const each = 2100 // records of 1 MiB in each of the first two partitions
	m, d := newManager(t, shuffle.Config{}), pairs(3)
	d.Compression = codec.None
	h := register(t, m, d)
	w, value := openWriter(t, h, 0, nil), make([]byte, 1<<20)
	for i := range uint64(2*each + 1) {
		binary.BigEndian.PutUint64(value, i)
		require.NoError(t, w.WriteRaw(int(i%2+i/(2*each)*2), nil, value))
	}
	status, err := w.Commit()
	require.NoError(t, err)
	assert.NotEqual(t, merge.Direct, w.Metrics().Merge)
	info, err := os.Stat(m.Store().Path(index.ID{}, index.DataSuffix))
	require.NoError(t, err)
	assert.Equal(t, info.Size(), status.Bytes)
	assert.Greater(t, status.Bytes, int64(4<<30))
	assert.Greater(t, status.Sizes.Of(1), int64(each<<20))

	for partition, want := range [][2]uint64{{0, 2 * each}, {1, 2*each + 1}, {2 * each, 2*each + 2}} {
		next := want[0]
		require.NoError(t, h.ReadRaw(t.Context(), []shuffle.MapStatus{status}, partition, partition+1, func(_, got []byte) error {
			binary.BigEndian.PutUint64(value, next)
			require.True(t, bytes.Equal(value, got), "record %d", next)
			next += 2
			return nil
		}))
		assert.Equal(t, want[1], next)
	}
}

func TestLargestRecordRoundTripsUnderTheSmallestBudgetAndOneByteMoreIsRefused(t *testing.T) {
	random := make([]byte, shuffle.MaxRecordSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random)
	largest := string(random)
	forEachWriterRecipe(t, func(t *testing.T, recipe writerRecipe) {
		c, d := recipe.apply(shuffle.Config{MemoryLimit: shuffle.MinMemoryLimit, EncryptionKey: rigKey}, 2)
		d.Sorted = true
		records := []pair{{Key: "a", Value: "small"}, {Key: "b", Value: largest[1:]}, {Key: "c", Value: "small"}}
		if recipe.gob { // which adds bytes of its own
			records[1].Value = largest[:256<<20]
		}
		h := register(t, newManager(t, c), d)
		requireSameRecords(t, records, readAll(t, h, writeMap(t, h, 0, records)))
		assert.ErrorContains(t, openWriter(t, h, 1, nil).Write("b", largest), "512 MiB")
	})
}

func TestLargestPartitionCountWorksUnderTheSmallestBudget(t *testing.T) {
	d, records := pairs(shuffle.MaxPartitions), numbered("v", 100_000, 100_000)
	m := newManager(t, shuffle.Config{MemoryLimit: shuffle.MinMemoryLimit})
	h := register(t, m, d)
	requireSameRecords(t, rightAnswer(d, records), readAll(t, h, writeMap(t, h, 0, records)))
	assert.LessOrEqual(t, m.Stats().MemoryPeak, int64(shuffle.MinMemoryLimit))
}
