package codec

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"reflect"

	"github.com/sortshuffle/sortshuffle/internal/row"
)

// Gob returns a serializer that uses [encoding/gob]. It is much slower than [Struct], is not relocatable and cannot
// encode keys; what it adds is interface values, whose types must be given to [gob.Register], and types' own
// GobEncode and MarshalBinary methods.
//
// Where gob would silently change a value, this serializer fails instead. [Serializer.Err] refuses a type with
// unexported, channel or function fields. Append refuses the same inside an interface, a field that points to a
// zero which gob would turn into nil, a pointer registered as a value or the reverse, a time in a map's key that
// would not come back ==, and a cycle. Three changes remain: nil and empty slices or maps may come back as each
// other, -0 in a field comes back as 0, and two pointers to one variable come back as two variables.
//
// Each encoding carries the description of its type. [Serializer.Stream] and [Serializer.Private] avoid that cost.
func Gob[T any]() Serializer[T] {
	t := reflect.TypeFor[T]()
	name := "gob(" + row.Describe(t, gobOpaqueName, false) + ")"
	guard, err := newGobGuard(t)
	if err != nil {
		return refused[T](name, fmt.Errorf("codec: Gob cannot encode %v: %w", t, err))
	}
	shared := &traits[T]{name: name}
	shared.stream = func() Serializer[T] {
		s := &gobStream[T]{guard: guard}
		return Serializer[T]{s.append, s.decode, shared}
	}
	shared.private = func() Serializer[T] {
		p := &gobPrivate[T]{stream: gobStream[T]{guard: guard}}
		return Serializer[T]{p.append, p.decode, shared}
	}
	return Serializer[T]{
		appendTo: func(dst []byte, v T) ([]byte, error) { return shared.stream().Append(dst, v) },
		decode:   func(src []byte) (T, error) { return shared.stream().Decode(src) },
		traits:   shared,
	}
}

// restartMark comes before a stream's first value. A gob message starts with its length, which is never 0.
const restartMark = 0

// A gobStream holds the two ends of a gob stream, which are independent.
type gobStream[T any] struct {
	guard *gobGuard

	// box is what gob reads and fills. It is an array because gob panics on a pointer to a pointer that encodes
	// itself, such as a **big.Int, and would leave a zero out of a struct.
	box [1]T

	encoder *gob.Encoder // nil before the first value
	out     appender
	decoder *gob.Decoder // nil before the first restartMark
	in      bytes.Reader
}

type appender []byte

func (a *appender) Write(p []byte) (int, error) {
	*a = append(*a, p...)
	return len(p), nil
}

func (s *gobStream[T]) append(dst []byte, v T) ([]byte, error) {
	s.box[0], s.out = v, dst
	defer s.release()
	if err := s.guard.check(reflect.ValueOf(&s.box[0]).Elem()); err != nil {
		return dst, err
	}
	if s.encoder == nil {
		s.encoder = gob.NewEncoder(&s.out)
		s.out = append(s.out, restartMark)
	}
	if err := s.encoder.Encode(&s.box); err != nil {
		s.encoder = nil // It may believe that it has sent types which are now lost.
		return dst, fmt.Errorf("codec: %w", err)
	}
	return s.out, nil
}

func (s *gobStream[T]) decode(src []byte) (zero T, _ error) {
	defer s.release()
	if len(src) > 0 && src[0] == restartMark {
		s.decoder, src = gob.NewDecoder(&s.in), src[1:]
	}
	if s.decoder == nil {
		return zero, errors.New("codec: a gob stream must be decoded from its first value")
	}
	if !wholeGobMessages(src) {
		return zero, row.ErrMalformed
	}
	s.in.Reset(src)
	if err := s.decoder.Decode(&s.box); err != nil {
		// Not wrapped, since gob's io.EOF must not pass for the end of the records.
		return zero, fmt.Errorf("%w: %s", row.ErrMalformed, err.Error())
	}
	return s.box[0], row.Whole(src, len(src)-s.in.Len(), true)
}

// release lets go of the caller's memory.
func (s *gobStream[T]) release() {
	s.box, s.out = [1]T{}, nil
	s.in.Reset(nil)
}

// wholeGobMessages checks the lengths of the messages in src, which gob would allocate before reading.
// A length under 128 is one byte; any other is its negated size in bytes, then the number, big-endian.
func wholeGobMessages(src []byte) bool {
	for len(src) > 0 {
		length, size := uint64(src[0]), 1
		if length >= 128 {
			size += int(-src[0])
			if size > min(len(src), row.MaxIntSize) {
				return false
			}
			length = 0
			for _, b := range src[1:size] {
				length = length<<8 | uint64(b)
			}
		}
		if src = src[size:]; length > uint64(len(src)) {
			return false
		}
		src = src[length:]
	}
	return true
}

// A gobPrivate is a stream whose encodings describe no types, because its own decoder has been shown them all.
type gobPrivate[T any] struct {
	stream gobStream[T]
	err    error // The encoder cannot restart, since what it has encoded needs the present decoder.
}

// append encodes a value that may bring new types twice. Gob describes a type only once, in the middle of the
// value if it is in an interface; so a first encoding that is longer than the second is one for the decoder.
func (p *gobPrivate[T]) append(dst []byte, v T) ([]byte, error) {
	if p.err != nil {
		return dst, p.err
	}
	out, err := p.appendBare(dst, v)
	p.err = err
	return out, err
}

func (p *gobPrivate[T]) appendBare(dst []byte, v T) ([]byte, error) {
	typesKnown := p.stream.encoder != nil && !p.stream.guard.hasInterface
	once, err := p.stream.append(dst, v)
	if err != nil || typesKnown {
		return once, err
	}
	twice, err := p.stream.append(once, v)
	if err != nil {
		return dst, err
	}
	first, second := twice[len(dst):len(once)], twice[len(once):]
	if len(first) != len(second) {
		if _, err := p.stream.decode(first); err != nil {
			return dst, err
		}
	}
	return append(twice[:len(dst)], second...), nil
}

func (p *gobPrivate[T]) decode(src []byte) (zero T, _ error) {
	if len(src) > 0 && src[0] == restartMark {
		return zero, row.ErrMalformed
	}
	return p.stream.decode(src)
}
