package row

import (
	"encoding/binary"
	"errors"
	"math/bits"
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

)

// MaxIntSize is the most bytes that an integer takes.
const MaxIntSize = 9

// A Direction is XORed with encoded bytes. No encoding of a struct's field is the prefix of another,
// so inverting the bytes reverses the order.
type Direction uint64

// The directions.
const (
	Ascending  Direction = 0
	Descending Direction = 1<<64 - 1
)

// Malformed is the size that the read functions return for bad input.
const Malformed = -1

// ErrMalformed is the error for such input.
var ErrMalformed = errors.New("codec: malformed encoding")

// Whole checks that a read of n bytes gave a valid value and used up src.
func Whole(src []byte, n int, valid bool) error {
	if n != len(src) || !valid {
		return ErrMalformed
	}
	return nil
}

// PutUint encodes v at the start of dst, and returns its size. It may overwrite all of dst.
func PutUint(dst *[MaxIntSize]byte, v uint64) int {
	if v < longTag {
		dst[0] = byte(v)
		return 1
	}
	n := (bits.Len64(v) + 7) >> 3
	dst[0] = byte(longTag - 1 + n)
	binary.BigEndian.PutUint64(dst[1:], v<<(-8*n&63))
	return 1 + n
}

// PutInt is PutUint for a signed number.
func PutInt(dst *[MaxIntSize]byte, v int64) int {
	if uint64(v+smallSigned) < 2*smallSigned {
		dst[0] = byte(v + signedBias)
		return 1
	}
	n := (bits.Len64(uint64(v^v>>63)) + 7) >> 3
	dst[0] = byte(longTag - 1 + n ^ int(v>>63))
	binary.BigEndian.PutUint64(dst[1:], uint64(v<<(-8*n&63)))
	return 1 + n
}

// spare returns dst with room for an integer, and that room.
func spare(dst []byte) ([]byte, *[MaxIntSize]byte) {
	if cap(dst)-len(dst) < MaxIntSize {
		dst = append(dst, make([]byte, MaxIntSize)...)[:len(dst)]
	}
	return dst, (*[MaxIntSize]byte)(dst[len(dst) : len(dst)+MaxIntSize])
}

// AppendUint never fails. It has the signature of a serializer's Append to save that a call.
func AppendUint(dst []byte, v uint64) ([]byte, error) {
	dst, room := spare(dst)
	return dst[:len(dst)+PutUint(room, v)], nil
}

// AppendInt never fails, like AppendUint.
func AppendInt(dst []byte, v int64) ([]byte, error) {
	dst, room := spare(dst)
	return dst[:len(dst)+PutInt(room, v)], nil
}

// Tags tells what each first byte of an integer means. An unsigned number is read into the bits of an int64.
type Tags [256]Tag

// A Tag describes the integers that start with one byte.
type Tag struct {
	base         int64  // the number itself if it takes one byte, or else its sign
	least, count uint64 // of the magnitudes that have no shorter form
	unused       uint8  // bits, of the eight bytes after the tag
	Size         uint8
}

// The tags of both kinds of integer, which never change.
var (
	Signed   = newTags(true)
	Unsigned = newTags(false)
)

func newTags(signed bool) *Tags {
	tags, small, bias, end := new(Tags), uint64(longTag), int64(0), uint64(0)
	if signed {
		small, bias, end = smallSigned, signedBias, 1<<63
	}
	for first := range tags {
		tags[first] = Tag{base: int64(first) - bias, count: 1, unused: 64, Size: 1}
	}
	for n := 1; n <= 8; n++ {
		least := max(small, 1<<(8*n-8))
		tag := Tag{least: least, count: end - least, unused: uint8(64 - 8*n), Size: uint8(1 + n)}
		tags[longTag-1+n] = tag
		if signed {
			tag.base = -1
			tags[8-n] = tag
		}
	}
	return tags
}

// Value returns the number that the tag and the eight bytes after it begin with, and whether that is its shortest form.
func (t *Tag) Value(following uint64) (v int64, valid bool) {
	magnitude := (following ^ uint64(t.base>>63)) >> t.unused
	return int64(magnitude) ^ t.base, magnitude-t.least < t.count
}

// Read returns the number at the start of src and its size.
func (tags *Tags) Read(src []byte, dir Direction) (int64, int) {
	if len(src) == 0 {
		return 0, Malformed
	}
	tag := &tags[src[0]^byte(dir)]
	size := int(tag.Size)
	var following uint64
	switch {
	case len(src) >= MaxIntSize:
		following = binary.BigEndian.Uint64(src[1:]) ^ uint64(dir)
	case size == 1:
		return tag.base, 1
	case size > len(src):
		return 0, Malformed
	default:
		following = (lastWord(src[:size]) ^ uint64(dir)) << (tag.unused & 63)
	}
	v, valid := tag.Value(following)
	if !valid {
		return 0, Malformed
	}
	return v, size
}

// lastWord returns a number whose low bytes are those that follow the tag in b, which has 2 to 9 bytes.
// Two loads that may overlap stand in for a loop.
func lastWord(b []byte) uint64 {
	n := len(b)
	if n < 5 {
		return uint64(b[1])<<((8*n-16)&63) | uint64(binary.BigEndian.Uint16(b[n-2:]))
	}
	return uint64(binary.BigEndian.Uint32(b[1:]))<<((8*n-40)&63) | uint64(binary.BigEndian.Uint32(b[n-4:]))
}
