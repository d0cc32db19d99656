package pipeline

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/deep"
	"github.com/sortshuffle/sortshuffle/internal/row"
)

// A serializerOf is a serializer that Using has given for a type.
type serializerOf struct {
	of         reflect.Type
	name       string
	serializer reflect.Value
}

// Using returns the dataset with a serializer for the type X, as an item, a key or a value.
// It holds for all the steps of a plan that the result is part of, before it and after.
func Using[T, X any](d Dataset[T], serializer codec.Serializer[X]) Dataset[T] {
	return d.annotated(step{serializer: &serializerOf{reflect.TypeFor[X](), serializer.Name(), reflect.ValueOf(serializer)}})
}

// scalars are faster than codec.Struct is for the same types.
var scalars = map[reflect.Type]reflect.Value{
	reflect.TypeFor[string]():   reflect.ValueOf(codec.String),
	reflect.TypeFor[int64]():    reflect.ValueOf(codec.Int64),
	reflect.TypeFor[int]():      reflect.ValueOf(codec.Int),
	reflect.TypeFor[uint64]():   reflect.ValueOf(codec.Uint64),
	reflect.TypeFor[struct{}](): reflect.ValueOf(codec.Empty),
}

// serializerFor returns the serializer of a type, which may be one that cannot be used.
func serializerFor[T any](g *graph) codec.Serializer[T] {
	t := reflect.TypeFor[T]()
	if given := g.serializers[t]; given != nil {
		return typed[T](given.serializer)
	}
	if scalar, found := scalars[t]; found {
		return typed[T](scalar)
	}
	return codec.Struct[T]()
}

func typed[T any](serializer reflect.Value) codec.Serializer[T] {
	s, _ := reflect.TypeAssert[codec.Serializer[T]](serializer)
	return s
}

// valuesOf returns the serializer with which a step stores a type, or refuses the run.
func valuesOf[T any](r *run, s *step) codec.Serializer[T] {
	serializer := serializerFor[T](r.graph)
	if err := serializer.Err(); err != nil {
		r.refuse(s, fmt.Errorf("cannot store a %v: %w; give it a serializer with pipeline.Using", reflect.TypeFor[T](), err))
	}
	return serializer
}

// keysOf is valuesOf for a key. Unless the type is exact, what the result decodes is not the key that was written.
func keysOf[K any](r *run, s *step) codec.Serializer[K] {
	t, serializer := reflect.TypeFor[K](), valuesOf[K](r, s)
	switch {
	case r.serializers[t] != nil || serializer.Err() != nil:
	case t == reflect.TypeFor[[]byte](): // which codec.Struct does not order
		serializer = typed[K](reflect.ValueOf(codec.Bytes))
	case holds[K](row.IsNullable):
		serializer = nullsFirst(serializer)
	}
	serializer, err := serializer.Key()
	if err != nil {
		r.refuse(s, fmt.Errorf("a %v cannot be a key: %w; give it a serializer with pipeline.Using", t, err))
	}
	return serializer
}

// nullsFirst returns a serializer that encodes keys with the nulls of database/sql, and decodes none.
func nullsFirst[K any](byFields codec.Serializer[K]) codec.Serializer[K] {
	p, err := row.PlanNullsFirst(reflect.TypeFor[K]())
	if err != nil || p.Unproven {
		return byFields // which is refused for the same reason
	}
	serializer := codec.Funcs("nulls first "+byFields.Name(),
		func(dst []byte, key K) ([]byte, error) { return p.Append(dst, unsafe.Pointer(&key), true) },
		func([]byte) (none K, _ error) { return none, nil })
	if p.Ordered() {
		return serializer.DeclareOrdered()
	}
	return serializer.DeclareCanonical()
}

// exact reports whether equal keys of a type are the same in every way, so that a key's encoding gives it back as it was.
func exact[K any]() bool {
	return !holds[K](func(t reflect.Type) bool {
		return mayBeFloat(t) || row.IsTime(t) || row.IsNullable(t) || t.Kind() == reflect.Slice || t.Kind() == reflect.Map
	})
}

func mayBeFloat(t reflect.Type) bool {
	return t.Kind() >= reflect.Float32 && t.Kind() <= reflect.Complex128 || t.Kind() == reflect.Interface
}

// holds reports whether a T, or any type that it is made of, matches.
func holds[T any](match func(reflect.Type) bool) bool {
	return deep.Holds(reflect.TypeFor[T](), match, nil)
}

// pairsOf returns a serializer of a key as it is, and its value.
func pairsOf[K, V any](r *run, s *step) codec.Serializer[Pair[K, V]] {
	keys, values := valuesOf[K](r, s), valuesOf[V](r, s)
	if r.serializers[reflect.TypeFor[K]()] == nil && r.serializers[reflect.TypeFor[V]()] == nil {
		return codec.Struct[Pair[K, V]]()
	}
	const sizeBytes = 4 // of the key's size, which comes last
	return codec.Funcs("pair of "+keys.Name()+" and "+values.Name(),
		func(dst []byte, p Pair[K, V]) (_ []byte, err error) {
			if dst, err = keys.Append(dst, p.Key); err != nil {
				return nil, err
			}
			size := len(dst)
			dst, err = values.Stream().Append(dst, p.Value)
			return binary.BigEndian.AppendUint32(dst, uint32(size)), err
		},
		func(src []byte) (p Pair[K, V], err error) {
			end := len(src) - sizeBytes
			size := binary.BigEndian.Uint32(src[end:])
			if p.Key, err = keys.Decode(src[:size]); err == nil {
				p.Value, err = values.Stream().Decode(src[size:end])
			}
			return p, err
		})
}
