package row

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A Shape is what a serializer's name tells of a type: enough to read its encodings without the type.
type Shape struct {
	Op        Opcode
	Count     int    // of an array; or the number of a reference
	Key, Elem *Shape // of a map; Elem also of an array, slice or pointer
	Fields    []Field
}

// A Field is one of a struct's. Its direction is relative to that of the struct.
type Field struct {
	Name  string
	Shape *Shape
	Dir   Direction
}

// The opcodes that only a Shape has.
const (
	OpStruct     = OpMap + 1 + iota // the fields
	OpReference                     // as the earlier type that a Reading gives for it
	OpText                          // as OpBytes; they may well be text
	OpUnstorable                    // nothing; a type has such a part only in an array of none
)

// maxComposites limits the structs, arrays, slices, maps and pointers of a name, and so its depth.
const maxComposites = 1 << 10

var leafShapes = map[string]*Shape{
	"bool": {Op: OpBool}, "string": {Op: OpString}, "time": {Op: OpTime}, "big.Word32": {Op: OpUint32},
	"int8": {Op: OpInt8}, "int16": {Op: OpInt16}, "int32": {Op: OpInt32}, "int64": {Op: OpInt64}, "int": {Op: OpInt64},
	"uint8": {Op: OpUint8}, "uint16": {Op: OpUint16}, "uint32": {Op: OpUint32}, "uint64": {Op: OpUint64}, "uint": {Op: OpUint64},
	"float32": {Op: OpFloat32}, "complex64": {Op: OpArray, Count: 2, Elem: &Shape{Op: OpFloat32}},
	"float64": {Op: OpFloat64}, "complex128": {Op: OpArray, Count: 2, Elem: &Shape{Op: OpFloat64}},
	"func": {Op: OpUnstorable}, "chan": {Op: OpUnstorable}, "interface": {Op: OpUnstorable},
	"uintptr": {Op: OpUnstorable}, "unsafe.Pointer": {Op: OpUnstorable},
}

// ParseName is the inverse of Name, for a name from anywhere. It also returns the likeliest readings of the shape's
// references, the best first. There is at least one.
func ParseName(name string) (*Shape, []Reading, error) {
	p := nameParser{rest: name, firstUse: map[int]int{}}
	if !utf8.ValidString(name) {
		p.fail("UTF-8")
	}
	p.expect(NamePrefix)
	shape := p.shape()
	p.expect(")")
	if p.rest != "" {
		p.fail("its end")
	}
	if p.err != nil {
		return nil, nil, p.err
	}
	readings := likeliestReadings(p.composites, p.firstUse)
	if len(readings) == 0 {
		return nil, nil, errors.New("the name refers to too many types, or to one that it lacks")
	}
	return shape, readings, nil
}

// A nameParser reads what a describer wrote. Its first error sticks, and leaves it no more to read.
type nameParser struct {
	rest       string
	err        error
	composites []*Shape    // in the order of their starts
	firstUse   map[int]int // for each reference's number, how many composites start before it
}

func (p *nameParser) fail(wanted string) {
	if p.err == nil {
		p.err = fmt.Errorf("the name has %.20q in place of %s", p.rest, wanted)
	}
	p.rest = ""
}

func (p *nameParser) accept(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

func (p *nameParser) expect(prefix string) {
	if !p.accept(prefix) {
		p.fail(strconv.Quote(prefix))
	}
}

// word takes all before the next delimiter.
func (p *nameParser) word() string {
	end := max(strings.IndexAny(p.rest, " ;])}"), 0)
	word := p.rest[:end]
	p.rest = p.rest[end:]
	return word
}

func (p *nameParser) number() int {
	n, err := strconv.Atoi(p.word())
	if err != nil || n < 0 {
		p.fail("what follows a number")
	}
	return n
}

func (p *nameParser) shape() *Shape {
	switch {
	case p.accept("{"):
		return p.fields(p.start(OpStruct))
	case p.accept("*"):
		return p.elem(p.start(OpPointer))
	case p.accept("[]"):
		return p.elem(p.start(OpSlice))
	case p.accept("["):
		s := p.start(OpArray)
		s.Count = p.number()
		p.expect("]")
		return p.elem(s)
	case p.accept("map["):
		s := p.start(OpMap)
		s.Key = p.shape()
		p.expect("]")
		return p.elem(s)
	case p.accept("#"):
		return p.reference()
	case p.accept("binary("):
		return p.ownForm()
	}
	before := p.rest
	if leaf := leafShapes[p.word()]; leaf != nil {
		return leaf
	}
	p.rest = before
	p.fail("a type")
	return new(Shape)
}

func (p *nameParser) start(op Opcode) *Shape {
	if len(p.composites) == maxComposites {
		p.fail(fmt.Sprintf("its end, after %d nested or composite types", maxComposites))
	}
	s := &Shape{Op: op}
	p.composites = append(p.composites, s)
	return s
}

func (p *nameParser) elem(s *Shape) *Shape {
	s.Elem = p.shape()
	switch {
	case s.Elem.Op != OpUint8:
	case s.Op == OpSlice:
		s.Op = OpBytes
	case s.Op == OpArray:
		s.Op = OpByteArray
	}
	return s
}

func (p *nameParser) fields(s *Shape) *Shape {
	for p.err == nil && !p.accept("}") {
		if len(s.Fields) > 0 {
			p.expect("; ")
		}
		f := Field{Name: p.word()}
		p.expect(" ")
		f.Shape = p.shape()
		if p.accept(" ") && p.word() == descendingTag { // a field with any other tag takes no bytes
			f.Dir = Descending
		}
		s.Fields = append(s.Fields, f)
	}
	return s
}

func (p *nameParser) reference() *Shape {
	number := p.number()
	if _, used := p.firstUse[number]; !used {
		p.firstUse[number] = len(p.composites)
	}
	return &Shape{Op: OpReference, Count: number}
}

// ownForm skips the name of a Go type, whose type arguments may have parentheses.
func (p *nameParser) ownForm() *Shape {
	open := 1
	end := strings.IndexFunc(p.rest, func(r rune) bool {
		switch r {
		case '(':
			open++
		case ')':
			open--
		}
		return open == 0
	})
	p.rest = p.rest[max(end, 0):]
	p.expect(")")
	return &Shape{Op: OpOwnForm}
}
