package deep

import (
	"math/bits"
	"reflect"
	"unsafe"
)

// A Weight is the heap memory that a value holds, apart from its own variable.
type Weight struct {
	Bytes float64
	// References counts its strings, slices and pointers. Any of them may be a part of something larger, and keep all of that.
	References float64
}

// Weigh weighs what a value holds that its serializer makes anew, given the twin that the serializer decoded from it.
//
// It walks both side by side. It does not enter what the two have in common, such as a table or a protobuf descriptor
// that all values point to, nor what the twin lacks.
func Weigh[T any](value, twin *T) Weight {
	var w walk
	w.value(reflect.ValueOf(value).Elem(), reflect.ValueOf(twin).Elem())
	return w.Weight
}

type walk struct {
	Weight
	seen map[unsafe.Pointer]reflect.Type // so that cycles end
}

func (w *walk) value(v, twin reflect.Value) {
	if !v.IsValid() || !twin.IsValid() || v.Type() != twin.Type() {
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			w.value(v.Field(i), twin.Field(i))
		}
	case reflect.Array:
		w.elements(v, twin)
	case reflect.String:
		if v.Len() > 0 && twin.Len() > 0 && v.UnsafePointer() != twin.UnsafePointer() {
			w.add(int64(v.Len()))
		}
	case reflect.Slice:
		if v.Len() == twin.Len() && w.enter(v, twin) {
			w.add(int64(v.Cap()) * int64(v.Type().Elem().Size()))
			w.elements(v, twin)
		}
	case reflect.Pointer:
		if !twin.IsNil() && w.enter(v, twin) {
			w.add(int64(v.Type().Elem().Size()))
			w.value(v.Elem(), twin.Elem())
		}
	case reflect.Map:
		if (!twin.IsNil() || v.Len() == 0) && w.enter(v, twin) {
			w.entries(v, twin)
		}
	case reflect.Interface:
		if !v.IsNil() && v.Elem().Kind() != reflect.Pointer && v.Elem().Kind() != reflect.Map { // anything else is boxed
			w.add(int64(v.Elem().Type().Size()))
		}
		w.value(v.Elem(), twin.Elem())
	}
}

// enter reports whether a reference leads to memory of the value's own, which the walk has not seen.
func (w *walk) enter(v, twin reflect.Value) bool {
	target := v.UnsafePointer()
	if target == nil || target == twin.UnsafePointer() || w.seen[target] == v.Type() {
		return false
	}
	if w.seen == nil {
		w.seen = map[unsafe.Pointer]reflect.Type{}
	}
	w.seen[target] = v.Type()
	return true
}

func (w *walk) add(size int64) {
	w.Bytes += float64(allocated(size))
	w.References++
}

func (w *walk) elements(v, twin reflect.Value) {
	if flat(v.Type().Elem()) {
		return
	}
	for i := range v.Len() {
		w.value(v.Index(i), twin.Index(i))
	}
}

func (w *walk) entries(m, twin reflect.Value) {
	key, elem := m.Type().Key(), m.Type().Elem()
	w.Bytes += float64(mapSize(m.Len(), int64(key.Size()+elem.Size())))
	if flat(key) && flat(elem) {
		return
	}
	// Any of the twin's keys will do to show that its keys are its own.
	for it, other := m.MapRange(), twin.MapRange(); it.Next() && other.Next(); {
		w.value(it.Key(), other.Key())
		w.value(it.Value(), twin.MapIndex(it.Key()))
	}
}

// mapSize models the runtime's maps: a header, and a power of two of slots that are at most 7/8 full, each with a
// control byte. Up to eight entries share one group of slots.
func mapSize(entries int, slotSize int64) int64 {
	const header, group, tableSlots = 48, 8, 1024
	switch {
	case entries == 0:
		return header
	case entries <= group:
		return header + allocated(group*(slotSize+1))
	}
	slots := int64(1) << bits.Len64(uint64(entries-1)*8/7)
	perTable := min(slots, tableSlots)
	return header + slots/perTable*(header+allocated(perTable*(slotSize+1)))
}

// allocated approximates the allocator's size classes: multiples of 8, then of 16, then eight steps to each
// doubling, and whole pages for large objects.
func allocated(size int64) int64 {
	const page = 8 << 10
	step := int64(8)
	switch {
	case size > 4*page:
		step = page
	case size > 32:
		step = max(16, int64(1)<<bits.Len64(uint64(size-1))>>4)
	}
	return (size + step - 1) &^ (step - 1)
}
