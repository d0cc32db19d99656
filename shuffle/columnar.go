package shuffle

import (
	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/column"
	"github.com/sortshuffle/sortshuffle/internal/task"
	"github.com/sortshuffle/sortshuffle/sorter/packed"
	"github.com/sortshuffle/sortshuffle/spill"
)

// columnar is the serialized writer's buffer for rows that come as columns. Once it has a block for each partition,
// it compresses those and keeps them in memory, as the bypass writer does, and fills the same columns again.
type columnar struct {
	bypass  // whose buckets are made for the first blocks, and get no records
	task    *task.Task
	columns *packed.Columns
	slice   []column.Dense
	rawSize int64 // of the rows in columns
}

func newColumnar(t *mapTask) *columnar {
	return &columnar{
		bypass: bypass{framer: framer{keys: &t.keys}, runs: t.buffer.runs},
		task:   &t.task, columns: packed.NewColumns(t.task.Memory, t.shuffle.columns, t.keys.partitions),
	}
}

// add is Add for columns. It takes all the rows or none.
func (c *columnar) add(batch []column.Dense, partitions []int32, from, to int) (int, error) {
	if c.columns.FillsBlocks() && c.task.Memory.Fits(c.rawSize+int64(packed.PageSize(c.task.Memory))) {
		if err := c.compress(); err != nil {
			return 0, err
		}
	}
	c.slice = c.slice[:0]
	for _, whole := range batch {
		c.slice = append(c.slice, whole.Slice(from, to))
	}
	defer clear(c.slice)
	if !c.columns.MakeRoom(c.slice, to-from, c.task.Buffered() == 0) {
		return 0, nil
	}
	digest, err := c.columns.Add(c.task.Ctx, c.slice, partitions[from:to])
	size := column.DenseSize(batch, from, to)
	c.rawSize += size
	c.counted.Records += int64(to - from)
	c.counted.RawBytes += size
	c.counted.Digest += digest
	return to - from, err
}

func (c *columnar) compress() error {
	if c.buckets == nil {
		c.buckets = packed.NewBuckets(c.task.Memory, c.keys.partitions)
	}
	blocks, err := c.runs.NewBlockWriter(c.buckets.Keep)
	if err != nil {
		return err
	}
	defer blocks.Close()
	return c.drainColumns(blocks)
}

func (c *columnar) drainColumns(w *block.Writer) error {
	c.rawSize = 0
	if err := c.columns.Drain(c.task.Ctx, w); err != nil {
		return err
	}
	return w.Flush()
}

// drain puts each partition's kept blocks before the rest of its rows.
func (c *columnar) drain(w *block.Writer) error {
	if c.buckets == nil {
		return c.drainColumns(w)
	}
	emit := w.Emit
	w.Emit = func(partition int, encoded []byte, rawSize int) error {
		if err := c.buckets.Drain(partition+1, emit); err != nil {
			return err
		}
		return emit(partition, encoded, rawSize)
	}
	if err := c.drainColumns(w); err != nil {
		return err
	}
	return c.buckets.Drain(spill.End, emit)
}

func (c *columnar) Reset() {
	c.rawSize = 0
	c.columns.Reset()
	if c.buckets != nil {
		c.buckets.Reset()
	}
}
