package row

import (
	"bytes"
	"strings"
	"unsafe"
)

// A string inside a struct cannot start with its length, which would spoil the order. It ends with the bytes 0, 1
// instead, and each 0 within it is followed by 255.
const (
	endOfString = 0x01
	escapedZero = 0xFF
)

// Terminator ends a string.
const Terminator = "\x00\x01"

// appendStrings appends the strings of some steps. It moves a short one as a few pieces that may overlap,
// which costs less than two calls, and less than a branch on its length that no predictor could guess.
func appendStrings(dst []byte, base unsafe.Pointer, steps []Step) []byte {
	const short = 16
	for i := range steps {
		v, start := *(*string)(unsafe.Add(base, steps[i].Offset)), len(dst)
		if size := len(v); size > 0 && size <= short && cap(dst)-start >= short+len(Terminator) {
			from, to := unsafe.Pointer(unsafe.StringData(v)), unsafe.Add(unsafe.Pointer(unsafe.SliceData(dst)), start)
			var seen uint64
			if size < 4 {
				seen = move[uint8](to, from, 0) | move[uint8](to, from, size/2)<<8 | move[uint8](to, from, size-1)<<16
				seen = Zeros(seen) << 40
			} else {
				second := size / 8 * 4
				seen = Zeros(move[uint32](to, from, 0)|move[uint32](to, from, second)<<32) |
					Zeros(move[uint32](to, from, size-4-second)|move[uint32](to, from, size-4)<<32)
			}
			if seen == 0 {
				*(*[2]byte)(unsafe.Add(to, size)) = [2]byte{0, endOfString}
				dst = dst[:start+size+len(Terminator)]
				continue
			}
		}
		dst = appendTerminated(dst, v)
	}
	return dst
}

func move[W uint8 | uint32](to, from unsafe.Pointer, at int) uint64 {
	piece := *(*W)(unsafe.Add(from, at))
	*(*W)(unsafe.Add(to, at)) = piece
	return uint64(piece)
}

// Zeros returns a word whose lowest set bit is in the lowest byte of w that is zero, or zero if none is.
func Zeros(w uint64) uint64 {
	const ones = 0x0101010101010101
	return (w - ones) &^ w & (ones << 7)
}

func appendTerminated(dst []byte, v string) []byte {
	for {
		i := strings.IndexByte(v, 0)
		if i < 0 {
			return append(append(dst, v...), 0, endOfString)
		}
		dst = append(append(dst, v[:i]...), 0, escapedZero)
		v = v[i+1:]
	}
}

// measureTerminated returns the size of the encoded string at the start of src, and how many zeros it holds.
func measureTerminated(src []byte, dir Direction) (size, zeros int) {
	for ; ; zeros++ {
		i := bytes.IndexByte(src[size:], byte(dir))
		size += i + 2
		if i < 0 || size > len(src) {
			return Malformed, 0
		}
		switch src[size-1] ^ byte(dir) {
		case endOfString:
			return size, zeros
		case escapedZero:
		default:
			return Malformed, 0
		}
	}
}

// ReadString returns the string at the start of src and its encoded size.
func ReadString(src []byte, dir Direction) (string, int) { return readTerminated(src, dir, nil) }

// readTerminated is ReadString with slabs, which may be nil.
func readTerminated(src []byte, dir Direction, slabs *Slabs) (string, int) {
	size, zeros := measureTerminated(src, dir)
	if size == Malformed {
		return "", Malformed
	}
	body := src[:size-2]
	if zeros == 0 && dir == Ascending {
		return slabs.copyString(body), size
	}
	v := make([]byte, 0, len(body)-zeros)
	for i := 0; i < len(body); i++ {
		b := body[i] ^ byte(dir)
		v = append(v, b)
		if b == 0 {
			i++
		}
	}
	return unsafe.String(unsafe.SliceData(v), len(v)), size
}
