package spark

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// hash is Spark SQL's hash function: each field that is not null is hashed with the result so far as its seed.
func (r Row) hash(fields []int) int32 {
	h := murmur3(42)
	for _, i := range fields {
		if r.isNull(i) {
			continue
		}
		switch t, slot := r.schema.types()[i], r.slot(i); {
		case t.variable():
			h = h.bytes(r.span(i))
		case t.Kind == Float:
			h = h.int(uint32(canonical(slot, float64(math.Float32frombits(uint32(slot))), 0x7fc00000)))
		case t.Kind == Double:
			h = h.long(canonical(slot, math.Float64frombits(slot), 0x7ff8000000000000))
		case t.Kind == Byte:
			h = h.int(uint32(int8(slot)))
		case t.Kind == Short:
			h = h.int(uint32(int16(slot)))
		case t.Kind.bits() <= 32:
			h = h.int(uint32(slot))
		default:
			h = h.long(slot)
		}
	}
	return int32(h)
}

// canonical gives both zeros the same bits, and every NaN Java's.
func canonical(slot uint64, value float64, nan uint64) uint64 {
	switch {
	case value == 0:
		return 0
	case math.IsNaN(value):
		return nan
	}
	return slot
}

// murmur3 is a state of the 32-bit MurmurHash3.
type murmur3 uint32

func (h murmur3) int(v uint32) murmur3  { return h.mix(v).finish(4) }
func (h murmur3) long(v uint64) murmur3 { return h.mix(uint32(v)).mix(uint32(v >> 32)).finish(8) }

// bytes departs from the standard as Spark does: each byte after the last whole word is sign-extended to a word of its own.
func (h murmur3) bytes(p []byte) murmur3 {
	length := len(p)
	for ; len(p) >= 4; p = p[4:] {
		h = h.mix(binary.LittleEndian.Uint32(p))
	}
	for _, b := range p {
		h = h.mix(uint32(int8(b)))
	}
	return h.finish(length)
}

func (h murmur3) mix(word uint32) murmur3 {
	word = bits.RotateLeft32(word*0xcc9e2d51, 15) * 0x1b873593
	return murmur3(bits.RotateLeft32(uint32(h)^word, 13)*5 + 0xe6546b64)
}

func (h murmur3) finish(length int) murmur3 {
	h ^= murmur3(length)
	h = (h ^ h>>16) * 0x85ebca6b
	h = (h ^ h>>13) * 0xc2b2ae35
	return h ^ h>>16
}
