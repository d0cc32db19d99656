package codec

import (
	"fmt"
	"reflect"
	"unsafe"

	"github.com/sortshuffle/sortshuffle/internal/row"
)

// Struct returns a fast binary serializer for T, which is usually a struct but may be any type made of booleans,
// numbers, strings, times, structs, arrays, slices, maps and pointers. It studies T when called, so keep the result.
//
// Every field is encoded, exported or not, unless it has the tag `shuffle:"-"`. Times are kept as by [Time], and nil
// stays apart from empty. Pointers are followed, so two pointers to one variable come back as two variables; a value that
// is cyclic, or nested more than 10,000 deep, is an error. A map is an error if a time in one of its keys would not come
// back ==, as a time in UTC does. A type that holds a number of package math/big has another name on 32-bit machines.
//
// Interfaces, channels, functions and types that depend on an address cannot be encoded. A type that holds one, as
// netip.Addr does, is encoded by its own MarshalBinary and UnmarshalBinary. If it has none, [Serializer.Err] refuses T.
//
// Keys are compared by content, with nil and empty alike. A T that needs such methods, other than package netip's, is a
// key only after [Serializer.DeclareCanonical]. T is ordered if it has none of them, and no slices, maps, complex
// numbers or recursion: it sorts by its first field, then its second, and so on, with a nil pointer before any other.
// The tag `shuffle:"desc"` reverses a field's order.
func Struct[T any]() Serializer[T] {
	t := reflect.TypeFor[T]()
	name := row.Name(t)
	p, err := row.Plan(t)
	if err != nil {
		return refused[T](name, fmt.Errorf("codec: Struct cannot encode %v: %w", t, err))
	}
	return Serializer[T]{
		appendTo: func(dst []byte, v T) ([]byte, error) { return p.Append(dst, unsafe.Pointer(&v), false) },
		decode: func(src []byte) (v T, err error) {
			err = p.Decode(src, unsafe.Pointer(&v), nil)
			return v, err
		},
		traits: &traits[T]{
			name:      name,
			ordered:   p.Ordered(),
			unproven:  p.Unproven,
			fields:    p.Fields,
			appendKey: func(dst []byte, v T) ([]byte, error) { return p.Append(dst, unsafe.Pointer(&v), true) },
		},
	}
}

// Leading returns a function that cuts an encoded key down to its first fields, for a secondary sort: records are
// partitioned and grouped by those fields, and ordered by the others. The serializer must be a [Struct] of a struct,
// whose other fields are ordered. The function returns a prefix of its argument, and all of it if it is malformed.
func (s Serializer[T]) Leading(fields int) (func(encoded []byte) []byte, error) {
	t := s.info()
	switch {
	case t.err != nil:
		return nil, t.err
	case t.fields == nil:
		return nil, fmt.Errorf("codec: %q has no leading fields, as it is not a struct", t.name)
	case fields < 1 || fields > len(t.fields):
		return nil, fmt.Errorf("codec: cannot take %d leading fields of a key that has %d", fields, len(t.fields))
	}
	leading := new(row.Program)
	for i, field := range t.fields {
		if i < fields {
			leading.Steps = append(leading.Steps, field.Steps...)
		} else if !field.Ordered() {
			return nil, fmt.Errorf("codec: field %s follows the leading ones, and has no order", reflect.TypeFor[T]().Field(i).Name)
		}
	}
	return func(encoded []byte) []byte {
		if n := leading.Measure(encoded); n != row.Malformed {
			return encoded[:n]
		}
		return encoded
	}, nil
}
