// Package deep hashes values of any type, and estimates the heap memory that they hold.
package deep

import (
	"reflect"
	"sync"
)

// Flat reports whether a T holds no pointers.
func Flat[T any]() bool {
	t := reflect.TypeFor[T]()
	known, ok := flatTypes.Load(t)
	if !ok {
		known, _ = flatTypes.LoadOrStore(t, flat(t))
	}
	return known == true
}

// flatTypes remembers the answers, since each small task asks again.
var flatTypes sync.Map

func flat(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return t.Len() == 0 || flat(t.Elem())
	case reflect.Struct:
		for i := range t.NumField() { // Fields would allocate
			if !flat(t.Field(i).Type) {
				return false
			}
		}
		return true
	default:
		return t.Kind() <= reflect.Complex128
	}
}
