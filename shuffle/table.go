package shuffle

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"math/rand/v2"

	"github.com/zeebo/xxh3"

	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/sorter/packed"
)

// A table maps a partition and a key to an accumulator.
//
// Entries lie in the order of their making, so frequent keys, which come early, share cache lines.
// An open-addressed index of 32-bit slots finds them: each has an entry's number in its low bits,
// where zero means none, and more bits of the hash above that.
type table[A any] struct {
	task      *memory.Task
	seed      [3]uint64 // random, and so unrelated to the partitioner and to any input
	slots     memory.Array[uint32]
	lastSlots int
	chunks    []memory.Array[entry[A]]
	chunkBits uint
	next      uint32 // the next entry's number
	longKeys  packed.Pages
	grew      bool

	// Of the batch at hand:
	keys    [batchSize]tableKey
	hashes  [batchSize]uint32
	likely  [batchSize]uint32 // entry numbers
	touched uint32
}

type entry[A any] struct {
	key tableKey
	acc A
}

const (
	minSlots = 1 << 10
	maxSlots = 1 << 28
)

func newTable[A any](task *memory.Task) table[A] {
	return table[A]{task: task, seed: [3]uint64{rand.Uint64(), rand.Uint64(), rand.Uint64()}, longKeys: packed.NewPages(task)}
}

// lookUp prepares find for a batch. It loads the slots and then the entries that the keys
// will likely need, in loops of their own, so that the cache misses overlap.
func (t *table[A]) lookUp(b *batch) {
	if t.next == 0 {
		t.start()
	}
	for i := range b.spans[:b.count] {
		span := &b.spans[i]
		last := uint64(uint32(span.Partition)) << 32
		var first, second uint64
		if n := span.KeyEnd - span.Start; n <= inlineKey {
			key, mask := (*tableKey)(b.bytes[span.Start:span.Start+len(tableKey{})]), firstBytes(n)
			first, second = key.word(0)&mask[0], key.word(1)&mask[1]
			last |= key.word(2)&mask[2] | uint64(n)<<24
		} else {
			first = xxh3.HashSeed(b.key(i), t.seed[0])
			last |= longKey << 24
		}
		t.keys[i].set(first, second, last)
		t.hashes[i] = hashWords(&t.seed, first, second, last)
	}
	t.guess(t.hashes[:b.count])
}

// guess notes the entry that each hash likely stands for, and brings it into the cache.
// The loops that wait for memory do nothing else, so that many of their loads are in flight at once.
func (t *table[A]) guess(hashes []uint32) {
	slots, mask := t.slots.Items, uint32(len(t.slots.Items)-1)
	var touched uint32
	for _, hash := range hashes {
		touched += slots[hash&mask]
	}
	t.touched = touched
	for i, hash := range hashes {
		first, slot := slots[hash&mask], slots[(hash+1)&mask]
		if first^hash <= mask {
			slot = first
		}
		if slot ^= hash &^ mask; slot > mask {
			slot = 0
		}
		t.likely[i] = slot
	}
	t.touch(t.likely[:len(hashes)])
}

// touch brings up to batchSize entries into the cache.
func (t *table[A]) touch(numbers []uint32) {
	var entries [batchSize]*entry[A]
	chunks, shift := t.chunks, t.chunkBits&31
	for i, number := range numbers {
		entries[i] = &chunks[number>>shift].Items[number&(1<<shift-1)]
	}
	var touched uint32
	for _, e := range entries[:len(numbers)] {
		touched += uint32(e.key[0])
	}
	t.touched = touched
}

func (t *table[A]) entry(number uint32) *entry[A] {
	return &t.chunks[number>>(t.chunkBits&31)].Items[number&(1<<(t.chunkBits&31)-1)]
}

func (t *table[A]) key(ref packed.Pointer) []byte {
	k := &t.entry(uint32(ref)).key
	if k.long() {
		return t.longKeys.Item(packed.Pointer(k.word(1)))
	}
	return k[:k[inlineKey]]
}

// find returns the number of the entry for a batch's i-th key, and whether it has just been made.
func (t *table[A]) find(b *batch, i int) (number uint32, made bool) {
	k, hash := &t.keys[i], t.hashes[i]
	slots, mask := t.slots.Items, uint32(len(t.slots.Items)-1)
	for at := hash & mask; ; at = (at + 1) & mask {
		slot := slots[at]
		if slot == 0 {
			slots[at] = hash&^mask | t.next
			return t.insert(k, b.key(i)), true
		}
		if slot^hash > mask {
			continue
		}
		other := &t.entry(slot & mask).key
		if k.is(other) || k.long() && other.word(0) == k.word(0) && other.word(2) == k.word(2) && bytes.Equal(t.key(packed.Pointer(slot&mask)), b.key(i)) {
			return slot & mask, false
		}
	}
}

func (t *table[A]) insert(k *tableKey, long []byte) uint32 {
	number := t.next
	if t.next++; int(number>>t.chunkBits) == len(t.chunks) {
		t.addChunk()
	}
	e := t.entry(number)
	if e.key = *k; k.long() {
		if !t.longKeys.Fits(len(long)) {
			t.longKeys.Force(len(long))
			t.grew = true
		}
		at, item := t.longKeys.Add(len(long))
		copy(item, long)
		binary.LittleEndian.PutUint64(e.key[8:], uint64(at))
	}
	return number
}

// addChunk also sets aside the two arrays in which the chunk's entries will be sorted.
func (t *table[A]) addChunk() {
	t.chunks = append(t.chunks, memory.Make[entry[A]](&t.task.Records, 1<<t.chunkBits))
	t.task.Records.Promise(t.sortBytes(1))
	t.grew = true
}

func (t *table[A]) sortBytes(chunks int) int64 {
	return 2 * memory.SizeOf[packed.Entry](chunks<<t.chunkBits)
}

func (t *table[A]) start() {
	perChunk := int64(packed.PageSize(t.task)) / memory.SizeOf[entry[A]](1)
	t.chunkBits, t.next = uint(bits.Len64(uint64(perChunk/2))), 1
	t.addChunk()
	t.entry(0).key[inlineKey] = longKey // so that no short key is it
	clear(t.likely[:])
	size := max(t.lastSlots, minSlots) // a task that has filled the table once will likely do so again
	for size > minSlots && !t.task.Fits(4*memory.SizeOf[uint32](size)) {
		size /= 2
	}
	t.index(size)
}

// reserve makes the index large enough for another batch, or reports that the task must spill first.
func (t *table[A]) reserve() bool {
	if t.grew && !t.task.Fits(0) {
		return false
	}
	t.grew = false
	switch needed, size := int(t.next)+batchSize, len(t.slots.Items); {
	case needed <= size/2:
	case size < maxSlots && t.task.Fits(memory.SizeOf[uint32](size)):
		t.index(2 * size)
	case needed > size/4*3:
		return false
	}
	return true
}

// index makes the index anew, from the entries.
func (t *table[A]) index(size int) {
	t.slots.Free()
	t.slots = memory.Make[uint32](&t.task.Records, size)
	slots, mask := t.slots.Items, uint32(size-1)
	clear(slots)
	for number := uint32(1); number < t.next; number++ {
		k := &t.entry(number).key
		second := k.word(1)
		if k.long() {
			second = 0
		}
		hash := hashWords(&t.seed, k.word(0), second, k.word(2))
		i := hash & mask
		for slots[i] != 0 {
			i = (i + 1) & mask
		}
		slots[i] = hash&^mask | number
	}
}
