package row

import (
	"encoding/binary"
	"math"
)

// A float is encoded as its bits, big-endian, with the sign bit inverted and, if it is negative, the others too.
// The bytes then sort as the numbers do, and the NaN with every bit set comes before them all.

// AppendFloat64 never fails.
func AppendFloat64(dst []byte, v float64) ([]byte, error) {
	b := math.Float64bits(v)
	return binary.BigEndian.AppendUint64(dst, b^(-(b>>63)|1<<63)), nil
}

// AppendFloat32 never fails.
func AppendFloat32(dst []byte, v float32) ([]byte, error) {
	b := math.Float32bits(v)
	return binary.BigEndian.AppendUint32(dst, b^(-(b>>31)|1<<31)), nil
}

// Float64Of returns the float whose encoding is b.
func Float64Of(b uint64) float64 { return math.Float64frombits(b ^ (b>>63 - 1 | 1<<63)) }

// Float32Of returns the float whose encoding is b.
func Float32Of(b uint32) float32 { return math.Float32frombits(b ^ (b>>31 - 1 | 1<<31)) }

// ReadFloat64 returns the float at the start of src and its size.
func ReadFloat64(src []byte, dir Direction) (float64, int) {
	if len(src) < 8 {
		return 0, Malformed
	}
	return Float64Of(binary.BigEndian.Uint64(src) ^ uint64(dir)), 8
}

// ReadFloat32 returns the float at the start of src and its size.
func ReadFloat32(src []byte, dir Direction) (float32, int) {
	if len(src) < 4 {
		return 0, Malformed
	}
	return Float32Of(binary.BigEndian.Uint32(src) ^ uint32(dir)), 4
}

// CanonicalFloat64 returns a float as it is in a key.
func CanonicalFloat64(v float64) float64 {
	return canonicalFloat(v, math.Float64frombits(math.MaxUint64))
}

// CanonicalFloat32 returns a float as it is in a key.
func CanonicalFloat32(v float32) float32 {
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
