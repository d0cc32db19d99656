package codec

import (
	"fmt"
	"reflect"
	"slices"
	"time"
	"unsafe"
)

const tagKey = "shuffle"

// A program encodes one type as the concatenation of its steps. Nested structs are flattened into it.
// It is interpreted by a switch rather than built of closures, so that the value stays on the caller's stack.
type program struct {
	steps   []step
	typ     reflect.Type
	size    uintptr // in memory
	minSize int     // of an encoding; 0 only if size is
}

// A step encodes what lies at one offset in a value.
type step struct {
	op        opcode
	offset    uintptr
	dir       direction
	timeKeys  bool         // a map's keys hold times
	count     int          // of an array
	typ       reflect.Type // of a slice or map
	key, elem *program
}

type opcode uint8

const (
	opBool opcode = iota
	opInt8
	opInt16
	opInt32
	opInt64
	opUint8
	opUint16
	opUint32
	opUint64
	opFloat32
	opFloat64
	opString    // see appendTerminated
	opTime      // see appendTime
	opByteArray // the bytes
	opArray     // the elements

	// The rest are not ordered. All but opComplex start with a count, which is 0 for nil and else the length plus 1.
	opComplex // two floats
	opBytes   // the bytes
	opSlice   // the elements
	opPointer // the target, as if in a slice of one
	opMap     // keys and values in turn, sorted by the keys' encodings
)

// Integer opcodes by size in memory.
var (
	intOps  = map[uintptr]opcode{1: opInt8, 2: opInt16, 4: opInt32, 8: opInt64}
	uintOps = map[uintptr]opcode{1: opUint8, 2: opUint16, 4: opUint32, 8: opUint64}
)

// sliceHeader is the layout of any slice.
type sliceHeader struct {
	data     unsafe.Pointer
	len, cap int
}

// plan returns the program for t and, if t is an ordered struct, one for each of its fields.
func plan(t reflect.Type) (all *program, fields []*program, err error) {
	pl := planner{}
	all, err = pl.shared(t)
	if err != nil || !all.ordered() || t.Kind() != reflect.Struct || isTime(t) {
		return all, nil, err
	}
	for f := range t.Fields() {
		field := &program{}
		if err := pl.addField(field, f, 0, ascending); err != nil {
			return nil, nil, err
		}
		fields = append(fields, field)
	}
	return all, fields, nil
}

// A planner remembers the programs it has begun, so that a recursive type's program can refer to itself.
type planner map[reflect.Type]*program

func (pl planner) shared(t reflect.Type) (*program, error) {
	if p, ok := pl[t]; ok {
		return p, nil
	}
	p := &program{typ: t, size: t.Size()}
	pl[t] = p
	return p, pl.add(p, t, 0, ascending)
}

// add appends to p the steps for a t at offset.
func (pl planner) add(p *program, t reflect.Type, offset uintptr, dir direction) error {
	switch {
	case t.Size() == 0:
		return nil
	case t.PkgPath() == "unique" || t.PkgPath() == "sync" || t == reflect.TypeFor[time.Location]():
		return fmt.Errorf("a copy of a %v does not work as the original does", t)
	case t.Kind() == reflect.Struct && !isTime(t):
		for f := range t.Fields() {
			if err := pl.addField(p, f, offset, dir); err != nil {
				return fmt.Errorf("field %s: %w", f.Name, err)
			}
		}
		return nil
	}
	s, err := pl.step(t, dir)
	if err != nil {
		return err
	}
	if dir == descending && !s.ordered() {
		return fmt.Errorf("%v has no order to reverse", t)
	}
	s.offset = offset
	p.steps = append(p.steps, s)
	p.minSize += s.minSize()
	return nil
}

func (pl planner) addField(p *program, f reflect.StructField, offset uintptr, dir direction) error {
	switch tag := f.Tag.Get(tagKey); tag {
	case "":
	case "desc":
		dir = ^dir
	default:
		return fmt.Errorf(`unknown tag %s:%q; the only one is "desc"`, tagKey, tag)
	}
	return pl.add(p, f.Type, offset+f.Offset, dir)
}

// step plans anything but a struct that is encoded by its fields.
func (pl planner) step(t reflect.Type, dir direction) (step, error) {
	s := step{dir: dir, typ: t}
	var err error
	switch t.Kind() {
	case reflect.Bool:
		s.op = opBool
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		s.op = intOps[t.Size()]
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		s.op = uintOps[t.Size()]
	case reflect.Float32:
		s.op = opFloat32
	case reflect.Float64:
		s.op = opFloat64
	case reflect.String:
		s.op = opString
	case reflect.Struct:
		s.op = opTime
	case reflect.Complex64:
		s.op, s.count = opComplex, 2
		s.elem, err = pl.shared(reflect.TypeFor[float32]())
	case reflect.Complex128:
		s.op, s.count = opComplex, 2
		s.elem, err = pl.shared(reflect.TypeFor[float64]())
	case reflect.Array:
		return pl.array(t, dir)
	case reflect.Slice:
		s.op = opSlice
		if t.Elem().Kind() == reflect.Uint8 {
			s.op = opBytes
		}
		s.elem, err = pl.shared(t.Elem())
	case reflect.Pointer:
		s.op = opPointer
		s.elem, err = pl.shared(t.Elem())
	case reflect.Map:
		return pl.mapOf(t)
	default:
		err = fmt.Errorf("a value of kind %v cannot be stored", t.Kind())
	}
	return s, err
}

func (pl planner) array(t reflect.Type, dir direction) (step, error) {
	if t.Elem().Kind() == reflect.Uint8 {
		return step{op: opByteArray, dir: dir, count: t.Len()}, nil
	}
	elem := &program{typ: t.Elem(), size: t.Elem().Size()}
	return step{op: opArray, count: t.Len(), elem: elem}, pl.add(elem, t.Elem(), 0, dir)
}

func (pl planner) mapOf(t reflect.Type) (step, error) {
	if keyHolds(t.Key(), isPointer) {
		return step{}, errPointerKey
	}
	key, err := pl.shared(t.Key())
	if err != nil {
		return step{}, err
	}
	elem, err := pl.shared(t.Elem())
	return step{op: opMap, typ: t, key: key, elem: elem, timeKeys: keyHolds(t.Key(), isTime)}, err
}

func isTime(t reflect.Type) bool { return t.ConvertibleTo(reflect.TypeFor[time.Time]()) }

func (p *program) ordered() bool {
	return !slices.ContainsFunc(p.steps, func(s step) bool { return !s.ordered() })
}

func (s *step) ordered() bool { return s.op < opArray || s.op == opArray && s.elem.ordered() }

func (s *step) minSize() int {
	switch s.op {
	case opByteArray:
		return s.count
	case opArray, opComplex:
		return s.count * s.elem.minSize
	default:
		return 1
	}
}
