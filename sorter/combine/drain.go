package combine

import (
	"context"
	"fmt"
	"slices"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/sorter/packed"
)

// Sorted returns the keys and their encoded accumulators, by partition and then by key.
// Resolve gives each key its final partition. Afterwards the buffer must be reset.
func (b *Buffer[V, A]) Sorted(ctx context.Context, resolve func(partition int, key []byte) (int, error)) (record.Cursor, error) {
	t := &b.table
	c := &cursor[A]{table: t, accumulator: b.Accumulator, sort: packed.Sort{Ctx: ctx, Key: t.key}, out: record.NewBuilder(&t.mem.Work)}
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
		partition, err := resolve(t.entry(uint32(ref)).key.partition(), t.key(ref))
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
		bytes := append(c.out.Begin(), c.key(ref)...)
		c.out.EndKey(bytes, c.partition)
		bytes, err := c.accumulator.Append(bytes, c.entry(uint32(ref)).acc)
		if err != nil {
			return nil, fmt.Errorf("encoding a combined value: %w", err)
		}
		full = c.out.End(bytes)
	}
	return c.out.Yield()
}

func (c *cursor[A]) sortPartition() error {
	partition, n := c.entries[0].Prefix, 1
	for n < len(c.entries) && c.entries[n].Prefix == partition {
		n++
	}
	c.partition, c.left = int(partition), n
	c.prefetchAll(c.entries[:n])
	return c.sort.ByKey(c.entries[:n], c.scratch[:n])
}

// prefetchAll brings entries into the cache, as many as will stay there.
func (t *table[A]) prefetchAll(entries []packed.Entry) {
	const most = 1 << 16
	var numbers [record.BatchSize]uint32
	for some := range slices.Chunk(entries[:min(len(entries), most)], record.BatchSize) {
		for i, e := range some {
			numbers[i] = uint32(e.Ref)
		}
		t.prefetch(numbers[:len(some)])
	}
}
