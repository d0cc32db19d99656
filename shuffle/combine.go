package shuffle

import (
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/deep"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/merge"
	"github.com/sortshuffle/sortshuffle/sorter/packed"
	"github.com/sortshuffle/sortshuffle/spill"
)

// combining is the base writer's buffer for a map-side combine.
type combining[V, A any] struct {
	batchValues[V]
	create func(V) A
	add    func(A, V) A
	t      *mapTask
	table  table[A]
	scale  *scale[A] // nil if accumulators hold no pointers
	stages stages[A]
	tree   *merge.Tree
	buf    []byte
}

// planCombining does once what all of a shuffle's map tasks need.
func planCombining[V, A any](value codec.Serializer[V], a Aggregator[V, A]) func(*mapTask) *batchValues[V] {
	weighValue, weighAcc := deep.Weigher[V](), deep.Weigher[A]()
	hashValues := deep.BatchHasher[V]()
	return func(t *mapTask) *batchValues[V] {
		c := &combining[V, A]{
			create: a.Create, add: a.Add, t: t,
			table: newTable[A](t.env.Memory), stages: merging(a.Serializer, a.Merge), tree: merge.NewTree(nil),
		}
		c.shared, c.private, c.weigh, c.hash = !deep.Flat[V](), value.Private(), weighValue, hashValues
		t.batch.capacity = int(min(max(batchBytes/max(memory.SizeOf[V](1), memory.SizeOf[entry[A]](1)), 1), batchSize))
		t.batch.reset(t.untilForced())
		c.values = memory.Make[V](&t.env.Memory.Work, t.batch.capacity).Items
		if !deep.Flat[A]() {
			c.scale, t.grows = &scale[A]{task: t.env.Memory, weigh: weighAcc}, true
		}
		t.buffer, t.export, t.merge.Records = c, newExporter(t, c.stages.value), c.mergeSpills
		return &c.batchValues
	}
}

func (c *combining[V, A]) take(b *batch) error {
	c.table.lookUp(b)
	c.t.totals.Digest += c.digest(b)
	for i := range b.count {
		number, made := c.table.likely[i], false
		e := c.table.entry(number)
		if !e.key.is(&c.table.keys[i]) {
			number, made = c.table.find(b, i)
			e = c.table.entry(number)
		}
		if made {
			e.acc = c.create(c.values[i])
		} else {
			e.acc = c.add(e.acc, c.values[i])
		}
		if c.t.buffered++; c.scale != nil && !c.scale.update(number, &e.acc, c.weights[i]) {
			if err := c.t.spill(false); err != nil {
				return err
			}
			c.table.start()
		}
	}
	if c.shared {
		clear(c.values[:b.count])
	}
	if !c.table.reserve() {
		return c.t.spill(false)
	}
	return nil
}

func (c *combining[V, A]) drain(w *spill.Writer) error {
	if c.scale != nil {
		defer c.scale.reset()
	}
	return c.table.drain(packed.Sort{Ctx: c.t.env.Ctx}, c.t.partition, func(partition int, key []byte, acc A) (err error) {
		if c.buf, err = c.stages.value.Append(c.buf[:0], acc); err != nil {
			return fmt.Errorf("encoding a combined value: %w", err)
		}
		return c.put(w, partition, key, c.buf)
	})
}

// mergeSpills combines again, across one partition's sorted spills.
func (c *combining[V, A]) mergeSpills(w *spill.Writer, partition int, cursors []record.Cursor) error {
	for i := range cursors {
		cursors[i] = c.stages.before(cursors[i])
	}
	return record.Each(c.stages.after(c.t.env.Ctx, c.tree.Merge(cursors)), func(key, value []byte) error { return c.put(w, partition, key, value) })
}

// put keeps the counts of the run that is written last, since that becomes the output.
func (c *combining[V, A]) put(w *spill.Writer, partition int, key, value []byte) error {
	if c.t.export.sealer != w.Sealer {
		c.t.totals.Records, c.t.totals.RawBytes = 0, 0
	}
	w.Saw(len(key) + len(value))
	_, err := c.t.export.put(w.Sealer, partition, key, value)
	return err
}

// batchValues are the values of a batch that is to be combined, which are not encoded.
type batchValues[V any] struct {
	values  []V
	weights [batchSize]int64
	hashes  [batchSize]uint64
	shared  bool // values hold pointers, through which the caller could change them later
	private codec.Serializer[V]
	weigh   func(*V) int64
	hash    func(values []V, hashes []uint64)
	encoded []byte
}

// unshare copies the batch's next value, through its serializer.
func (v *batchValues[V]) unshare(b *batch) (err error) {
	if v.encoded, err = v.private.Append(v.encoded[:0], v.values[b.count]); err != nil {
		return err
	}
	if err := record.CheckSize(nil, v.encoded); err != nil {
		return err
	}
	return v.decode(b, v.encoded)
}

// decode sets the batch's next value.
func (v *batchValues[V]) decode(b *batch, encoded []byte) (err error) {
	value := &v.values[b.count]
	*value, err = v.private.Decode(encoded)
	if err != nil || !v.shared {
		return err
	}
	v.weights[b.count] = v.weigh(value)
	b.weigh(v.weights[b.count])
	if v.private.Relocatable() {
		v.hashes[b.count] = xxh3.Hash(encoded)
	} else { // its encoding depends on the values before it
		v.hash(v.values[b.count:][:1], v.hashes[b.count:])
	}
	return nil
}
