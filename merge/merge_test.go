package merge_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/merge"
	"github.com/sortshuffle/sortshuffle/spill"
)

// A stored is a record of a run. Its key is the text of a number.
type stored struct {
	partition  int
	key, value string
}

func write(w *block.Writer, records []stored) error {
	for _, r := range records {
		span := record.Span{KeyEnd: len(r.key), Value: len(r.key), End: len(r.key + r.value), Partition: r.partition}
		if err := w.WriteBatch(&record.Batch{Bytes: []byte(r.key + r.value), Spans: []record.Span{span}}); err != nil {
			return err
		}
	}
	return nil
}

func read(t *testing.T, run *spill.Run) (records []stored) {
	reader, err := run.Open()
	require.NoError(t, err)
	for reader.Partition != spill.End {
		require.NoError(t, record.EachBatch(reader.Records(), func(b *record.Batch) error {
			for _, span := range b.Spans {
				records = append(records, stored{span.Partition, string(b.Key(&span)), string(b.Value(&span))})
			}
			return nil
		}))
		require.NoError(t, reader.Advance())
	}
	return records
}

func byPartition(a, b stored) int { return cmp.Compare(a.partition, b.partition) }

func byPartitionAndKey(a, b stored) int { return cmp.Or(byPartition(a, b), cmp.Compare(a.key, b.key)) }

// There are more runs than one pass can take in the smallest budget.
func TestEachStrategyJoinsRunsByPartitionInTheirOrder(t *testing.T) {
	for _, strategy := range []merge.Strategy{merge.BufferedCopy, merge.Recompress, merge.ByKey} {
		task, err := spill.OpenStandalone(t.Context(), "test", spill.Config{Dirs: []string{t.TempDir()}, MemoryLimit: 1 << 20}, nil)
		require.NoError(t, err)
		options, order := merge.Options{NoKernelCopy: true, NoFastMerge: strategy == merge.Recompress}, byPartition
		if strategy == merge.ByKey {
			order = byPartitionAndKey
			options.ByKey = func(cursors []record.Cursor) record.Cursor {
				return merge.Cursors(&task.Memory.Work, merge.Order{}, cursors)
			}
		}
		set, rng := spill.NewSet(&task.Task, task.Format), rand.New(rand.NewPCG(1, 2))
		var want []stored
		for run := range 200 {
			records := make([]stored, rng.IntN(8))
			for i := range records {
				records[i] = stored{rng.IntN(5) * 100, strconv.Itoa(rng.IntN(30)), fmt.Sprint(run, ":", i)}
			}
			slices.SortStableFunc(records, byPartitionAndKey)
			want = append(want, records...)
			_, err := set.Spill(spill.AnyDir, func(w *block.Writer) error { return write(w, records) })
			require.NoError(t, err)
			require.NoError(t, options.Tier(set))
		}
		assert.Less(t, len(set.Runs), 150)
		merged, used, err := options.All(set, 0, nil)
		require.NoError(t, err)
		assert.Equal(t, strategy, used)
		slices.SortStableFunc(want, order)
		assert.Equal(t, want, read(t, merged))
		require.NoError(t, task.Close())
	}
}
