package codec

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// describe spells out the shape of t, for a serializer's name. Types' own names are left out, so renaming one
// changes nothing. opaque gives the name of a type that is not encoded by its shape, or else "".
func describe(t reflect.Type, opaque func(reflect.Type) string) string {
	d := describer{opaque: opaque}
	return d.describe(t)
}

type describer struct {
	opaque func(reflect.Type) string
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
			fields = append(fields, strings.TrimSpace(f.Name+" "+d.describe(f.Type)+" "+f.Tag.Get(tagKey)))
		}
		return "{" + strings.Join(fields, "; ") + "}"
	}
}

var compositeKinds = []reflect.Kind{reflect.Array, reflect.Slice, reflect.Pointer, reflect.Map, reflect.Struct}
