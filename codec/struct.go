package codec

import (
	"fmt"
	"math/big"
	"math/bits"
	"reflect"
	"unsafe"
)

// maxDepth limits how many pointers, slices and maps may lie within one another.
const maxDepth = 10_000

var errTooDeep = fmt.Errorf("codec: the value is cyclic, or nested more than %d deep", maxDepth)

// Struct returns a fast binary serializer for T, which is usually a struct but may be any type made of booleans,
// numbers, strings, times, structs, arrays, slices, maps and pointers. It studies T when called, so keep the result.
//
// Every field is encoded, exported or not. Times are kept as by [Time], and nil stays apart from empty. Pointers
// are followed, so two pointers to one variable come back as two variables; a value that is cyclic, or nested more
// than 10,000 deep, is an error. [Serializer.Err] refuses interfaces, channels, functions, and types that depend on
// an address, such as a map with pointers for keys or a [unique.Handle] (which a netip.Addr holds).
// A map is an error if a time in one of its keys would not come back ==, as a time in UTC does.
// A type that holds a number of package math/big has another name on 32-bit machines, whose words differ.
//
// Any T can be a key. Keys are compared by content, with nil and empty alike. T is ordered if it has no slices,
// maps, pointers or complex numbers: it sorts by its first field, then its second, and so on. The tag
// `shuffle:"desc"` reverses a field's order.
func Struct[T any]() Serializer[T] {
	t := reflect.TypeFor[T]()
	name := describe(t, func(t reflect.Type) string {
		if isTime(t) {
			return Time.Name()
		}
		if t == reflect.TypeFor[big.Word]() && bits.UintSize == 32 { // the same words are another number on a 64-bit machine
			return "big.Word32"
		}
		return ""
	})
	name = "struct(" + name + ")"
	p, fields, err := plan(t)
	if err != nil {
		return refused[T](name, fmt.Errorf("codec: Struct cannot encode %v: %w", t, err))
	}
	return Serializer[T]{
		appendTo: func(dst []byte, v T) ([]byte, error) { return p.append(dst, unsafe.Pointer(&v), encoder{}) },
		decode: func(src []byte) (T, error) {
			var v T
			d := decoder{unclaimed: len(src) - p.minSize}
			n := d.decode(p, src, unsafe.Pointer(&v))
			return v, whole(src, n, true)
		},
		traits: &traits[T]{
			name:    name,
			ordered: p.ordered(),
			fields:  fields,
			appendKey: func(dst []byte, v T) ([]byte, error) {
				return p.append(dst, unsafe.Pointer(&v), encoder{canonical: true})
			},
		},
	}
}
