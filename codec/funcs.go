package codec

import (
	"bytes"
	"encoding"
	"errors"
	"fmt"
	"reflect"

	"github.com/sortshuffle/sortshuffle/internal/row"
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
	if err := row.CheckEmbedded(t, reflect.TypeFor[encoding.BinaryAppender]()); err != nil {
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
