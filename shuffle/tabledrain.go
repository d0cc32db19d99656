package shuffle

import (
	"cmp"
	"slices"

	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/sorter/packed"
)

// drain empties the table through put, by partition and then key.
func (t *table[A]) drain(s packed.Sort, resolve func(int, []byte) (int, error), put func(partition int, key []byte, acc A) error) error {
	if t.next == 0 {
		return nil
	}
	t.lastSlots = len(t.slots.Items)
	t.slots.Free()
	t.task.Records.Promise(-t.sortBytes(len(t.chunks)))
	room := len(t.chunks) << t.chunkBits
	first, second := memory.Make[packed.Entry](&t.task.Records, room), memory.Make[packed.Entry](&t.task.Records, room)
	defer t.reset()
	defer first.Free()
	defer second.Free()
	entries, scratch := first.Items[:t.next-1], second.Items[:t.next-1]
	for i := range entries {
		ref := packed.Pointer(i + 1)
		partition, err := resolve(t.entry(uint32(ref)).key.partition(), t.key(ref))
		if i%1024 == 0 {
			err = cmp.Or(err, s.Ctx.Err())
		}
		if err != nil {
			return err
		}
		entries[i] = packed.Entry{Prefix: uint64(partition), Ref: ref}
	}
	s.Key = t.key
	if err := s.ByPrefix(entries, scratch); err != nil {
		return err
	}
	for len(entries) > 0 {
		partition, n := entries[0].Prefix, 1
		for n < len(entries) && entries[n].Prefix == partition {
			n++
		}
		t.touchAll(entries[:n])
		if err := s.ByKey(entries[:n], scratch[:n]); err != nil {
			return err
		}
		for _, e := range entries[:n] {
			if err := put(int(partition), t.key(e.Ref), t.entry(uint32(e.Ref)).acc); err != nil {
				return err
			}
		}
		entries = entries[n:]
	}
	return nil
}

// touchAll brings entries into the cache, as many as will stay there.
func (t *table[A]) touchAll(entries []packed.Entry) {
	const most = 1 << 16
	var numbers [batchSize]uint32
	for some := range slices.Chunk(entries[:min(len(entries), most)], batchSize) {
		for i, e := range some {
			numbers[i] = uint32(e.Ref)
		}
		t.touch(numbers[:len(some)])
	}
}

func (t *table[A]) reset() {
	for i := range t.chunks {
		t.chunks[i].Free()
	}
	t.longKeys.Reset()
	t.chunks, t.next = t.chunks[:0], 0
}
