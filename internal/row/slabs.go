package row

import (
	"reflect"
	"unsafe"
)

// Slabs let the small slices, targets and strings of some values share allocations, which cost more than decoding them.
// A slab stays in memory while any of its parts is kept. A nil *Slabs shares nothing.
type Slabs struct {
	// Values is how many are to be decoded, so that a few get small slabs.
	Values int

	byElem [8]slab
	text   []byte
}

// A slab is an array of one type, whose first items are yet to be given out.
type slab struct {
	elem  *Program
	first unsafe.Pointer
	left  int
}

const (
	maxSlab   = 2 << 10 // bytes
	maxShared = maxSlab / 8
)

// array returns n zero items for a slice's or a pointer's step.
func (s *Slabs) array(step *Step, n int) unsafe.Pointer {
	size := int(step.Elem.Size)
	from := s.slabOf(step.Elem)
	if from == nil || n == 0 || size == 0 || n > maxShared/size {
		return step.newArray(n)
	}
	if from.left < n {
		from.left = min(maxSlab/size, n*s.Values)
		from.first = step.newArray(from.left)
	}
	from.left -= n
	return unsafe.Add(from.first, from.left*size)
}

func (s *Slabs) slabOf(elem *Program) *slab {
	for i := 0; s != nil && i < len(s.byElem); i++ {
		if s.byElem[i].elem == nil || s.byElem[i].elem == elem {
			s.byElem[i].elem = elem
			return &s.byElem[i]
		}
	}
	return nil
}

func (s *Step) newArray(n int) unsafe.Pointer {
	switch {
	case s.Op != OpPointer:
		return reflect.MakeSlice(s.typ, n, n).UnsafePointer()
	case n == 1:
		return reflect.New(s.Elem.Type).UnsafePointer()
	}
	return reflect.MakeSlice(reflect.SliceOf(s.Elem.Type), n, n).UnsafePointer()
}

// copyString returns some bytes as a string.
func (s *Slabs) copyString(b []byte) string {
	if s == nil || len(b) == 0 || len(b) > maxShared {
		return string(b)
	}
	if len(s.text) < len(b) {
		s.text = make([]byte, min(maxSlab, len(b)*s.Values))
	}
	kept := unsafe.String(&s.text[0], copy(s.text, b))
	s.text = s.text[len(b):]
	return kept
}
