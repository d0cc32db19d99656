package column

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/sortshuffle/sortshuffle/internal/record"
)

// maxEntries is the most different values that a column stores as codes.
const maxEntries = 255

// A dictionary gives codes to a vector's values, for as long as most of them are repeats.
type dictionary struct {
	slots   [1 << slotBits]uint8 // open-addressed: a code plus one, or zero
	keys    [maxEntries + 1]key  // by that
	entries []int64              // by code: the first value that had it
}

const slotBits = 10

// A key stands for a number, for a text of up to 23 bytes, or for the hash of a longer text.
type key struct{ a, b, c uint64 }

const keyBytes = 24

func (k key) slot() uint {
	return uint((k.a ^ bits.RotateLeft64(k.b, 23) ^ bits.RotateLeft64(k.c, 43)) * record.Odd1 >> (64 - slotBits))
}

func (d *dictionary) reset() {
	clear(d.slots[:])
	d.entries = d.entries[:0]
}

// guess returns the code of a key that is in its first slot, as most are, or else -1.
func (d *dictionary) guess(k key) int64 {
	found := d.slots[k.slot()]
	if other := &d.keys[found]; (other.a^k.a)|(other.b^k.b)|(other.c^k.c) != 0 {
		return -1
	}
	return int64(found) - 1
}

// code returns the code of a vector's i-th value, or -1 if the vector has too many different ones.
func (d *dictionary) code(k key, vector []int64, i int) int64 {
	const grace = 16 // values that may all differ before any repeats
	return d.add(k, vector[i], min(maxEntries, grace+i/2, len(vector)/2))
}

// add returns a key's code. A new key gets the next one, for that entry, or -1 if there are so many already.
func (d *dictionary) add(k key, entry int64, most int) int64 {
	slot := k.slot()
	for ; d.slots[slot] != 0; slot = (slot + 1) % uint(len(d.slots)) {
		if d.keys[d.slots[slot]] == k {
			return int64(d.slots[slot]) - 1
		}
	}
	code := len(d.entries)
	if code >= most {
		return -1
	}
	d.slots[slot], d.keys[code+1] = uint8(code+1), k
	d.entries = append(d.entries, entry)
	return int64(code)
}

// encodeNumbers fills codes, or reports that they would not pay.
func (d *dictionary) encodeNumbers(codes, vector []int64) bool {
	d.reset()
	for i, v := range vector {
		k := key{a: uint64(v)}
		if codes[i] = d.guess(k); codes[i] >= 0 {
			continue
		}
		if codes[i] = d.code(k, vector, i); codes[i] < 0 {
			return false
		}
	}
	return true
}

// encodeTexts is encodeNumbers for texts that lie in rows.
func (d *dictionary) encodeTexts(codes, vector []int64, rows []byte) bool {
	d.reset()
	codes = codes[:len(vector)]
	for i := 0; ; i++ {
		i += d.guessTexts(codes[i:], vector[i:], rows)
		if i == len(vector) {
			return true
		}
		text := textAt(rows, vector[i])
		codes[i] = d.code(keyOf(text), vector, i)
		if codes[i] < 0 || len(text) >= keyBytes && !bytes.Equal(text, textAt(rows, d.entries[codes[i]])) {
			return false
		}
	}
}

// guessTexts stops at a text that is new, long or unusual, and returns how many it found.
func (d *dictionary) guessTexts(codes, vector []int64, rows []byte) int {
	codes = codes[:len(vector)]
	base, last := unsafe.Pointer(unsafe.SliceData(rows)), len(rows)-keyBytes
	for i, p := range vector {
		start, end := bounds(p)
		if end-start >= keyBytes || start > last {
			return i
		}
		if codes[i] = d.guess(shortKey((*[keyBytes]byte)(unsafe.Add(base, start)), end-start)); codes[i] < 0 {
			return i
		}
	}
	return len(vector)
}

// shortKey takes the first n bytes, without a branch on n.
func shortKey(text *[keyBytes]byte, n int) key {
	mask := record.FirstBytes(n)
	return key{
		binary.LittleEndian.Uint64(text[:]) & mask[0],
		binary.LittleEndian.Uint64(text[8:]) & mask[1],
		binary.LittleEndian.Uint64(text[16:])&mask[2] | uint64(n)<<56,
	}
}

func keyOf(text []byte) key {
	if len(text) >= keyBytes {
		return key{a: xxh3.Hash(text), c: keyBytes << 56}
	}
	var padded [keyBytes]byte
	return shortKey(&padded, copy(padded[:], text))
}
