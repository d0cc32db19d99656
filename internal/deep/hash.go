package deep

import (
	"encoding"
	"encoding/gob"
	"math"
	"reflect"
	"unsafe"

	"github.com/zeebo/xxh3"
)

// maxDepth is how many references may lie within one another before a value is taken for cyclic.
// It is more than any serializer accepts.
const maxDepth = 1 << 15

// Hasher returns a function that hashes a value by its content, the same in every process and on every machine.
// It is safe for concurrent use.
//
// It is blind to what a trip through gob may change: the order of a map, nil against empty, and -0 against 0.
// A type with a GobEncode or MarshalBinary method is hashed by what that returns. All cyclic values hash alike.
func Hasher[T any]() func(*T) uint64 {
	hash := newHashPlanner(new(dynamicPlans[hashFunc])).plan(reflect.TypeFor[T]())
	return func(v *T) uint64 {
		h, _ := hash(unsafe.Pointer(v), 0)
		return h
	}
}

// BatchHasher is Hasher for many values at a time.
func BatchHasher[T any]() func(values []T, hashes []uint64) {
	if t := reflect.TypeFor[T](); t == reflect.TypeFor[int64]() || t == reflect.TypeFor[uint64]() || t == reflect.TypeFor[int]() && t.Size() == 8 {
		return func(values []T, hashes []uint64) { // counts and sums are too common to take a call each
			for i, v := range unsafe.Slice((*uint64)(unsafe.Pointer(unsafe.SliceData(values))), len(values)) {
				hashes[i] = mix(0, v)
			}
		}
	}
	hash := Hasher[T]()
	return func(values []T, hashes []uint64) {
		for i := range values {
			hashes[i] = hash(&values[i])
		}
	}
}

// A hashFunc hashes the value at p. It returns 0 and false, as soon as it can, for a value that is too deep.
type hashFunc func(p unsafe.Pointer, depth int) (uint64, bool)

// mix folds v into h, so that order matters. It is the finalizer of SplitMix64.
func mix(h, v uint64) uint64 {
	h = (h+1)*0x9e3779b97f4a7c15 + v
	h = (h ^ h>>30) * 0xbf58476d1ce4e5b9
	h = (h ^ h>>27) * 0x94d049bb133111eb
	return h ^ h>>31
}

type hashPlanner struct {
	plans   map[reflect.Type]*hashFunc // nil while the type is being planned
	dynamic *dynamicPlans[hashFunc]
}

func newHashPlanner(dynamic *dynamicPlans[hashFunc]) hashPlanner {
	return hashPlanner{map[reflect.Type]*hashFunc{}, dynamic}
}

func (pl hashPlanner) plan(t reflect.Type) hashFunc {
	planned, ok := pl.plans[t]
	if !ok {
		planned = new(hashFunc)
		pl.plans[t] = planned
		*planned = pl.build(t)
	}
	if *planned == nil {
		return func(p unsafe.Pointer, depth int) (uint64, bool) { return (*planned)(p, depth) }
	}
	return *planned
}

func (pl hashPlanner) build(t reflect.Type) hashFunc {
	switch pointer := reflect.PointerTo(t); {
	case pointer.Implements(reflect.TypeFor[gob.GobEncoder]()):
		return byMethod(t, gob.GobEncoder.GobEncode)
	case pointer.Implements(reflect.TypeFor[encoding.BinaryMarshaler]()):
		return byMethod(t, encoding.BinaryMarshaler.MarshalBinary)
	}
	switch t.Kind() {
	case reflect.Struct:
		return pl.fields(t)
	case reflect.Array:
		each, n := pl.elements(t.Elem()), t.Len()
		return func(p unsafe.Pointer, depth int) (uint64, bool) { return each(p, n, depth) }
	case reflect.Slice:
		each := pl.elements(t.Elem())
		return func(p unsafe.Pointer, depth int) (uint64, bool) {
			s := (*sliceHeader)(p)
			return each(s.data, s.len, depth)
		}
	case reflect.Pointer:
		each := pl.elements(t.Elem())
		return func(p unsafe.Pointer, depth int) (uint64, bool) {
			if target := *(*unsafe.Pointer)(p); target != nil {
				return each(target, 1, depth)
			}
			return 0, true
		}
	case reflect.Map:
		return pl.mapOf(t)
	case reflect.Interface:
		return pl.interfaceOf(t)
	default:
		if hash := numberHashes[t.Kind()]; hash != nil {
			return hash
		}
		return func(p unsafe.Pointer, _ int) (uint64, bool) { return mix(0, scalar(valueAt(t, p))), true }
	}
}

// numberHashes read numbers without reflection. It is never written.
var numberHashes = map[reflect.Kind]hashFunc{
	reflect.Int: hashInteger[int], reflect.Int8: hashInteger[int8], reflect.Int16: hashInteger[int16],
	reflect.Int32: hashInteger[int32], reflect.Int64: hashInteger[int64],
	reflect.Uint: hashInteger[uint], reflect.Uint8: hashInteger[uint8], reflect.Uint16: hashInteger[uint16],
	reflect.Uint32: hashInteger[uint32], reflect.Uint64: hashInteger[uint64], reflect.Uintptr: hashInteger[uintptr],
	reflect.Float32: hashFloat[float32], reflect.Float64: hashFloat[float64], reflect.Bool: hashInteger[uint8],
}

func hashInteger[T int | int8 | int16 | int32 | int64 | uint | uint8 | uint16 | uint32 | uint64 | uintptr](p unsafe.Pointer, _ int) (uint64, bool) {
	return mix(0, uint64(*(*T)(p))), true
}

func hashFloat[T float32 | float64](p unsafe.Pointer, _ int) (uint64, bool) {
	return mix(0, floatBits(float64(*(*T)(p)))), true
}

func byMethod[I any](t reflect.Type, marshal func(I) ([]byte, error)) hashFunc {
	return func(p unsafe.Pointer, _ int) (uint64, bool) {
		v, _ := reflect.TypeAssert[I](reflect.NewAt(t, p))
		encoded, err := marshal(v)
		if err != nil { // The serializer meets the same error, and reports it.
			return 0, true
		}
		return xxh3.Hash(encoded), true
	}
}

func scalar(v reflect.Value) uint64 {
	switch {
	case v.IsZero():
		return 0
	case v.Kind() == reflect.String:
		return xxh3.HashString(v.String())
	case v.CanComplex():
		return mix(floatBits(real(v.Complex())), floatBits(imag(v.Complex())))
	default: // a channel or function
		return 1
	}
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

func (pl hashPlanner) fields(t reflect.Type) hashFunc {
	var offsets []uintptr
	var hashes []hashFunc
	for f := range t.Fields() {
		offsets, hashes = append(offsets, f.Offset), append(hashes, pl.plan(f.Type))
	}
	return func(p unsafe.Pointer, depth int) (h uint64, _ bool) {
		for i, hash := range hashes {
			field, ok := hash(unsafe.Add(p, offsets[i]), depth)
			if !ok {
				return 0, false
			}
			h = mix(h, field)
		}
		return h, true
	}
}

// elements plans the hashing of n values of type t that lie side by side, one level down.
func (pl hashPlanner) elements(t reflect.Type) func(base unsafe.Pointer, n, depth int) (uint64, bool) {
	if t == reflect.TypeFor[byte]() {
		return func(base unsafe.Pointer, n, _ int) (uint64, bool) {
			return xxh3.Hash(unsafe.Slice((*byte)(base), n)), true
		}
	}
	hash, size := pl.plan(t), t.Size()
	return func(base unsafe.Pointer, n, depth int) (uint64, bool) {
		if depth > maxDepth {
			return 0, false
		}
		h := uint64(n)
		for i := range n {
			elem, ok := hash(element(base, i, size), depth+1)
			if !ok {
				return 0, false
			}
			h = mix(h, elem)
		}
		return h, true
	}
}

func (pl hashPlanner) mapOf(t reflect.Type) hashFunc {
	keys, elems := pl.elements(t.Key()), pl.elements(t.Elem())
	return func(p unsafe.Pointer, depth int) (sum uint64, _ bool) {
		for key, elem := range entries(valueAt(t, p)) {
			k, keyOK := keys(key, 1, depth)
			e, elemOK := elems(elem, 1, depth)
			if !keyOK || !elemOK {
				return 0, false
			}
			sum += mix(k, e)
		}
		return sum, true
	}
}

func (pl hashPlanner) interfaceOf(t reflect.Type) hashFunc {
	plan := func(t reflect.Type) hashFunc { return newHashPlanner(pl.dynamic).plan(t) }
	return func(p unsafe.Pointer, depth int) (uint64, bool) {
		v := valueAt(t, p).Elem()
		if !v.IsValid() {
			return 0, true
		}
		h, ok := pl.dynamic.get(v.Type(), plan)(addressOfCopy(v), depth)
		if !ok {
			return 0, false
		}
		return mix(xxh3.HashString(v.Type().String()), h), true
	}
}
