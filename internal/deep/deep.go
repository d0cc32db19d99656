// Package deep hashes values of any type, and estimates the heap memory that they hold.
package deep

import (
	"reflect"
)

// Flat reports whether a T holds no pointers.
func Flat[T any]() bool { return flat(reflect.TypeFor[T]()) }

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
