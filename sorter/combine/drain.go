package combine

import (
	"context"
	"fmt"
	"slices"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/sorter/packed"
)

// Drain writes the records by partition: the table's as recode leaves them, which unless Partly is set are
// in the order of their keys, and then those that passed it by. Afterwards the buffer must be reset.
func (b *Buffer[V, A]) Drain(ctx context.Context, w *block.Writer, recode func(record.Cursor) record.Cursor) error {
	sorted, err := b.sorted(ctx)
	if err != nil {
		return err
	}
	return b.drainAfter(ctx, recode(sorted), w)
}

// sorted returns the table's keys and their encoded accumulators, by partition and then by key.
func (b *Buffer[V, A]) sorted(ctx context.Context) (record.Cursor, error) {
	t := &b.table
	c := &cursor[A]{table: t, byKey: !b.Partly, accumulator: b.Accumulator, sort: packed.Sort{Ctx: ctx, Key: t.key}, out: record.NewBuilder(&t.mem.Work)}
	if t.next == 0 {
		return c, nil
	}
	t.freeIndex()
	t.promise(0)
	for i := range t.sorting {
		t.sorting[i] = memory.Make[packed.Entry](&t.mem.Records, len(t.chunks)<<t.chunkBits)
	}
	c.entries, c.scratch = t.sorting[0].Items[:t.next-1], t.sorting[1].Items[:t.next-1]
	for i := range c.entries {
		if i%1024 == 0 && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		ref := packed.Pointer(i + 1)
		partition, err := b.Resolve(t.entry(uint32(ref)).key.partition(), t.key(ref))
		if err != nil {
			return nil, err
		}
		c.entries[i] = packed.Entry{Prefix: uint64(partition), Ref: ref}
	}
	return c, c.sort.ByPrefix(c.entries, c.scratch)
}

// A cursor sorts each partition when it gets there, so that its entries are still in the cache as they are encoded.
type cursor[A any] struct {
	*table[A]
	byKey            bool
	accumulator      codec.Serializer[A]
	sort             packed.Sort
	entries, scratch []packed.Entry
	partition        int
	left             int // entries of that partition
	out              record.Builder
}

func (c *cursor[A]) Next() (*record.Batch, error) {
	c.out.Reset(record.BatchSize)
	for full := false; !full && len(c.entries) > 0; {
		if c.left == 0 {
			if err := c.sortPartition(); err != nil {
				return nil, err
			}
		}
		ref := c.entries[0].Ref
		c.entries = c.entries[1:]
		c.left--
		var err error
		if full, err = appendRecord(&c.out, c.partition, c.key(ref), c.accumulator, c.entry(uint32(ref)).acc); err != nil {
			return nil, err
		}
	}
	return c.out.Yield()
}

func appendRecord[A any](out *record.Builder, partition int, key []byte, serializer codec.Serializer[A], acc A) (full bool, err error) {
	bytes := append(out.Begin(), key...)
	out.EndKey(bytes, partition)
	if bytes, err = serializer.Append(bytes, acc); err != nil {
		return false, fmt.Errorf("encoding a combined value: %w", err)
	}
	return out.End(bytes), nil
}

func (c *cursor[A]) sortPartition() error {
	partition, n := c.entries[0].Prefix, 1
	for n < len(c.entries) && c.entries[n].Prefix == partition {
		n++
	}
	c.partition, c.left = int(partition), n
	c.prefetchAll(c.entries[:n])
	if !c.byKey {
		return nil
	}
	return c.sort.ByKey(c.entries[:n], c.scratch[:n])
}

// prefetchAll brings entries and their long keys into the cache, as many as will stay there.
func (t *table[A]) prefetchAll(entries []packed.Entry) {
	const most = 1 << 16
	var numbers [record.BatchSize]uint32
	long := make([]packed.Pointer, 0, record.BatchSize)
	for some := range slices.Chunk(entries[:min(len(entries), most)], record.BatchSize) {
		for i, e := range some {
			numbers[i] = uint32(e.Ref)
		}
		t.prefetch(numbers[:len(some)])
		long = long[:0]
		for _, number := range numbers[:len(some)] {
			if k := &t.entry(number).key; k.long() {
				long = append(long, packed.Pointer(k.word(1)))
			}
		}
		t.longKeys.Prefetch(long)
	}
}
