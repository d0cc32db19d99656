// Package deep weighs and hashes values of any type, by plans that are made once per type.
package deep

import (
	"iter"
	"reflect"
	"sync"
	"unsafe"
)

// Flat reports whether a T holds no pointers.
func Flat[T any]() bool { return flat(reflect.TypeFor[T]()) }

func flat(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return t.Len() == 0 || flat(t.Elem())
	case reflect.Struct:
		for f := range t.Fields() {
			if !flat(f.Type) {
				return false
			}
		}
		return true
	default:
		return t.Kind() <= reflect.Complex128
	}
}

// sliceHeader is the layout of any slice.
type sliceHeader struct {
	data     unsafe.Pointer
	len, cap int
}

// element returns the address of element i in an array of values of the given size.
func element(base unsafe.Pointer, i int, size uintptr) unsafe.Pointer {
	return unsafe.Add(base, uintptr(i)*size)
}

// valueAt returns the variable of type t at p. Reflection has full access to it even if it is an unexported field.
func valueAt(t reflect.Type, p unsafe.Pointer) reflect.Value { return reflect.NewAt(t, p).Elem() }

// addressOfCopy returns the address of a new variable that holds v.
func addressOfCopy(v reflect.Value) unsafe.Pointer {
	p := reflect.New(v.Type())
	p.Elem().Set(v)
	return p.UnsafePointer()
}

// entries yields the addresses of copies of m's keys and elements, which are valid until the next.
func entries(m reflect.Value) iter.Seq2[unsafe.Pointer, unsafe.Pointer] {
	return func(yield func(key, elem unsafe.Pointer) bool) {
		key, elem := reflect.New(m.Type().Key()), reflect.New(m.Type().Elem())
		for it := m.MapRange(); it.Next(); {
			key.Elem().SetIterKey(it)
			elem.Elem().SetIterValue(it)
			if !yield(key.UnsafePointer(), elem.UnsafePointer()) {
				return
			}
		}
	}
}

// dynamicPlans holds the plans of the types met inside interfaces. It is safe for concurrent use.
type dynamicPlans[P any] struct{ byType sync.Map }

func (d *dynamicPlans[P]) get(t reflect.Type, plan func(reflect.Type) P) P {
	known, _ := d.byType.Load(t)
	p, ok := known.(P)
	if !ok {
		p = plan(t)
		d.byType.Store(t, p)
	}
	return p
}
