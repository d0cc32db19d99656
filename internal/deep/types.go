// Package deep looks into types and values of any kind: it finds what a type holds, hashes values, and estimates their heap memory.
package deep

import (
	"reflect"
	"slices"
	"sync"
)

// Parts returns the types directly within t: a struct's fields, a map's key and element, or the element of anything else that has one.
func Parts(t reflect.Type) (parts []reflect.Type) {
	switch t.Kind() {
	case reflect.Array, reflect.Slice, reflect.Pointer:
		return []reflect.Type{t.Elem()}
	case reflect.Map:
		return []reflect.Type{t.Key(), t.Elem()}
	case reflect.Struct:
		for f := range t.Fields() {
			parts = append(parts, f.Type)
		}
	}
	return parts
}

// Holds reports whether a type, or any that it is made of, matches.
// If opaque is set, it does not look inside the types for which that is true.
func Holds(root reflect.Type, match, opaque func(reflect.Type) bool) bool {
	seen := map[reflect.Type]bool{}
	var holds func(t reflect.Type) bool
	holds = func(t reflect.Type) bool {
		if seen[t] {
			return false
		}
		seen[t] = true
		return match(t) || (opaque == nil || !opaque(t)) && slices.ContainsFunc(Parts(t), holds)
	}
	return holds(root)
}

// Flat reports whether a T holds no pointers.
func Flat[T any]() bool { return flat(reflect.TypeFor[T]()) }

// flatTypes remembers the answers, since each small task asks again.
var flatTypes sync.Map

func flat(t reflect.Type) bool {
	known, ok := flatTypes.Load(t)
	if !ok {
		known, _ = flatTypes.LoadOrStore(t, !Holds(t, isReference, isEmptyArray))
	}
	return known == true
}

func isReference(t reflect.Type) bool {
	return t.Kind() > reflect.Complex128 && t.Kind() != reflect.Array && t.Kind() != reflect.Struct
}

func isEmptyArray(t reflect.Type) bool { return t.Kind() == reflect.Array && t.Len() == 0 }
