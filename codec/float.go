package codec

import (
	"encoding/binary"
	"math"
)

// Serializers for floats. Values keep every bit. Keys are equal and sort as in [cmp.Compare].
var (
	Float32 = floatSerializer("float32", appendFloat32, readFloat32, canonicalFloat32)
	Float64 = floatSerializer("float64", appendFloat64, readFloat64, canonicalFloat64)
)

func floatSerializer[T float32 | float64](
	name string, appendTo func([]byte, T) ([]byte, error), read func([]byte, direction) (T, int), canonical func(T) T,
) Serializer[T] {
	decode := func(src []byte) (T, error) {
		v, n := read(src, ascending)
		return v, whole(src, n, true)
	}
	return builtin(name, appendTo, decode).with(func(t *traits[T]) {
		t.appendKey = func(dst []byte, v T) ([]byte, error) { return appendTo(dst, canonical(v)) }
	})
}

// A float is encoded as its bits, big-endian, with the sign bit inverted and, if it is negative, the others too.
// The bytes then sort as the numbers do, and the NaN with every bit set comes before them all.

func appendFloat64(dst []byte, v float64) ([]byte, error) {
	b := math.Float64bits(v)
	return binary.BigEndian.AppendUint64(dst, b^(-(b>>63)|1<<63)), nil
}

func appendFloat32(dst []byte, v float32) ([]byte, error) {
	b := math.Float32bits(v)
	return binary.BigEndian.AppendUint32(dst, b^(-(b>>31)|1<<31)), nil
}

func readFloat64(src []byte, dir direction) (float64, int) {
	if len(src) < 8 {
		return 0, malformed
	}
	b := binary.BigEndian.Uint64(src) ^ uint64(dir)
	return math.Float64frombits(b ^ (b>>63 - 1 | 1<<63)), 8
}

func readFloat32(src []byte, dir direction) (float32, int) {
	if len(src) < 4 {
		return 0, malformed
	}
	b := binary.BigEndian.Uint32(src) ^ uint32(dir)
	return math.Float32frombits(b ^ (b>>31 - 1 | 1<<31)), 4
}

func canonicalFloat64(v float64) float64 {
	return canonicalFloat(v, math.Float64frombits(math.MaxUint64))
}
func canonicalFloat32(v float32) float32 {
	return canonicalFloat(v, math.Float32frombits(math.MaxUint32))
}

func canonicalFloat[T float32 | float64](v, nan T) T {
	switch {
	case v == 0:
		return 0
	case math.IsNaN(float64(v)):
		return nan
	}
	return v
}
