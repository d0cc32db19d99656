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
	chunks    []memory.Array[entry[A]]
	chunkBits uint
	next      uint32 // the next entry's number
	longKeys  packed.Pages
	grew      bool
}

type entry[A any] struct {
	key tableKey
	acc A
}

// A tableKey has a key of up to inlineKey bytes padded with zeros, its length, and the partition.
// For a longer key it has the key's hash, then where the key lies, and longKey for the length.
type tableKey [24]byte

const (
	inlineKey   = 19
	longKey     = 0xff
	partitionAt = inlineKey + 1

	minSlots = 1 << 10
	maxSlots = 1 << 28
)

func (k *tableKey) word(i int) uint64     { return binary.LittleEndian.Uint64(k[8*i:]) }
func (k *tableKey) long() bool            { return k[inlineKey] == longKey }
func (k *tableKey) partition() int        { return int(binary.LittleEndian.Uint32(k[partitionAt:])) }
func (k *tableKey) place() packed.Pointer { return packed.Pointer(k.word(1)) }

func newTable[A any](task *memory.Task) table[A] {
	return table[A]{task: task, seed: [3]uint64{rand.Uint64(), rand.Uint64(), rand.Uint64()}, longKeys: packed.NewPages(task)}
}

// pack fills in k.
func (t *table[A]) pack(k *tableKey, partition int, key []byte) {
	*k = tableKey{}
	if len(key) <= inlineKey {
		k[inlineKey] = byte(copy(k[:], key))
	} else {
		binary.LittleEndian.PutUint64(k[:], xxh3.HashSeed(key, t.seed[0]))
		k[inlineKey] = longKey
	}
	binary.LittleEndian.PutUint32(k[partitionAt:], uint32(partition))
}

func (t *table[A]) hash(k *tableKey) uint32 {
	second := k.word(1)
	if k.long() {
		second = 0
	}
	hi, lo := bits.Mul64(k.word(0)^t.seed[0], second^t.seed[1])
	hi, lo = bits.Mul64(hi^lo^k.word(2), t.seed[2]|1)
	return uint32((hi ^ lo) * 0x9e3779b97f4a7c15 >> 32)
}

func (t *table[A]) entry(number uint32) *entry[A] {
	return &t.chunks[number>>(t.chunkBits&31)].Items[number&(1<<(t.chunkBits&31)-1)]
}

func (t *table[A]) key(ref packed.Pointer) []byte {
	k := &t.entry(uint32(ref)).key
	if k.long() {
		return t.longKeys.Item(k.place())
	}
	return k[:k[inlineKey]]
}

// find returns the number of a key's entry, and whether it has just been made. Only a long key needs its bytes.
func (t *table[A]) find(k *tableKey, hash uint32, long []byte) (number uint32, made bool) {
	slots := t.slots.Items
	mask := uint32(len(slots) - 1)
	for i := hash & mask; ; i = (i + 1) & mask {
		slot := slots[i]
		if slot == 0 {
			slots[i] = hash&^mask | t.next
			return t.insert(k, long), true
		}
		if (slot^hash)&^mask != 0 {
			continue
		}
		other := &t.entry(slot & mask).key
		if other.word(0) == k.word(0) && other.word(2) == k.word(2) &&
			(!k.long() && other.word(1) == k.word(1) || k.long() && bytes.Equal(t.longKeys.Item(other.place()), long)) {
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

// reserve makes the index large enough for n more entries, or reports that the task has no room for that.
func (t *table[A]) reserve(n int) bool {
	size := len(t.slots.Items)
	if size == 0 {
		perChunk := int64(packed.PageSize(t.task)) / memory.SizeOf[entry[A]](1)
		t.chunkBits, t.next = uint(bits.Len64(uint64(perChunk/2))), 1
		t.addChunk()
		t.index(minSlots)
		return true
	}
	switch needed := int(t.next) + n; {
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
		hash := t.hash(&t.entry(number).key)
		i := hash & mask
		for slots[i] != 0 {
			i = (i + 1) & mask
		}
		slots[i] = hash&^mask | number
	}
}

// drain empties the table through put, by partition and then key.
func (t *table[A]) drain(s packed.Sort, put func(partition int, key []byte, acc A) error) error {
	t.slots.Free()
	t.task.Records.Promise(-t.sortBytes(len(t.chunks)))
	room := len(t.chunks) << t.chunkBits
	first, second := memory.Make[packed.Entry](&t.task.Records, room), memory.Make[packed.Entry](&t.task.Records, room)
	defer t.reset()
	defer first.Free()
	defer second.Free()
	entries, scratch := first.Items[:t.next-1], second.Items[:t.next-1]
	for i := range entries {
		entries[i] = packed.Entry{Prefix: uint64(t.entry(uint32(i + 1)).key.partition()), Ref: packed.Pointer(i + 1)}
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

func (t *table[A]) reset() {
	for i := range t.chunks {
		t.chunks[i].Free()
	}
	t.longKeys.Reset()
	t.chunks, t.next = t.chunks[:0], 0
}
