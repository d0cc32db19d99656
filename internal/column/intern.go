package column

import (
	"encoding/binary"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/sortshuffle/sortshuffle/internal/record"
)

// An interner is the dictionary of one of a table's columns. A short text that repeats is then stored and hashed only once.
type interner struct {
	dictionary
	hashes  [maxEntries + 1]uint64 // by code
	longest int                    // of its texts
}

// addTexts is Table.Add for one column of texts, which has so many rows already.
func (c *tableColumn) addTexts(rows int, d *Dense, order []uint32, hashes []uint64, codes []int64) {
	dst := c.values.Items[rows:][:len(order)]
	if in := c.interner; in != nil && c.intern(codes, d) {
		for i, code := range codes {
			hashes[i] = addToHash(hashes[i], d.hashOr(i, in.hashes[uint8(code)]))
		}
		gather(dst, codes, order)
		return
	}
	if c.interner != nil {
		c.interner.lookUp(c.values.Items[:rows])
		c.interner = nil
	}
	for i := range hashes {
		hashes[i] = addToHash(hashes[i], d.hashOr(i, xxh3.Hash(d.text(i))))
	}
	c.copyTexts(dst, d, order)
}

// hashOr returns nullMark for a null row, and otherwise the hash of its text.
func (d *Dense) hashOr(i int, hash uint64) uint64 {
	if d.isNull(i) {
		return nullMark
	}
	return hash
}

// intern fills codes, or reports that a text is long, or one too many.
func (c *tableColumn) intern(codes []int64, d *Dense) bool {
	in := c.interner
	for i := 0; ; i++ {
		if in.longest <= 8 {
			i += in.guessWords(codes[i:], d.Offsets[i:], d.Bytes)
		} else {
			i += in.guessRows(codes[i:], d.Offsets[i:], d.Bytes)
		}
		if i == len(codes) {
			return true
		}
		text, known := d.text(i), len(in.entries)
		if len(text) >= keyBytes {
			return false
		}
		if codes[i] = in.add(keyOf(text), place(c.used, c.used+len(text)), maxEntries); codes[i] < 0 {
			return false
		}
		if len(in.entries) > known {
			c.used += copy(c.text.Items[c.used:], text)
			in.hashes[codes[i]], in.longest = xxh3.Hash(text), max(in.longest, len(text))
		}
	}
}

// guessRows stops at a text that is new, long or unusual, and returns how many it found.
func (in *interner) guessRows(codes []int64, offsets []int32, bytes []byte) int {
	base, last := unsafe.Pointer(unsafe.SliceData(bytes)), len(bytes)-keyBytes
	start, ends := int(offsets[0]), offsets[1:][:len(codes)]
	for i := range codes {
		n := int(ends[i]) - start
		if n >= keyBytes || start > last {
			return i
		}
		if codes[i] = in.guess(shortKey((*[keyBytes]byte)(unsafe.Add(base, start)), n)); codes[i] < 0 {
			return i
		}
		start += n
	}
	return len(codes)
}

// guessWords is guessRows for texts of up to eight bytes, at half the cost.
func (in *interner) guessWords(codes []int64, offsets []int32, bytes []byte) int {
	base, last := unsafe.Pointer(unsafe.SliceData(bytes)), len(bytes)-8
	start, ends := int(offsets[0]), offsets[1:][:len(codes)]
	for i := range codes {
		n := int(ends[i]) - start
		if n > 8 || start > last {
			return i
		}
		k := key{a: binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(base, start))[:]) & record.FirstBytes(n)[0], c: uint64(n) << 56}
		found := in.slots[k.slot()]
		if other := &in.keys[found]; other.a != k.a || other.c != k.c || found == 0 {
			return i
		}
		codes[i], start = int64(found)-1, int(ends[i])
	}
	return len(codes)
}

// lookUp turns codes into the places of their texts.
func (in *interner) lookUp(codes []int64) {
	for i, code := range codes {
		codes[i] = in.entries[code]
	}
}

func (c *tableColumn) copyTexts(dst []int64, d *Dense, order []uint32) {
	offsets := d.Offsets
	for i, r := range order {
		dst[i] = place(int(offsets[r]), int(offsets[r+1]))
	}
	appendTexts(c.text.Items[:c.used], dst, d.Bytes)
	used := c.used
	for i, p := range dst {
		end := used + length(p)
		dst[i], used = place(used, end), end
	}
	c.used = used
}
