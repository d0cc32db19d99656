package shuffle

import (
	"fmt"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/deep"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/merge"
	"github.com/sortshuffle/sortshuffle/sorter/packed"
	"github.com/sortshuffle/sortshuffle/spill"
)

// A combiner is the base writer's buffer for a map-side combine, whatever the accumulator's type.
type combiner[V any] interface {
	buffer
	// add spills by itself when it must.
	add(partition int, key []byte, value V) error
}

const (
	// Records wait in a batch, so that the cache misses of their lookups overlap.
	batchSize  = 64
	batchBytes = 16 << 10
)

type combining[V, A any] struct {
	Aggregator[V, A]
	t      *mapTask
	table  table[A]
	stages stages[A]
	tree   *merge.Tree

	batch    [batchSize]waiting[V]
	waiting  int
	longKeys []byte // of the batch
	weight   int64  // of the batch's values
	touched  byte

	cloner *cloner[V] // nil if values hold no pointers
	scale  *scale[A]  // nil if accumulators hold none
	buf    []byte
}

type waiting[V any] struct {
	key     tableKey
	longEnd int
	weight  int64
	value   V
}

// newCombiners plans once for all of a shuffle's map tasks.
func newCombiners[V, A any](value codec.Serializer[V], a Aggregator[V, A]) func(*mapTask) combiner[V] {
	weighValue, weighAcc := deep.Weigher[V](), deep.Weigher[A]()
	return func(t *mapTask) combiner[V] {
		c := &combining[V, A]{Aggregator: a, t: t, table: newTable[A](t.Memory), stages: merging(a.Serializer, a.Merge), tree: merge.NewTree(nil)}
		if !deep.Flat[V]() {
			c.cloner = &cloner[V]{private: value.Private(), weigh: weighValue}
		}
		if !deep.Flat[A]() {
			c.scale = &scale[A]{weigh: weighAcc}
		}
		t.export, t.merge.Records = newExporter(t, c.stages.value), c.mergeSpills
		return c
	}
}

func (c *combining[V, A]) add(partition int, key []byte, value V) (err error) {
	w := &c.batch[c.waiting]
	if len(key) > inlineKey {
		if err := record.CheckSize(key, nil); err != nil {
			return err
		}
		c.longKeys = append(c.longKeys, key...)
	}
	c.table.pack(&w.key, partition, key)
	w.longEnd, w.value = len(c.longKeys), value
	if c.cloner != nil {
		if w.weight, err = c.cloner.clone(&w.value); err != nil {
			return err
		}
		c.weight += w.weight
	}
	c.waiting++
	if c.t.buffered++; c.t.buffered == c.t.spillAt {
		return c.t.spill(true)
	}
	if c.waiting == batchSize || int64(len(c.longKeys))+c.weight > batchBytes {
		if !c.settle() {
			return c.t.spill(false)
		}
	}
	return nil
}

// settle moves the batch into the table, and reports whether the task has room for another.
func (c *combining[V, A]) settle() bool {
	t, batch := &c.table, c.batch[:c.waiting]
	if t.next == 0 {
		t.reserve(batchSize)
	}
	var hashes, found [batchSize]uint32
	slots := t.slots.Items
	mask := uint32(len(slots) - 1)
	for i := range batch {
		hashes[i] = t.hash(&batch[i].key)
	}
	for i := range batch {
		found[i] = slots[hashes[i]&mask]
	}
	var touched byte
	for i := range batch {
		number := found[i] & mask
		if (found[i]^hashes[i])&^mask != 0 {
			number = 0
		}
		touched += t.entry(number).key[0]
	}
	c.touched = touched

	longStart := 0
	for i := range batch {
		w := &batch[i]
		number, made := t.find(&w.key, hashes[i], c.longKeys[longStart:w.longEnd])
		longStart = w.longEnd
		e := t.entry(number)
		if made {
			e.acc = c.Create(w.value)
		} else {
			e.acc = c.Add(e.acc, w.value)
		}
		if c.scale != nil {
			c.scale.update(number, &e.acc, w.weight)
		}
	}
	if c.cloner != nil {
		clear(batch)
	}
	c.waiting, c.longKeys, c.weight = 0, c.longKeys[:0], 0

	grew := t.grew || c.scale != nil
	t.grew = false
	if c.scale != nil {
		c.scale.charge(c.t.Memory)
	}
	return (!grew || c.t.Memory.Fits(0)) && t.reserve(batchSize)
}

func (c *combining[V, A]) drain(w *spill.Writer) error {
	c.settle()
	if c.scale != nil {
		defer c.scale.reset(c.t.Memory)
	}
	sort := packed.Sort{Ctx: c.t.Ctx, Cores: c.t.Memory.Cores()}
	return c.table.drain(sort, func(partition int, key []byte, acc A) (err error) {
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
	return record.Each(c.stages.after(c.tree.Merge(cursors)), func(key, value []byte) error { return c.put(w, partition, key, value) })
}

// put keeps the totals of the run that is written last, since that becomes the output.
func (c *combining[V, A]) put(w *spill.Writer, partition int, key, value []byte) error {
	if c.t.export.sealer != w.Sealer {
		c.t.totals = index.Totals{}
	}
	w.Saw(len(key) + len(value))
	return c.t.export.put(w.Sealer, partition, key, value)
}

// A cloner copies values through their serializer, since the caller may reuse what it passed.
type cloner[V any] struct {
	private codec.Serializer[V]
	weigh   func(*V) int64
	buf     []byte
}

func (c *cloner[V]) clone(value *V) (weight int64, err error) {
	if c.buf, err = c.private.Append(c.buf[:0], *value); err == nil {
		if err = record.CheckSize(nil, c.buf); err == nil {
			*value, err = c.private.Decode(c.buf)
		}
	}
	if err != nil {
		return 0, fmt.Errorf("encoding a value: %w", err)
	}
	return c.weigh(value), nil
}
