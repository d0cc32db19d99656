package column

import (
	"unsafe"

	"github.com/zeebo/xxh3"
)

// An interner is the dictionary of one of a table's columns. A short text that repeats is then stored and hashed only once.
type interner struct {
	dictionary
	hashes [maxEntries + 1]uint64 // by code
}

// addTexts is Table.Add for one column of texts, which has so many rows already.
func (c *tableColumn) addTexts(rows int, d *Dense, order []uint32, hashes []uint64) {
	dst, done := c.values.Items[rows:], 0
	if c.interner != nil {
		done = c.intern(dst, d, order, hashes)
	}
	if c.interner != nil && done < len(order) {
		c.interner.lookUp(c.values.Items[:rows+done])
		c.interner = nil
	}
	c.copyTexts(dst[done:], d, order[done:], hashes[done:])
}

// intern gives codes to texts until one is long, or one too many, and returns how many rows it took.
func (c *tableColumn) intern(dst []int64, d *Dense, order []uint32, hashes []uint64) int {
	in := c.interner
	for i := 0; ; i++ {
		i += in.guessRows(dst[i:], d, order[i:], hashes[i:])
		if i == len(order) {
			return i
		}
		text := d.text(int(order[i]))
		if len(text) >= keyBytes {
			return i
		}
		known := len(in.entries)
		dst[i] = in.add(keyOf(text), place(c.used, c.used+len(text)), maxEntries)
		if dst[i] < 0 {
			return i
		}
		if len(in.entries) > known {
			c.used += copy(c.text.Items[c.used:], text)
			in.hashes[dst[i]] = xxh3.Hash(text)
		}
		hashes[i] = addToHash(hashes[i], d.hashOr(order[i], in.hashes[dst[i]]))
	}
}

// hashOr returns nullMark for a null row, and otherwise the hash of its text.
func (d *Dense) hashOr(r uint32, hash uint64) uint64 {
	if d.isNull(int(r)) {
		return nullMark
	}
	return hash
}

// guessRows stops at a text that is new, long or unusual, and returns how many it found.
func (in *interner) guessRows(dst []int64, d *Dense, order []uint32, hashes []uint64) int {
	dst, hashes = dst[:len(order)], hashes[:len(order)]
	offsets, base, last := d.Offsets, unsafe.Pointer(unsafe.SliceData(d.Bytes)), len(d.Bytes)-keyBytes
	for i, r := range order {
		start, end := int(offsets[r]), int(offsets[r+1])
		if end-start >= keyBytes || start > last {
			return i
		}
		code := in.guess(shortKey((*[keyBytes]byte)(unsafe.Add(base, start)), end-start))
		if code < 0 {
			return i
		}
		dst[i], hashes[i] = code, addToHash(hashes[i], d.hashOr(r, in.hashes[uint8(code)]))
	}
	return len(order)
}

// lookUp turns codes into the places of their texts.
func (in *interner) lookUp(codes []int64) {
	for i, code := range codes {
		codes[i] = in.entries[code]
	}
}

func (c *tableColumn) copyTexts(dst []int64, d *Dense, order []uint32, hashes []uint64) {
	dst, hashes = dst[:len(order)], hashes[:len(order)]
	for i, r := range order {
		dst[i] = place(int(d.Offsets[r]), int(d.Offsets[r+1]))
	}
	appendTexts(c.text.Items[:c.used], dst, d.Bytes)
	for i, r := range order {
		end := c.used + length(dst[i])
		hashes[i] = addToHash(hashes[i], d.hashOr(r, xxh3.Hash(textAt(d.Bytes, dst[i]))))
		dst[i], c.used = place(c.used, end), end
	}
}
