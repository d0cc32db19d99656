package codec

import (
	"bytes"
	"encoding"
	"errors"
	"fmt"
	"reflect"
)

// Funcs returns a serializer made of two functions, which is how JSON or protobuf plugs in. Both must be safe for
// concurrent use. appendTo gets an empty dst to append to, and must not keep it; decode gets its own copy of one encoded value, and
// may keep that.
//
// The name stands for the encoding in fingerprints: change it when the encoding changes.
// To use the result for keys, see [Serializer.DeclareCanonical].
func Funcs[T any](name string, appendTo func(dst []byte, v T) ([]byte, error), decode func(src []byte) (T, error)) Serializer[T] {
	if name == "" || appendTo == nil || decode == nil {
		return refused[T](name, errors.New("codec: Funcs needs a name and both functions"))
	}
	return custom("funcs("+name+")", appendTo, decode)
}

// Binary returns a serializer that calls T's own AppendBinary and UnmarshalBinary. Only T need be given, as in
// Binary[netip.Addr](). To use the result for keys, see [Serializer.DeclareCanonical].
func Binary[T any, P interface {
	*T
	encoding.BinaryAppender
	encoding.BinaryUnmarshaler
}]() Serializer[T] {
	t := reflect.TypeFor[T]()
	name := "binary(" + t.String() + ")"
	if err := checkEmbedded(t, reflect.TypeFor[encoding.BinaryAppender]()); err != nil {
		return refused[T](name, fmt.Errorf("codec: Binary cannot encode %v: %w", t, err))
	}
	return custom(name,
		func(dst []byte, v T) ([]byte, error) { return P(&v).AppendBinary(dst) },
		func(src []byte) (T, error) {
			var v T
			err := P(&v).UnmarshalBinary(src)
			return v, err
		})
}

// custom shows a user's functions none of the bytes around theirs.
func custom[T any](name string, appendTo func([]byte, T) ([]byte, error), decode func([]byte) (T, error)) Serializer[T] {
	return Serializer[T]{
		func(dst []byte, v T) ([]byte, error) {
			encoded, err := appendTo(dst[len(dst):], v)
			return append(dst, encoded...), err // nothing moves if it was made in place
		},
		func(src []byte) (T, error) { return decode(bytes.Clone(src)) },
		&traits[T]{name: name},
	}
}

// checkEmbedded refuses a struct that may owe its encoder to an embedded field, as struct{time.Time; N int} does,
// when that would drop its other fields or decode through a nil pointer. Reflection cannot tell a promoted method
// from one that overrides it.
func checkEmbedded(t, encoder reflect.Type) error {
	if t.Kind() != reflect.Struct {
		return nil
	}
	for f := range t.Fields() {
		if !f.Anonymous || !implements(f.Type, encoder) {
			continue
		}
		if kind := f.Type.Kind(); t.NumField() > 1 || kind == reflect.Pointer || kind == reflect.Interface {
			return fmt.Errorf("the encoder of the embedded %v would stand for all of %v; give that field a name", f.Type, t)
		}
		return checkEmbedded(f.Type, encoder)
	}
	return nil
}

// implements reports whether a variable of type t has the methods of iface.
func implements(t, iface reflect.Type) bool {
	return t.Implements(iface) || reflect.PointerTo(t).Implements(iface)
}
