package codec

import (
	"unsafe"

	"github.com/sortshuffle/sortshuffle/internal/row"
)

// String encodes a string as its bytes. It is ordered.
var String = builtin("string",
	appendString,
	func(src []byte) (string, error) { return string(src), nil },
).with(func(t *traits[string]) { t.view = viewString })

// Bytes encodes a byte slice as itself. It is ordered. Nil and empty are one value, which decodes as nil.
var Bytes = builtin("bytes",
	func(dst, v []byte) ([]byte, error) { return appendString(dst, viewString(v)) },
	decodeBytes,
).with(func(t *traits[[]byte]) { t.view = viewBytes })

// Bool encodes a bool in one byte. It is ordered, false first.
var Bool = builtin("bool",
	func(dst []byte, v bool) ([]byte, error) {
		if v {
			return append(dst, 1), nil
		}
		return append(dst, 0), nil
	},
	func(src []byte) (bool, error) {
		v, n := row.Unsigned.Read(src, row.Ascending)
		return v == 1, row.Whole(src, n, uint64(v) <= 1)
	})

// Empty takes no bytes. It is the value of records that are only a key.
var Empty = builtin("empty",
	func(dst []byte, _ struct{}) ([]byte, error) { return dst, nil },
	func(src []byte) (struct{}, error) { return struct{}{}, row.Whole(src, 0, true) })

// appendString never fails. It moves a short string as four words that may overlap, where append
// would branch on the length: for words and names no predictor can guess that.
func appendString(dst []byte, v string) ([]byte, error) {
	n := len(v)
	if n < 4 || n > 16 || n > cap(dst)-len(dst) {
		return append(dst, v...), nil
	}
	word := func(base *byte, at int) *[4]byte { return (*[4]byte)(unsafe.Add(unsafe.Pointer(base), at)) }
	from, to := unsafe.StringData(v), &dst[:len(dst)+1][len(dst)]
	second := n / 8 * 4
	third, last := n-4-second, n-4
	*word(to, 0), *word(to, second), *word(to, third), *word(to, last) = *word(from, 0), *word(from, second), *word(from, third), *word(from, last)
	return dst[:len(dst)+n], nil
}

func viewString(src []byte) string { return unsafe.String(unsafe.SliceData(src), len(src)) }

func viewBytes(src []byte) []byte {
	if len(src) == 0 {
		return nil
	}
	return src[:len(src):len(src)]
}

func decodeBytes(src []byte) ([]byte, error) {
	if len(src) == 0 {
		return nil, nil
	}
	v := make([]byte, len(src))
	copy(v, src)
	return v, nil
}
