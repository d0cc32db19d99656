package arrow_test

import (
	"os"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/shuffle"
	arrowshuffle "github.com/sortshuffle/sortshuffle/shuffle/arrow"
)

// dirty is an allocator whose memory is not zero, as C's is not.
type dirty struct{ memory.GoAllocator }

func (d *dirty) Allocate(size int) []byte {
	bytes := d.GoAllocator.Allocate(size)
	for i := range bytes {
		bytes[i] = 0xa5
	}
	return bytes
}

// checked returns an allocator that must have all its memory back at the test's end.
func checked(t *testing.T) memory.Allocator {
	allocator := memory.NewCheckedAllocator(new(dirty))
	t.Cleanup(func() { allocator.AssertSize(t, 0) })
	return allocator
}

func newManager(t testing.TB, c shuffle.Config) *shuffle.Manager {
	t.Helper()
	c.Dirs = []string{t.TempDir()}
	m, err := shuffle.NewManager(c)
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.Zero(t, m.Stats().Tasks, "tasks left open")
		assert.NoError(t, m.Close())
	})
	return m
}

func register(t *testing.T, m *shuffle.Manager, d arrowshuffle.Dependency) *arrowshuffle.Handle {
	t.Helper()
	d.ID, d.Allocator = m.Stats().Shuffles, checked(t)
	h, err := arrowshuffle.Register(m, d)
	require.NoError(t, err)
	return h
}

// everyType returns the batch that pyarrow wrote, with an id and a column of each type.
func everyType(t *testing.T) arrow.RecordBatch {
	t.Helper()
	file, err := os.Open("testdata/types.arrow")
	require.NoError(t, err)
	defer file.Close()
	r, err := ipc.NewFileReader(file, ipc.WithAllocator(checked(t)))
	require.NoError(t, err)
	defer r.Close()
	batch, err := r.RecordBatchAt(0)
	require.NoError(t, err)
	t.Cleanup(batch.Release)
	return batch
}

// fromJSON returns a batch of one field, named v.
func fromJSON(t testing.TB, dataType arrow.DataType, values string) arrow.RecordBatch {
	t.Helper()
	column, _, err := array.FromJSON(memory.DefaultAllocator, dataType, strings.NewReader(values))
	require.NoError(t, err)
	return batchOf(column)
}

func batchOf(column arrow.Array) arrow.RecordBatch {
	schema := arrow.NewSchema([]arrow.Field{{Name: "v", Type: column.DataType(), Nullable: true}}, nil)
	return array.NewRecordBatch(schema, []arrow.Array{column}, int64(column.Len()))
}

func writeMap(t testing.TB, h *arrowshuffle.Handle, mapID int, batches ...arrow.RecordBatch) shuffle.MapStatus {
	t.Helper()
	w, err := h.NewWriter(t.Context(), mapID)
	require.NoError(t, err)
	defer w.Abort()
	for _, batch := range batches {
		require.NoError(t, w.Write(batch))
	}
	status, err := w.Commit()
	require.NoError(t, err)
	return status
}

// spell returns each row's values, whatever their encoding.
func spell(batches ...arrow.RecordBatch) (rows []string) {
	for _, batch := range batches {
		for row := range int(batch.NumRows()) {
			var values []string
			for _, column := range batch.Columns() {
				values = append(values, column.ValueStr(row))
			}
			rows = append(rows, strings.Join(values, "|"))
		}
	}
	return rows
}

// readPart spells a part's rows, and checks that its batches are sound and have the shuffle's schema.
func readPart(t *testing.T, h *arrowshuffle.Handle, part shuffle.Part, statuses ...shuffle.MapStatus) (rows []string) {
	t.Helper()
	require.NoError(t, h.ReadPart(t.Context(), statuses, part, func(batch arrow.RecordBatch) error {
		assert.Same(t, h.Schema(), batch.Schema())
		rows = append(rows, spell(batch)...)
		return array.ValidateRecordFull(batch)
	}))
	return rows
}

// readEach spells the rows of each partition.
func readEach(t *testing.T, h *arrowshuffle.Handle, statuses ...shuffle.MapStatus) (partitions [][]string) {
	t.Helper()
	for p := range h.Partitions() {
		partitions = append(partitions, readPart(t, h, shuffle.Part{From: p, To: p + 1}, statuses...))
	}
	return partitions
}
