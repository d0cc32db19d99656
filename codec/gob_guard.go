package codec

import (
	"bytes"
	"encoding"
	"encoding/gob"
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/sortshuffle/sortshuffle/internal/deep"
	"github.com/sortshuffle/sortshuffle/internal/row"
)

// gobMethods lists the pairs of methods that gob calls in place of looking at a value, in its order of preference.
var gobMethods = []struct{ encoder, decoder reflect.Type }{
	{reflect.TypeFor[gob.GobEncoder](), reflect.TypeFor[gob.GobDecoder]()},
	{reflect.TypeFor[encoding.BinaryMarshaler](), reflect.TypeFor[encoding.BinaryUnmarshaler]()},
}

// gobMethodsOf returns the interfaces through which gob encodes and decodes t, or nils.
func gobMethodsOf(t reflect.Type) (encoder, decoder reflect.Type) {
	for _, m := range gobMethods {
		if reflect.PointerTo(t).Implements(m.encoder) {
			return m.encoder, m.decoder
		}
	}
	return nil, nil
}

func gobOpaqueName(t reflect.Type) string {
	if encoder, _ := gobMethodsOf(t); encoder != nil {
		return t.String()
	}
	return ""
}

// A gobGuard finds the values that gob would change or crash on. It is safe for concurrent use.
type gobGuard struct {
	root         *gobShape
	hasInterface bool
	dynamic      sync.Map // the *gobShape of each reflect.Type met in an interface
}

// A gobShape tells where in a type's values to look. It is nil for a type whose values are all safe.
type gobShape struct {
	parts    []*gobShape // as deep.Parts has them
	own      bool        // a pointer to a type that encodes itself
	timeKeys bool        // a map whose keys may hold times
}

func newGobGuard(t reflect.Type) (*gobGuard, error) {
	pl := gobPlanner{}
	root, err := pl.shape(t)
	g := &gobGuard{root: root}
	for t := range pl {
		g.hasInterface = g.hasInterface || t.Kind() == reflect.Interface
	}
	return g, err
}

// A gobPlanner remembers the shapes it has begun, so that a recursive type's shape can refer to itself.
type gobPlanner map[reflect.Type]*gobShape

func (pl gobPlanner) shape(t reflect.Type) (*gobShape, error) {
	if shape, ok := pl[t]; ok {
		return shape, nil
	}
	if encoder, decoder := gobMethodsOf(t); encoder != nil {
		if !row.Implements(t, decoder) {
			return nil, fmt.Errorf("%v is a %v but not a %v", t, encoder, decoder)
		}
		return nil, row.CheckEmbedded(t, encoder)
	}
	if err := checkGobKeeps(t); err != nil {
		return nil, err
	}
	shape := &gobShape{own: t.Kind() == reflect.Pointer && t.Name() == "" && gobOpaqueName(t.Elem()) != ""}
	pl[t] = shape
	shape.timeKeys = t.Kind() == reflect.Map && row.KeyHolds(t.Key(), mayBeTime)
	safe := t.Kind() != reflect.Pointer && t.Kind() != reflect.Interface && !shape.timeKeys
	for _, part := range deep.Parts(t) {
		inner, err := pl.shape(part)
		if err != nil {
			return nil, err
		}
		shape.parts = append(shape.parts, inner)
		safe = safe && inner == nil
	}
	if safe {
		pl[t] = nil
	}
	return pl[t], nil
}

// checkGobKeeps returns why gob cannot keep a t, whatever its parts are.
func checkGobKeeps(t reflect.Type) error {
	switch t.Kind() {
	case reflect.Chan, reflect.Func, reflect.UnsafePointer:
		return fmt.Errorf("gob drops values of kind %v", t.Kind())
	case reflect.Map:
		if row.KeyHolds(t.Key(), row.IsPointer) {
			return row.ErrPointerKey
		}
	case reflect.Struct:
		for f := range t.Fields() {
			if !f.IsExported() {
				return fmt.Errorf("gob drops the unexported field %s of %v", f.Name, t)
			}
		}
	}
	return nil
}

func (g *gobGuard) check(v reflect.Value) error { return g.walk(g.root, v, 0) }

// walk checks a value that is not a struct's field, and so may not be a nil pointer.
func (g *gobGuard) walk(shape *gobShape, v reflect.Value, depth int) error {
	switch {
	case shape == nil:
		return nil
	case v.Kind() == reflect.Struct:
		return g.walkFields(shape, v, depth)
	case depth > row.MaxDepth:
		return row.ErrTooDeep
	}
	var err error
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			return fmt.Errorf("codec: gob cannot encode a nil %v, except as a struct's field", v.Type())
		}
		err = g.walk(shape.parts[0], v.Elem(), depth+1)
	case reflect.Interface:
		if !v.IsNil() {
			err = g.walkDynamic(v.Elem(), depth+1)
		}
	case reflect.Map:
		for it := v.MapRange(); err == nil && it.Next(); {
			err = g.walkEntry(shape, it, depth+1)
		}
	default:
		for i := 0; err == nil && i < v.Len(); i++ {
			err = g.walk(shape.parts[0], v.Index(i), depth+1)
		}
	}
	return err
}

func (g *gobGuard) walkEntry(shape *gobShape, entry *reflect.MapIter, depth int) error {
	if err := g.walk(shape.parts[0], entry.Key(), depth); err != nil {
		return err
	}
	if shape.timeKeys {
		if err := row.CheckKeyTimes(entry.Key(), throughGob); err != nil {
			return err
		}
	}
	return g.walk(shape.parts[1], entry.Value(), depth)
}

func (g *gobGuard) walkFields(shape *gobShape, v reflect.Value, depth int) error {
	for i, part := range shape.parts {
		field := v.Field(i)
		pointer := field.Kind() == reflect.Pointer
		if pointer && field.IsNil() {
			continue
		}
		if err := g.walk(part, field, depth); err != nil {
			return err
		}
		if pointer && gobOmits(part, field) {
			return fmt.Errorf("codec: field %s of %v points to a zero, which gob would turn into nil; use Struct",
				v.Type().Field(i).Name, v.Type())
		}
	}
	return nil
}

// gobOmits reports whether gob leaves out a field that holds v, a chain of pointers that are not nil.
func gobOmits(shape *gobShape, v reflect.Value) bool {
	if shape.own {
		return false
	}
	switch v = v.Elem(); v.Kind() {
	case reflect.Pointer:
		return gobOmits(shape.parts[0], v)
	case reflect.Struct, reflect.Array:
		return false
	case reflect.Slice:
		return v.Len() == 0
	default:
		return v.IsZero()
	}
}

// walkDynamic checks the value inside an interface.
func (g *gobGuard) walkDynamic(v reflect.Value, depth int) error {
	known, _ := g.dynamic.Load(v.Type())
	if shape, ok := known.(*gobShape); ok {
		return g.walk(shape, v, depth)
	}
	shape, err := gobPlanner{}.shape(v.Type())
	if err != nil {
		return fmt.Errorf("codec: Gob cannot encode %v: %w", v.Type(), err)
	}
	if err := g.walk(shape, v, depth); err != nil {
		return err
	}
	if err := checkRegistered(v); err != nil {
		return fmt.Errorf("codec: %w", err)
	}
	g.dynamic.Store(v.Type(), shape)
	return nil
}

// checkRegistered makes sure that v keeps its type in an interface. Gob takes a T and a *T alike, and returns
// whichever was registered.
func checkRegistered(v reflect.Value) error {
	var buf bytes.Buffer
	var got any
	if err := gob.NewEncoder(&buf).Encode(new(v.Interface())); err != nil {
		return err
	}
	if err := gob.NewDecoder(&buf).Decode(&got); err != nil {
		return err
	}
	if reflect.TypeOf(got) != v.Type() {
		return fmt.Errorf("gob would turn a %v into the %T that is registered", v.Type(), got)
	}
	return nil
}

func throughGob(t time.Time) (decoded time.Time) {
	encoded, _ := t.GobEncode() // after an error, decoded stays zero and differs
	_ = decoded.GobDecode(encoded)
	return decoded
}

func mayBeTime(t reflect.Type) bool { return t.Kind() == reflect.Interface || row.IsTime(t) }
