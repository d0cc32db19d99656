package codec

import (
	"errors"
	"fmt"

	"github.com/sortshuffle/sortshuffle/internal/row"
)

var errZeroSerializer = errors.New("codec: the serializer is not set")

// A Serializer turns values of type T into bytes and back. It is small, is passed by value, and is safe for
// concurrent use, except for what [Serializer.Stream] and [Serializer.Private] return.
//
// The zero Serializer is not usable: its methods report so.
type Serializer[T any] struct {
	appendTo func(dst []byte, v T) ([]byte, error)
	decode   func(src []byte) (T, error)
	traits   *traits[T]
}

// traits is what a Serializer needs only while a shuffle is set up. It never changes once shared.
type traits[T any] struct {
	name      string
	err       error
	ordered   bool
	appendKey func(dst []byte, v T) ([]byte, error) // nil unless there is a canonical form
	view      func(src []byte) T
	unproven  bool           // appendKey calls methods that may give equal values different bytes
	fields    []*row.Program // the top-level fields of a struct

	stream, private func() Serializer[T] // nil if relocatable
}

// builtin returns a serializer that is canonical and ordered as it stands.
func builtin[T any](name string, appendTo func([]byte, T) ([]byte, error), decode func([]byte) (T, error)) Serializer[T] {
	return Serializer[T]{appendTo, decode, &traits[T]{name: name, ordered: true, appendKey: appendTo}}
}

// refused returns a serializer that fails with err whatever it is asked.
func refused[T any](name string, err error) Serializer[T] {
	return Serializer[T]{
		appendTo: func(dst []byte, _ T) ([]byte, error) { return dst, err },
		decode:   func([]byte) (zero T, _ error) { return zero, err },
		traits:   &traits[T]{name: name, err: err},
	}
}

// info returns the traits, which for the zero Serializer hold only its error.
func (s Serializer[T]) info() traits[T] {
	if s.traits == nil {
		return traits[T]{err: errZeroSerializer}
	}
	return *s.traits
}

// with returns a copy of s whose traits have been through change.
func (s Serializer[T]) with(change func(*traits[T])) Serializer[T] {
	t := s.info()
	change(&t)
	s.traits = &t
	return s
}

// Append appends the encoding of v to dst. It may use all of dst's spare capacity as scratch space.
func (s Serializer[T]) Append(dst []byte, v T) ([]byte, error) {
	if s.appendTo == nil {
		return dst, errZeroSerializer
	}
	return s.appendTo(dst, v)
}

// Decode returns the value whose encoding is exactly src. The value shares no memory with src.
func (s Serializer[T]) Decode(src []byte) (v T, _ error) {
	if s.decode == nil {
		return v, errZeroSerializer
	}
	return s.decode(src)
}

// Name identifies the encoding. It is the same in every process.
func (s Serializer[T]) Name() string { return s.info().name }

// Err tells why the serializer cannot be used, or is nil.
func (s Serializer[T]) Err() error { return s.info().err }

// Relocatable reports whether encoded values can be stored in any order at no cost. It is false only for [Gob].
func (s Serializer[T]) Relocatable() bool { return s.info().stream == nil }

// Ordered reports whether the encodings of [Serializer.Key] sort, as bytes, the way the values do.
func (s Serializer[T]) Ordered() bool { return s.info().ordered }

// Key returns the form of s for keys. It has the same name and format, but gives equal values equal bytes:
// -0 becomes 0, every NaN becomes one NaN that sorts first, and a time becomes its instant in UTC.
// It fails if s has no such form.
func (s Serializer[T]) Key() (Serializer[T], error) {
	t := s.info()
	switch {
	case t.err != nil:
		return Serializer[T]{}, t.err
	case !s.Relocatable():
		return Serializer[T]{}, errors.New("codec: gob cannot encode keys, since equal values may get different bytes; use Struct")
	case t.appendKey == nil || t.unproven:
		return Serializer[T]{}, fmt.Errorf(
			"codec: %q is not known to be canonical; call DeclareCanonical if equal keys always get equal bytes", t.name)
	}
	s.appendTo = t.appendKey
	return s, nil
}

// DeclareCanonical returns a copy of s that may encode keys. The caller promises that two values get the same
// bytes exactly when they are equal.
func (s Serializer[T]) DeclareCanonical() Serializer[T] {
	return s.with(func(t *traits[T]) {
		t.unproven = false
		if t.appendKey == nil {
			t.appendKey = s.appendTo
		}
	})
}

// DeclareOrdered is like [Serializer.DeclareCanonical], and also promises that encodings sort as the values do.
func (s Serializer[T]) DeclareOrdered() Serializer[T] {
	return s.DeclareCanonical().with(func(t *traits[T]) { t.ordered = s.Relocatable() })
}

// Stream returns a serializer, for one goroutine, whose encodings must be decoded in the order they were made,
// from the first. One Stream can decode the output of many, one after another.
// A relocatable serializer returns itself.
func (s Serializer[T]) Stream() Serializer[T] {
	if s.Relocatable() {
		return s
	}
	return s.traits.stream()
}

// Private returns a serializer, for one goroutine, whose encodings only it can decode, but in any order and any
// number of times. Once its Append has failed, it always does. A relocatable serializer returns itself.
func (s Serializer[T]) Private() Serializer[T] {
	if s.Relocatable() {
		return s
	}
	return s.traits.private()
}

// View returns a function that decodes without copying, so that its result is valid only while src is unchanged.
// It is nil except for [String] and [Bytes].
func (s Serializer[T]) View() func(src []byte) T { return s.info().view }
