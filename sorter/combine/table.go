package combine

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
	"unsafe"

	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/sorter/packed"
)

// A table maps a partition and a key to an accumulator.
//
// Entries lie in the order of their making, so frequent keys, which come early, share cache lines.
type table[A any] struct {
	hashIndex
	mem            *memory.Consumer
	lastSlots      int
	chunks         []memory.Array[entry[A]]
	chunkBits      uint
	next           uint32 // the next entry's number
	longKeys       packed.Pages
	grew           bool  // since the task last had room
	promised       int64 // for sorting
	measured, most int   // the entries that capacity last went by, and its result
	sorting        [2]memory.Array[packed.Entry]
}

type entry[A any] struct {
	key tableKey
	acc A
}

// has reports whether the entry has a key that is short.
func (e *entry[A]) has(k *tableKey) bool {
	// In parts, which the compiler compares without a call.
	return [16]byte(e.key[:16]) == [16]byte(k[:16]) && [8]byte(e.key[16:]) == [8]byte(k[16:]) && k[inlineKey] != longKey
}

const (
	minSlots = 1 << 10
	maxSlots = 1 << 28

	cacheLine = 64
)

func newTable[A any](mem *memory.Consumer) table[A] {
	seed := [3]uint64{rand.Uint64(), rand.Uint64(), rand.Uint64()}
	return table[A]{hashIndex: hashIndex{seed: seed}, mem: mem, longKeys: packed.NewPages(mem)}
}

// prefetch brings up to record.BatchSize entries into the cache.
func (t *table[A]) prefetch(numbers []uint32) {
	var entries [record.BatchSize]*entry[A]
	chunks, shift := t.chunks, t.chunkBits&31
	for i, number := range numbers {
		entries[i] = &chunks[number>>shift].Items[number&(1<<shift-1)]
	}
	var loaded uint32
	for _, e := range entries[:len(numbers)] {
		loaded += uint32(e.key[0])
		if size := unsafe.Sizeof(*e); cacheLine%size != 0 { // it may reach into the next line
			loaded += uint32(*(*byte)(unsafe.Add(unsafe.Pointer(e), min(size, cacheLine)-1)))
		}
	}
	t.loaded = loaded
}

func (t *table[A]) entry(number uint32) *entry[A] {
	return &t.chunks[number>>(t.chunkBits&31)].Items[number&(1<<(t.chunkBits&31)-1)]
}

func (t *table[A]) key(ref packed.Pointer) []byte {
	k := &t.entry(uint32(ref)).key
	if k[inlineKey] == longKey {
		return t.longKeys.Item(packed.Pointer(k.word(1)))
	}
	return k[:k[inlineKey]]
}

// find returns the number of the entry for the i-th key that was looked up, and whether it has just been made.
func (t *table[A]) find(i int, key []byte) (number uint32, made bool) {
	k, hash := &t.keys[i], t.hashes[i]
	slots, mask := t.slots.Items, uint32(len(t.slots.Items)-1)
	for at := hash & mask; ; at = (at + 1) & mask {
		slot := slots[at]
		if slot == 0 {
			slots[at] = hash&^mask | t.next
			return t.insert(k, key), true
		}
		if slot^hash > mask {
			continue
		}
		other := t.entry(slot & mask)
		if other.has(k) || k.long() && k.mayBe(&other.key) && bytes.Equal(t.key(packed.Pointer(slot&mask)), key) {
			return slot & mask, false
		}
	}
}

func (t *table[A]) insert(k *tableKey, long []byte) uint32 {
	number := t.next
	t.next++
	if int(number>>t.chunkBits) == len(t.chunks) {
		t.addChunk()
	}
	e := t.entry(number)
	e.key = *k
	if k[inlineKey] == longKey {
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
	t.chunks = append(t.chunks, memory.Make[entry[A]](&t.mem.Records, 1<<t.chunkBits))
	t.promise(t.promised + 2*memory.SizeOf[packed.Entry](1<<t.chunkBits))
	t.grew = true
}

func (t *table[A]) promise(total int64) {
	t.mem.Records.Promise(total - t.promised)
	t.promised = total
}

func (t *table[A]) start() {
	perChunk := int64(packed.PageSize(t.mem)) / memory.SizeOf[entry[A]](1)
	t.chunkBits, t.next = uint(bits.Len64(uint64(perChunk/2))), 1
	t.addChunk()
	t.entry(0).key[inlineKey] = longKey // so that no short key is it
	size := max(t.lastSlots, minSlots)  // a task that has filled the table once will likely do so again
	for size > minSlots && !t.mem.Fits(4*memory.SizeOf[uint32](size)) {
		size /= 2
	}
	t.index(size)
}

// capacity returns about how many entries the task has room for. It goes by the table when nothing has passed that by.
func (t *table[A]) capacity() int {
	if allocated := len(t.chunks) << t.chunkBits; allocated != t.measured {
		held := float64(t.mem.Held())
		t.measured, t.most = allocated, int(min(float64(allocated)*(held+float64(t.mem.Room()))/held, maxSlots))
	}
	return t.most
}

// reserve makes the index large enough for another batch, or reports that the task must spill first.
func (t *table[A]) reserve() bool {
	if t.next == 0 {
		t.start()
		return true
	}
	if t.grew && !t.mem.Fits(0) {
		return false
	}
	t.grew = false
	switch needed, size := int(t.next)+record.BatchSize, len(t.slots.Items); {
	case needed <= size/2:
	case size < maxSlots && t.mem.Fits(memory.SizeOf[uint32](size)):
		t.index(2 * size)
	case needed > size/4*3:
		return false
	}
	return true
}

// index makes the index anew, from the entries.
func (t *table[A]) index(size int) {
	t.slots.Free()
	t.slots = memory.Make[uint32](&t.mem.Records, size)
	clear(t.slots.Items)
	for first := uint32(1); first < t.next; first += record.BatchSize {
		hashes := t.hashes[:min(t.next-first, record.BatchSize)]
		for i := range hashes {
			hashes[i] = t.hashOfEntry(&t.entry(first + uint32(i)).key)
		}
		t.place(first, hashes)
	}
}

func (t *table[A]) reset() {
	t.freeIndex()
	t.promise(0)
	t.sorting[0].Free()
	t.sorting[1].Free()
	for i := range t.chunks {
		t.chunks[i].Free()
	}
	t.longKeys.Reset()
	t.chunks, t.next, t.measured = t.chunks[:0], 0, 0
}

func (t *table[A]) freeIndex() {
	t.lastSlots = cmp.Or(len(t.slots.Items), t.lastSlots)
	t.slots.Free()
}
