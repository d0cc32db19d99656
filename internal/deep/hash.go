package deep

import (
	"encoding"
	"encoding/gob"
	"math"
	"math/bits"
	"reflect"
	"unsafe"

	"github.com/zeebo/xxh3"
)

// Hash hashes a value that gob has decoded by its content, the same in every process and on every machine.
//
// It is blind to what gob may change: the order of a map, nil against empty, and -0 against 0.
// A type with a GobEncode or MarshalBinary method is hashed by what that returns.
func Hash[T any](v *T) uint64 { return hash(reflect.ValueOf(v).Elem()) }

func hash(v reflect.Value) (h uint64) {
	if encoded, ok := ownEncoding(v); ok {
		return xxh3.Hash(encoded)
	}
	switch v.Kind() {
	case reflect.String:
		return xxh3.HashString(v.String())
	case reflect.Struct:
		for i := range v.NumField() {
			h = mix(h, hash(v.Field(i)))
		}
	case reflect.Slice, reflect.Array:
		if v.Type() == reflect.TypeFor[[]byte]() {
			return xxh3.Hash(v.Bytes())
		}
		for i := range v.Len() {
			h = mix(h, hash(v.Index(i)))
		}
	case reflect.Map:
		for it := v.MapRange(); it.Next(); {
			h += mix(hash(it.Key()), hash(it.Value()))
		}
	case reflect.Pointer, reflect.Interface:
		if !v.IsNil() {
			h = mix(xxh3.HashString(v.Elem().Type().String()), hash(v.Elem()))
		}
	default:
		h = mix(0, number(v))
	}
	return h
}

// ownEncoding returns what a value's own method makes of it. Gob reports that method's errors.
func ownEncoding(v reflect.Value) (encoded []byte, ok bool) {
	if v.Type().PkgPath() == "" && v.Kind() != reflect.Struct || v.Kind() == reflect.Interface { // it has no methods of its own
		return nil, false
	}
	if !v.CanAddr() {
		variable := reflect.New(v.Type()).Elem()
		variable.Set(v)
		v = variable
	}
	switch encoder := v.Addr().Interface().(type) {
	case gob.GobEncoder:
		encoded, _ = encoder.GobEncode()
	case encoding.BinaryMarshaler:
		encoded, _ = encoder.MarshalBinary()
	default:
		return nil, false
	}
	return encoded, true
}

func number(v reflect.Value) uint64 {
	switch {
	case v.CanInt():
		return uint64(v.Int())
	case v.CanUint():
		return v.Uint()
	case v.CanFloat():
		return floatBits(v.Float())
	case v.CanComplex():
		return mix(floatBits(real(v.Complex())), floatBits(imag(v.Complex())))
	case v.IsZero():
		return 0
	}
	return 1
}

func floatBits(f float64) uint64 {
	switch {
	case f == 0:
		return 0
	case math.IsNaN(f):
		return math.MaxUint64
	}
	return math.Float64bits(f)
}

// mix folds v into h, so that order matters.
func mix(h, v uint64) uint64 {
	hi, lo := bits.Mul64((h^0x9e3779b97f4a7c15)+v, 0xbf58476d1ce4e5b9)
	return hi ^ lo
}

// FlatHasher returns a function that hashes many values of a Flat type, a field at a time.
// It is safe for concurrent use, and gives the same on every machine.
func FlatHasher[T any]() func(values []T, hashes []uint64) {
	fields := flatFields(nil, reflect.TypeFor[T](), 0)
	return func(values []T, hashes []uint64) {
		clear(hashes)
		for _, f := range fields {
			f.mixInto(hashes, unsafe.Add(unsafe.Pointer(&values[0]), f.offset), unsafe.Sizeof(values[0]))
		}
	}
}

// A flatField is a number at an offset in a flat value.
type flatField struct {
	offset  uintptr
	mixInto func(hashes []uint64, first unsafe.Pointer, stride uintptr)
}

func flatFields(fields []flatField, t reflect.Type, offset uintptr) []flatField {
	switch kind := t.Kind(); {
	case kind == reflect.Struct:
		for f := range t.Fields() {
			fields = flatFields(fields, f.Type, offset+f.Offset)
		}
	case kind == reflect.Array && t.Elem().Size() == 1 && t.Len() > 0:
		fields = append(fields, flatField{offset, func(hashes []uint64, first unsafe.Pointer, stride uintptr) {
			for i := range hashes {
				hashes[i] = mix(hashes[i], xxh3.Hash(unsafe.Slice((*byte)(unsafe.Add(first, uintptr(i)*stride)), t.Len())))
			}
		}})
	case kind == reflect.Array:
		for i := range uintptr(t.Len()) {
			fields = flatFields(fields, t.Elem(), offset+i*t.Elem().Size())
		}
	case kind == reflect.Int: // its sign extends, so that its width does not show
		fields = append(fields, flatField{offset, mixColumn[int]})
	case t.Size() == 1:
		fields = append(fields, flatField{offset, mixColumn[uint8]})
	case t.Size() == 2:
		fields = append(fields, flatField{offset, mixColumn[uint16]})
	case t.Size() == 4:
		fields = append(fields, flatField{offset, mixColumn[uint32]})
	default:
		for at := uintptr(0); at < t.Size(); at += 8 {
			fields = append(fields, flatField{offset + at, mixColumn[uint64]})
		}
	}
	return fields
}

func mixColumn[N int | uint8 | uint16 | uint32 | uint64](hashes []uint64, first unsafe.Pointer, stride uintptr) {
	for i := range hashes {
		hashes[i] = mix(hashes[i], uint64(*(*N)(unsafe.Add(first, uintptr(i)*stride))))
	}
}
