// Package row has the encodings of package codec's serializers, in which a record's fields follow one another.
// A Program is the one description of a type's fields, by which it is encoded, decoded and divided into columns.
package row

import (
	"fmt"
	"reflect"
	"slices"
	"time"
	"unsafe"
)

const (
	tagKey        = "shuffle"
	skipTag       = "-"
	descendingTag = "desc"
)

// MaxDepth limits how many pointers, slices and maps may lie within one another.
const MaxDepth = 10_000

// ErrTooDeep refuses a value that passes MaxDepth.
var ErrTooDeep = fmt.Errorf("codec: the value is cyclic, or nested more than %d deep", MaxDepth)

// A Program encodes one type as the concatenation of its steps. Nested structs are flattened into it.
// It is interpreted by a switch rather than built of closures, so that the value stays on the caller's stack.
type Program struct {
	Steps []Step
	Type  reflect.Type
	Size  uintptr // in memory
	// Fields has a program for each of a struct's fields, and Unproven says that equal values may get
	// different encodings. Only the program that Plan returns has these two.
	Fields   []*Program
	Unproven bool

	minSize  int // of an encoding; 0 only if Size is
	complete bool
	runs     [][]Step // the steps, as one loop can append them
}

// A Step encodes what lies at one offset in a value.
type Step struct {
	Op     Opcode
	Offset uintptr
	Dir    Direction
	Count  int      // of an array; or the offset of a nullable's Valid
	Elem   *Program // of an array, slice, pointer or map

	key      *Program
	typ      reflect.Type
	ordered  bool
	timeKeys bool // a map's keys hold times
}

// An Opcode is a kind of Step.
type Opcode uint8

// The opcodes. Those from OpPointer on start with a count, which is 0 for nil and else the length plus 1.
const (
	OpBool Opcode = iota
	OpInt8
	OpInt16
	OpInt32
	OpInt64
	OpUint8
	OpUint16
	OpUint32
	OpUint64
	OpFloat32
	OpFloat64
	OpString    // see appendTerminated
	OpTime      // see appendTime
	OpByteArray // the bytes
	OpArray     // the elements; a complex number is two floats
	OpNullable  // whether a Null of database/sql is valid, and if so its value; only PlanNullsFirst has it
	OpPointer   // the target, as if in a slice of one
	OpBytes     // the bytes
	OpOwnForm   // the bytes of MarshalBinary
	OpSlice     // the elements
	OpMap       // keys and values in turn, sorted by the keys' encodings
)

// Integer opcodes by size in memory.
var (
	intOps  = map[uintptr]Opcode{1: OpInt8, 2: OpInt16, 4: OpInt32, 8: OpInt64}
	uintOps = map[uintptr]Opcode{1: OpUint8, 2: OpUint16, 4: OpUint32, 8: OpUint64}
)

// sliceHeader is the layout of any slice.
type sliceHeader struct {
	data     unsafe.Pointer
	len, cap int
}

// Plan returns the program for a type.
func Plan(t reflect.Type) (*Program, error) { return new(planner).plan(t) }

// PlanNullsFirst is Plan for a key in which the nulls of database/sql are all equal, and sort first. The program only appends.
func PlanNullsFirst(t reflect.Type) (*Program, error) { return (&planner{nullsFirst: true}).plan(t) }

// IsNullable reports whether a type is one of database/sql's that have a value and then the field Valid.
func IsNullable(t reflect.Type) bool {
	return t.PkgPath() == "database/sql" && t.Kind() == reflect.Struct && t.NumField() == 2 && t.Field(1).Name == "Valid"
}

func (pl *planner) plan(t reflect.Type) (*Program, error) {
	pl.programs = map[typeAndDirection]*Program{}
	p, err := pl.shared(t, Ascending)
	if err != nil {
		return nil, err
	}
	p.Unproven = pl.unproven
	if t.Kind() != reflect.Struct || IsTime(t) || hasOwnForm(t) {
		return p, nil
	}
	for f := range t.Fields() {
		field := &Program{}
		if err := pl.addField(field, f, 0, Ascending); err != nil && t.Size() > 0 {
			return nil, err
		}
		p.Fields = append(p.Fields, field)
	}
	return p, nil
}

// A planner remembers the programs it has begun, so that a recursive type's program can refer to itself.
type planner struct {
	programs     map[typeAndDirection]*Program
	byFieldsOnly bool
	nullsFirst   bool
	unproven     bool
}

type typeAndDirection struct {
	reflect.Type
	dir Direction
}

func (pl *planner) shared(t reflect.Type, dir Direction) (*Program, error) {
	if p, ok := pl.programs[typeAndDirection{t, dir}]; ok {
		return p, nil
	}
	p := &Program{Type: t, Size: t.Size()}
	pl.programs[typeAndDirection{t, dir}] = p
	return p, pl.fill(p, dir)
}

func (pl *planner) fill(p *Program, dir Direction) error {
	err := pl.add(p, p.Type, 0, dir)
	if err == nil && p.Size > 0 && len(p.Steps) == 0 {
		return fmt.Errorf("all the fields of %v are skipped", p.Type)
	}
	for i := range p.Steps {
		if last := len(p.runs) - 1; last >= 0 && p.Steps[i].continues(&p.Steps[i-1]) {
			p.runs[last] = p.runs[last][:len(p.runs[last])+1]
		} else {
			p.runs = append(p.runs, p.Steps[i:i+1])
		}
	}
	p.complete = true
	return err
}

// add appends to p the steps for a t at offset.
func (pl *planner) add(p *Program, t reflect.Type, offset uintptr, dir Direction) (err error) {
	s := Step{Offset: offset, Dir: dir, typ: t}
	switch {
	case t.Size() == 0:
		return nil
	case !pl.byFieldsOnly && hasOwnForm(t):
		s.Op = OpOwnForm
		pl.unproven = pl.unproven || !isAddress(t)
	case t.PkgPath() == "unique" || t.PkgPath() == "sync" || t == reflect.TypeFor[time.Location]():
		return fmt.Errorf("a copy of a %v does not work as the original does", t)
	case pl.nullsFirst && IsNullable(t):
		if s.Elem, err = pl.shared(t.Field(0).Type, dir); err != nil {
			return err
		}
		s.Op, s.Count, s.ordered = OpNullable, int(t.Field(1).Offset), s.Elem.complete && s.Elem.Ordered()
	case t.Kind() == reflect.Struct && !IsTime(t):
		for f := range t.Fields() {
			if err := pl.addField(p, f, offset, dir); err != nil {
				return fmt.Errorf("field %s: %w", f.Name, err)
			}
		}
		return nil
	default:
		if err := pl.choose(&s); err != nil {
			return err
		}
	}
	if dir == Descending && !s.ordered {
		return fmt.Errorf("%v has no order to reverse", t)
	}
	p.Add(s)
	return nil
}

func (pl *planner) addField(p *Program, f reflect.StructField, offset uintptr, dir Direction) error {
	switch tag := f.Tag.Get(tagKey); tag {
	case "":
	case skipTag:
		return nil
	case descendingTag:
		dir = ^dir
	default:
		return fmt.Errorf(`unknown tag %s:%q; there are only "desc" and "-"`, tagKey, tag)
	}
	return pl.add(p, f.Type, offset+f.Offset, dir)
}

// choose fills in the step for anything but a struct that is encoded by its fields.
func (pl *planner) choose(s *Step) (err error) {
	t := s.typ
	switch t.Kind() {
	case reflect.Bool:
		s.Op = OpBool
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		s.Op = intOps[t.Size()]
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		s.Op = uintOps[t.Size()]
	case reflect.Float32:
		s.Op = OpFloat32
	case reflect.Float64:
		s.Op = OpFloat64
	case reflect.String:
		s.Op = OpString
	case reflect.Struct:
		s.Op = OpTime
	case reflect.Complex64:
		return pl.complex(s, reflect.TypeFor[float32]())
	case reflect.Complex128:
		return pl.complex(s, reflect.TypeFor[float64]())
	case reflect.Array:
		return pl.array(s)
	case reflect.Slice:
		s.Op = OpSlice
		if t.Elem().Kind() == reflect.Uint8 {
			s.Op = OpBytes
		}
		s.Elem, err = pl.shared(t.Elem(), Ascending)
		return err
	case reflect.Pointer:
		s.Op = OpPointer
		s.Elem, err = pl.shared(t.Elem(), s.Dir)
		s.ordered = s.Elem.complete && s.Elem.Ordered()
		return err
	case reflect.Map:
		return pl.mapOf(s)
	default:
		return fmt.Errorf("a value of kind %v cannot be stored", t.Kind())
	}
	s.ordered = true
	return nil
}

func (pl *planner) complex(s *Step, part reflect.Type) (err error) {
	s.Op, s.Count = OpArray, 2
	s.Elem, err = pl.shared(part, Ascending)
	return err
}

func (pl *planner) array(s *Step) error {
	elem := s.typ.Elem()
	s.Op, s.Count, s.ordered = OpByteArray, s.typ.Len(), true
	if elem.Kind() == reflect.Uint8 {
		return nil
	}
	s.Op, s.Elem = OpArray, &Program{Type: elem, Size: elem.Size()}
	err := pl.fill(s.Elem, s.Dir)
	s.ordered = s.Elem.Ordered()
	return err
}

func (pl *planner) mapOf(s *Step) (err error) {
	t := s.typ
	if KeyHolds(t.Key(), IsPointer) {
		return ErrPointerKey
	}
	s.Op, s.timeKeys = OpMap, KeyHolds(t.Key(), IsTime)
	if s.key, err = pl.shared(t.Key(), Ascending); err != nil {
		return err
	}
	s.Elem, err = pl.shared(t.Elem(), Ascending)
	return err
}

// IsTime reports whether a type is encoded as a time.Time.
func IsTime(t reflect.Type) bool { return t.ConvertibleTo(reflect.TypeFor[time.Time]()) }

// Ordered reports whether encodings sort as the values do.
func (p *Program) Ordered() bool {
	return !slices.ContainsFunc(p.Steps, func(s Step) bool { return !s.ordered })
}

// Add appends a step. A program that is made of another's steps can only measure and decode.
func (p *Program) Add(s Step) {
	p.Steps = append(p.Steps, s)
	p.minSize += s.minSize()
}

// continues reports whether the step and the one before it are both integers or both strings, in one direction.
func (s *Step) continues(last *Step) bool {
	return s.Dir == last.Dir && (s.Op <= OpUint64 && last.Op <= OpUint64 || s.Op == OpString && last.Op == OpString)
}

func (s *Step) minSize() int {
	switch s.Op {
	case OpByteArray:
		return s.Count
	case OpArray:
		return s.Count * s.Elem.minSize
	default:
		return 1
	}
}
