package codec

import (
	"encoding/binary"
	"math/bits"
	"reflect"
)

// An integer is encoded in one to nine bytes that sort as the numbers do. The first byte tells the length:
//
//	first byte   unsigned           signed
//	0 to 7       that number        negative, in the 8 to 1 bytes that follow
//	8 to 247     that number        that number less 128
//	248 to 255   in the 1 to 8 bytes that follow
//
// The bytes that follow are the number's low bytes, big-endian. Only the shortest form is valid.
const (
	longTag     = 248
	signedBias  = 128
	smallSigned = longTag - signedBias // numbers from -smallSigned to smallSigned-1 take one byte
	maxIntSize  = 9
)

// Serializers for integers. They take one byte for a small number and at most nine, and are ordered.
var (
	Int    = Integer[int]()
	Int32  = Integer[int32]()
	Int64  = builtin("int64", appendInt, decodeInt)
	Uint32 = Integer[uint32]()
	Uint64 = builtin("uint64", appendUint, decodeUint)
)

type integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

// Integer returns an ordered serializer for any integer type, such as int16 or [time.Duration].
func Integer[T integer]() Serializer[T] {
	name := reflect.TypeFor[T]().Kind().String()
	if ^T(0) < 0 {
		return builtin(name,
			func(dst []byte, v T) ([]byte, error) { return appendInt(dst, int64(v)) },
			func(src []byte) (T, error) {
				v, n := readInt(src, ascending)
				return T(v), whole(src, n, int64(T(v)) == v)
			})
	}
	return builtin(name,
		func(dst []byte, v T) ([]byte, error) { return appendUint(dst, uint64(v)) },
		func(src []byte) (T, error) {
			v, n := readUint(src, ascending)
			return T(v), whole(src, n, uint64(T(v)) == v)
		})
}

// A direction is XORed with encoded bytes. No encoding of a struct's field is the prefix of another,
// so inverting the bytes reverses the order.
type direction uint64

const (
	ascending  direction = 0
	descending direction = 1<<64 - 1
)

// malformed is the size that the read functions return for bad input.
const malformed = -1

// whole checks that a read of n bytes gave a valid value and used up src.
func whole(src []byte, n int, valid bool) error {
	if n != len(src) || !valid {
		return errMalformed
	}
	return nil
}

// appendUint never fails. It has the signature of a Serializer's Append to save that a call.
func appendUint(dst []byte, v uint64) ([]byte, error) {
	if v < longTag {
		return append(dst, byte(v)), nil
	}
	n := byteLen(v)
	return appendTagged(dst, byte(longTag-1+n), v, n), nil
}

// appendInt never fails, like appendUint.
func appendInt(dst []byte, v int64) ([]byte, error) {
	sign := v >> 63
	magnitude := uint64(v ^ sign)
	if magnitude < smallSigned {
		return append(dst, byte(v+signedBias)), nil
	}
	n := byteLen(magnitude)
	return appendTagged(dst, byte(longTag-1+n)^byte(sign), uint64(v), n), nil
}

func byteLen(v uint64) int { return (bits.Len64(v) + 7) >> 3 }

// appendTagged appends tag and the low n bytes of v.
func appendTagged(dst []byte, tag byte, v uint64, n int) []byte {
	v <<= (-8 * n) & 63
	if cap(dst)-len(dst) >= maxIntSize {
		return binary.BigEndian.AppendUint64(append(dst, tag), v)[:len(dst)+1+n]
	}
	var word [maxIntSize]byte
	word[0] = tag
	binary.BigEndian.PutUint64(word[1:], v)
	return append(dst, word[:1+n]...)
}

func decodeUint(src []byte) (uint64, error) {
	v, n := readUint(src, ascending)
	return v, whole(src, n, true)
}

func decodeInt(src []byte) (int64, error) {
	v, n := readInt(src, ascending)
	return v, whole(src, n, true)
}

// readUint returns the number at the start of src and its size.
func readUint(src []byte, dir direction) (uint64, int) {
	if len(src) == 0 {
		return 0, malformed
	}
	tag := src[0] ^ byte(dir)
	if tag < longTag {
		return uint64(tag), 1
	}
	n := int(tag&7) + 1
	if n >= len(src) {
		return 0, malformed
	}
	v := (lastWord(src[:n+1]) ^ uint64(dir)) & lowBytes(n)
	if v < longTag || byteLen(v) != n {
		return 0, malformed
	}
	return v, n + 1
}

// readInt returns the number at the start of src and its size.
func readInt(src []byte, dir direction) (int64, int) {
	if len(src) == 0 {
		return 0, malformed
	}
	small := int64(src[0]^byte(dir)) - signedBias
	sign := small >> 63
	if small^sign < smallSigned {
		return small, 1
	}
	n := int((small^sign)&7) + 1
	if n >= len(src) {
		return 0, malformed
	}
	magnitude := (lastWord(src[:n+1]) ^ uint64(dir) ^ uint64(sign)) & lowBytes(n)
	if int64(magnitude) < smallSigned || byteLen(magnitude) != n {
		return 0, malformed
	}
	return int64(magnitude) ^ sign, n + 1
}

// lowBytes returns a mask of the low n bytes, for n from 1 to 8.
func lowBytes(n int) uint64 { return ^uint64(0) >> ((-8 * n) & 63) }

// lastWord returns a number whose low bytes are those that follow the tag in b, which has 2 to 9 bytes.
// Two loads that may overlap stand in for a loop.
func lastWord(b []byte) uint64 {
	n := len(b)
	if n < 5 {
		return uint64(b[1])<<((8*n-16)&63) | uint64(binary.BigEndian.Uint16(b[n-2:]))
	}
	return uint64(binary.BigEndian.Uint32(b[1:]))<<((8*n-40)&63) | uint64(binary.BigEndian.Uint32(b[n-4:]))
}
