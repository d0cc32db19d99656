package row

import (
	"fmt"
	"math/big"
	"math/bits"
	"reflect"
	"slices"
	"strings"
)

// NamePrefix starts the names of the serializers that run a Program.
const NamePrefix = "struct("

// Name identifies the encoding that Plan gives a type.
func Name(t reflect.Type) string {
	return NamePrefix + Describe(t, opaqueName, true) + ")"
}

func opaqueName(t reflect.Type) string {
	switch {
	case IsTime(t):
		return "time"
	case t == reflect.TypeFor[big.Word]() && bits.UintSize == 32: // the same words are another number on a 64-bit machine
		return "big.Word32"
	case hasOwnForm(t):
		return "binary(" + t.String() + ")"
	}
	return ""
}

// Describe spells out the shape of t, for a serializer's name. Types' own names are left out, so renaming one
// changes nothing. opaque gives the name of a type that is not encoded by its shape, or else "".
// If skips is set, the fields that are tagged to be skipped are left out too.
func Describe(t reflect.Type, opaque func(reflect.Type) string, skips bool) string {
	d := describer{opaque: opaque, skips: skips}
	return d.describe(t)
}

type describer struct {
	opaque func(reflect.Type) string
	skips  bool
	seen   []reflect.Type // named composite types, which are spelled out once and then referred to by number
}

func (d *describer) describe(t reflect.Type) string {
	if name := d.opaque(t); name != "" {
		return name
	}
	if !slices.Contains(compositeKinds, t.Kind()) {
		return t.Kind().String()
	}
	if i := slices.Index(d.seen, t); i >= 0 {
		return fmt.Sprintf("#%d", i)
	}
	if t.Name() != "" {
		d.seen = append(d.seen, t)
	}
	switch t.Kind() {
	case reflect.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), d.describe(t.Elem()))
	case reflect.Slice:
		return "[]" + d.describe(t.Elem())
	case reflect.Pointer:
		return "*" + d.describe(t.Elem())
	case reflect.Map:
		return "map[" + d.describe(t.Key()) + "]" + d.describe(t.Elem())
	default:
		var fields []string
		for f := range t.Fields() {
			if d.skips && f.Tag.Get(tagKey) == skipTag && t.Size() > 0 {
				continue
			}
			fields = append(fields, strings.TrimSpace(f.Name+" "+d.describe(f.Type)+" "+f.Tag.Get(tagKey)))
		}
		return "{" + strings.Join(fields, "; ") + "}"
	}
}

var compositeKinds = []reflect.Kind{reflect.Array, reflect.Slice, reflect.Pointer, reflect.Map, reflect.Struct}
