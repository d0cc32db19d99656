package shuffle

import (
	"context"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/deep"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/merge"
	"github.com/sortshuffle/sortshuffle/sorter/combine"
	"github.com/sortshuffle/sortshuffle/spill"
)

// combining is the base writer's buffer for a map-side combine.
type combining[V, A any] struct {
	*combine.Buffer[V, A]
	ctx    context.Context
	mem    *memory.Consumer
	values valueSteps[A] // of spills
}

// planCombining does once what all of a shuffle's map tasks need. Its result gives a writer its buffer.
func planCombining[K, V, A any](a Aggregator[V, A]) func(*Writer[K, V]) {
	var hashFlat func([]V, []uint64)
	if deep.Flat[V]() {
		hashFlat = deep.FlatHasher[V]()
	}
	grows := !deep.Flat[A]()
	return func(w *Writer[K, V]) {
		c := &combining[V, A]{ctx: w.task.Ctx, mem: w.task.Memory, values: merging(a.Serializer, a.Merge)}
		c.Buffer = combine.New(c.mem, combine.Aggregator[V, A]{
			Value: w.value, Accumulator: c.values.result, Create: a.Create, Add: a.Add, HashFlat: hashFlat,
			Resolve: w.keys.resolve, Partitions: w.keys.partitions,
		})
		c.Partly = w.shuffle.hashOrder
		if hashFlat != nil {
			w.flatValues = c.Values
		}
		w.buffer.writerBuffer, w.buffer.grows = c, grows
		w.task.StartInput(&w.buffer, len(c.Values))
	}
}

func (c *combining[V, A]) prepare(*record.Batch) error { return nil }

// sink is never called, since an empty table takes any record.
func (c *combining[V, A]) sink(*block.Writer) record.Sink { return nil }

func (c *combining[V, A]) drain(w *block.Writer) error {
	return c.Drain(c.ctx, w, func(sorted record.Cursor) record.Cursor { return toStored(&c.mem.Work, c.values.result, sorted) })
}

func (c *combining[V, A]) merging(options merge.Options) merge.Options {
	if !c.Partly {
		options.ByKey = c.mergeSpills
	}
	return options
}

// mergeSpills combines again, across one partition's sorted spills.
func (c *combining[V, A]) mergeSpills(cursors []record.Cursor) record.Cursor {
	work := &c.mem.Work
	for i := range cursors {
		cursors[i] = c.values.relocate(work, cursors[i])
	}
	return toStored(work, c.values.result, c.values.fold(c.ctx, work, merge.Cursors(work, merge.Order{}, cursors)))
}

func (c *combining[V, A]) describe(info *index.Info, output *spill.Run) {
	info.Totals = index.Totals{Records: output.Written.Records, RawBytes: output.Written.Bytes, Digest: c.Digest}
	info.PartlyCombined = c.Partly
}
