package codec

import (
	"bytes"
	"strings"
)

// A string inside a struct cannot start with its length, which would spoil the order. It ends with the bytes 0, 1
// instead, and each 0 within it is followed by 255.
const (
	endOfString = 0x01
	escapedZero = 0xFF
)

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
func measureTerminated(src []byte, dir direction) (size, zeros int) {
	for ; ; zeros++ {
		i := bytes.IndexByte(src[size:], byte(dir))
		if size += i + 2; i < 0 || size > len(src) {
			return malformed, 0
		}
		switch src[size-1] ^ byte(dir) {
		case endOfString:
			return size, zeros
		case escapedZero:
		default:
			return malformed, 0
		}
	}
}

// readTerminated returns the string at the start of src and its encoded size.
func readTerminated(src []byte, dir direction) (string, int) {
	size, zeros := measureTerminated(src, dir)
	if size == malformed {
		return "", malformed
	}
	body := src[:size-2]
	if zeros == 0 && dir == ascending {
		return string(body), size
	}
	v := make([]byte, 0, len(body)-zeros)
	for i := 0; i < len(body); i++ {
		b := body[i] ^ byte(dir)
		v = append(v, b)
		if b == 0 {
			i++
		}
	}
	return viewString(v), size
}
