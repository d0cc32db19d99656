package spill_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/disk"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/internal/task"
	"github.com/sortshuffle/sortshuffle/internal/vfs"
	"github.com/sortshuffle/sortshuffle/spill"
)

func newSet(t *testing.T) (*spill.Set, *disk.Disk) {
	t.Helper()
	budget := memory.NewBudget(memory.MinLimit)
	format, err := block.Native(budget, codec.LZ4, nil)
	require.NoError(t, err)
	d := disk.New(vfs.OS(), 0)
	area := d.NewArea([]string{t.TempDir()})
	t.Cleanup(func() {
		d.Close()
		assert.NoError(t, area.Close())
	})
	return spill.NewSet(&task.Task{Ctx: t.Context(), Memory: budget.Open(nil), Files: area.NewScope()}, format), d
}

// The longest run's table outgrows its buffer.
func TestRunGivesBackEachPartitionThatIsNotEmpty(t *testing.T) {
	for _, segments := range []int{0, 1, 100, 20_000} {
		for _, parked := range []bool{false, true} {
			set, d := newSet(t)
			var want, got []string
			run, err := set.Write(spill.AnyDir, func(w *spill.Writer) (err error) {
				for i := 0; i < 2*segments && err == nil; i++ {
					partition := i / 2 * 300
					want = append(want, fmt.Sprint(partition, " ", i))
					key := []byte(strconv.Itoa(i))
					err = w.Blocks.WriteBatch(&record.Batch{Bytes: key, Spans: []record.Span{{KeyEnd: len(key), Value: len(key), End: len(key), Partition: partition}}})
				}
				return err
			})
			require.NoError(t, err)
			if parked {
				require.NoError(t, run.Park())
				_, open := d.Usage()
				assert.Zero(t, open, "a parked run holds no descriptor")
			}

			r, err := run.Open()
			require.NoError(t, err)
			var size int64
			for ; r.Partition != spill.End && err == nil; err = errors.Join(err, r.Advance()) {
				size += r.Length
				err = record.EachBatch(r.Records(), func(b *record.Batch) error {
					for _, s := range b.Spans {
						got = append(got, fmt.Sprint(s.Partition, " ", string(b.Key(&s))))
					}
					return nil
				})
			}
			require.NoError(t, err)
			r.Close()
			assert.True(t, slices.Equal(want, got), "%d segments", segments)
			assert.Equal(t, run.Data.Size(), size)

			require.NoError(t, run.Remove())
			left, _ := d.Usage()
			assert.Zero(t, left)
		}
	}
}
