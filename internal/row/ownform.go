package row

import (
	"bytes"
	"encoding"
	"fmt"
	"reflect"
	"unsafe"
)

// hasOwnForm reports whether a type is encoded by its own methods. That is so only where its fields cannot be.
func hasOwnForm(t reflect.Type) bool {
	marshaler := reflect.TypeFor[encoding.BinaryMarshaler]()
	pointer := reflect.PointerTo(t)
	if !pointer.Implements(marshaler) || !pointer.Implements(reflect.TypeFor[encoding.BinaryUnmarshaler]()) || CheckEmbedded(t, marshaler) != nil {
		return false
	}
	byFields := planner{programs: map[typeAndDirection]*Program{}, byFieldsOnly: true}
	_, err := byFields.shared(t, Ascending)
	return err != nil
}

// isAddress reports whether a type is one of package netip's, whose binary forms are equal exactly when their values are.
func isAddress(t reflect.Type) bool { return t.PkgPath() == "net/netip" }

// variable returns the value at an address, for copying.
func variable(t reflect.Type, at unsafe.Pointer) reflect.Value {
	return reflect.NewAt(t, hide(at)).Elem()
}

// hide returns an address that escape analysis cannot follow, or every value that any program encodes would move to the heap.
// The stack must not move while the address is a number, so this is a function of its own that cannot grow it.
//
//go:nosplit
//go:noinline
//go:nocheckptr
//go:norace
func hide(at unsafe.Pointer) unsafe.Pointer {
	address := uintptr(at)
	return *(*unsafe.Pointer)(unsafe.Pointer(&address))
}

// marshal gives the user's method a copy, which it may keep.
func marshal(t reflect.Type, at unsafe.Pointer) ([]byte, error) {
	v := reflect.New(t)
	v.Elem().Set(variable(t, at))
	marshaler, _ := reflect.TypeAssert[encoding.BinaryMarshaler](v)
	return marshaler.MarshalBinary()
}

func unmarshal(t reflect.Type, src []byte, at unsafe.Pointer) error {
	v := reflect.New(t)
	unmarshaler, _ := reflect.TypeAssert[encoding.BinaryUnmarshaler](v)
	err := unmarshaler.UnmarshalBinary(bytes.Clone(src))
	variable(t, at).Set(v.Elem())
	return err
}

// CheckEmbedded refuses a struct that may owe its encoder to an embedded field, as struct{time.Time; N int} does,
// when that would drop its other fields or decode through a nil pointer. Reflection cannot tell a promoted method
// from one that overrides it.
func CheckEmbedded(t, encoder reflect.Type) error {
	if t.Kind() != reflect.Struct {
		return nil
	}
	for f := range t.Fields() {
		if !f.Anonymous || !Implements(f.Type, encoder) {
			continue
		}
		if kind := f.Type.Kind(); t.NumField() > 1 || kind == reflect.Pointer || kind == reflect.Interface {
			return fmt.Errorf("the encoder of the embedded %v would stand for all of %v; give that field a name", f.Type, t)
		}
		return CheckEmbedded(f.Type, encoder)
	}
	return nil
}

// Implements reports whether a variable of type t has the methods of iface.
func Implements(t, iface reflect.Type) bool {
	return t.Implements(iface) || reflect.PointerTo(t).Implements(iface)
}
