package codec

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"time"
	"unsafe"
)

// An encoder is the state that a program hands down to the programs within it.
type encoder struct {
	canonical bool // the value is a key
	depth     int
	// checkpoint is a reference on the way down, which a cycle meets again. It moves
	// on at each depth that is a power of two, as in Brent's algorithm.
	checkpoint *reference
}

// A reference is a pointer, slice or map, as one step follows it.
type reference struct {
	step   *step
	target uintptr
	length int
}

// descend returns the state for what a reference leads to.
func (e encoder) descend(r reference) (encoder, error) {
	const firstCheckpoint = 8 // few values are as deep, so most allocate none
	e.depth++
	if e.depth > maxDepth || e.checkpoint != nil && *e.checkpoint == r {
		return e, errTooDeep
	}
	if e.depth >= firstCheckpoint && e.depth&(e.depth-1) == 0 {
		e.checkpoint = new(r)
	}
	return e, nil
}

// append appends the encoding of the value at base.
func (p *program) append(dst []byte, base unsafe.Pointer, e encoder) ([]byte, error) {
	for i := range p.steps {
		s := &p.steps[i]
		at := unsafe.Add(base, s.offset)
		start := len(dst)
		switch s.op {
		case opBool:
			dst = append(dst, boolByte(*(*bool)(at)))
		case opInt8:
			dst, _ = appendInt(dst, int64(*(*int8)(at)))
		case opInt16:
			dst, _ = appendInt(dst, int64(*(*int16)(at)))
		case opInt32:
			dst, _ = appendInt(dst, int64(*(*int32)(at)))
		case opInt64:
			dst, _ = appendInt(dst, *(*int64)(at))
		case opUint8:
			dst, _ = appendUint(dst, uint64(*(*uint8)(at)))
		case opUint16:
			dst, _ = appendUint(dst, uint64(*(*uint16)(at)))
		case opUint32:
			dst, _ = appendUint(dst, uint64(*(*uint32)(at)))
		case opUint64:
			dst, _ = appendUint(dst, *(*uint64)(at))
		case opFloat32:
			dst, _ = appendFloat32(dst, e.float32(*(*float32)(at)))
		case opFloat64:
			dst, _ = appendFloat64(dst, e.float64(*(*float64)(at)))
		case opString:
			dst = appendTerminated(dst, *(*string)(at))
		case opTime:
			dst = appendTime(dst, e.time(*(*time.Time)(at)))
		case opByteArray:
			dst = append(dst, unsafe.Slice((*byte)(at), s.count)...)
		default:
			var err error
			if dst, err = s.appendNested(dst, at, e); err != nil {
				return dst, err
			}
		}
		if s.dir == descending {
			invert(dst[start:])
		}
	}
	return dst, nil
}

func (e encoder) float32(v float32) float32 {
	if e.canonical {
		return canonicalFloat32(v)
	}
	return v
}

func (e encoder) float64(v float64) float64 {
	if e.canonical {
		return canonicalFloat64(v)
	}
	return v
}

func (e encoder) time(v time.Time) time.Time {
	if e.canonical {
		return v.UTC()
	}
	return v
}

func invert(b []byte) {
	for i := range b {
		b[i] = ^b[i]
	}
}

// appendNested runs a step that has programs of its own.
func (s *step) appendNested(dst []byte, at unsafe.Pointer, e encoder) ([]byte, error) {
	if s.op == opArray || s.op == opComplex {
		return s.elem.appendEach(dst, at, s.count, e)
	}
	target := *(*unsafe.Pointer)(at) // A slice, a map and a pointer all start with one, which is nil if they are.
	if target == nil {
		return append(dst, 0), nil
	}
	n := 1
	switch s.op {
	case opMap:
		return s.appendMap(dst, target, e)
	case opBytes:
		v := *(*[]byte)(at)
		return append(e.appendCount(dst, len(v)), v...), nil
	case opSlice:
		n = (*sliceHeader)(at).len
	default:
	}
	e, err := e.descend(reference{s, uintptr(target), n})
	if err != nil {
		return dst, err
	}
	return s.elem.appendEach(e.appendCount(dst, n), target, n, e)
}

// appendCount appends the length of something that is not nil. In a key, empty is written as nil.
func (e encoder) appendCount(dst []byte, n int) []byte {
	if n == 0 && e.canonical {
		return append(dst, 0)
	}
	dst, _ = appendUint(dst, uint64(n)+1)
	return dst
}

// appendEach appends the n values that lie side by side at base.
func (p *program) appendEach(dst []byte, base unsafe.Pointer, n int, e encoder) (_ []byte, err error) {
	for i := 0; i < n && p.size > 0 && err == nil; i++ {
		dst, err = p.append(dst, unsafe.Add(base, uintptr(i)*p.size), e)
	}
	return dst, err
}

func (s *step) appendMap(dst []byte, target unsafe.Pointer, e encoder) (_ []byte, err error) {
	if e, err = e.descend(reference{step: s, target: uintptr(target)}); err != nil {
		return dst, err
	}
	m := reflect.NewAt(s.typ, unsafe.Pointer(&target)).Elem()
	dst = e.appendCount(dst, m.Len())

	type entry struct{ start, keyEnd, end int }
	entries := make([]entry, 0, m.Len())
	first := len(dst)
	key, elem := reflect.New(s.key.typ), reflect.New(s.elem.typ)
	for it := m.MapRange(); it.Next(); {
		key.Elem().SetIterKey(it)
		elem.Elem().SetIterValue(it)
		if s.timeKeys && !e.canonical { // in a shuffle's key, a time stands for its instant
			if err := checkKeyTimes(key.Elem(), throughTime); err != nil {
				return dst, err
			}
		}
		start := len(dst)
		if dst, err = s.key.append(dst, key.UnsafePointer(), e); err != nil {
			return dst, err
		}
		keyEnd := len(dst)
		if dst, err = s.elem.append(dst, elem.UnsafePointer(), e); err != nil {
			return dst, err
		}
		entries = append(entries, entry{start - first, keyEnd - first, len(dst) - first})
	}
	if len(entries) < 2 {
		return dst, nil
	}

	unsorted := bytes.Clone(dst[first:])
	compare := func(a, b entry) int { return bytes.Compare(unsorted[a.start:a.keyEnd], unsorted[b.start:b.keyEnd]) }
	slices.SortFunc(entries, compare)
	dst = dst[:first]
	for i, en := range entries {
		if i > 0 && compare(entries[i-1], en) == 0 {
			return dst, fmt.Errorf("codec: two keys of a %v have the same encoding", s.typ)
		}
		dst = append(dst, unsorted[en.start:en.end]...)
	}
	return dst, nil
}
