package row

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
	step   *Step
	target uintptr
	length int
}

// descend returns the state for what a reference leads to.
func (e encoder) descend(r reference) (encoder, error) {
	const firstCheckpoint = 8 // few values are as deep, so most allocate none
	e.depth++
	if e.depth > MaxDepth || e.checkpoint != nil && *e.checkpoint == r {
		return e, ErrTooDeep
	}
	if e.depth >= firstCheckpoint && e.depth&(e.depth-1) == 0 {
		e.checkpoint = new(r)
	}
	return e, nil
}

// Append appends the encoding of the value at base, which is canonical if that is a key.
func (p *Program) Append(dst []byte, base unsafe.Pointer, key bool) ([]byte, error) {
	return p.append(dst, base, encoder{canonical: key})
}

func (p *Program) append(dst []byte, base unsafe.Pointer, e encoder) (_ []byte, err error) {
	for _, run := range p.runs {
		s := &run[0]
		at, start := unsafe.Add(base, s.Offset), len(dst)
		switch s.Op {
		case OpBool, OpInt8, OpInt16, OpInt32, OpInt64, OpUint8, OpUint16, OpUint32, OpUint64:
			dst = putIntegers(slices.Grow(dst, len(run)*MaxIntSize), base, run)
		case OpFloat32:
			dst, _ = AppendFloat32(dst, e.float32(*(*float32)(at)))
		case OpFloat64:
			dst, _ = AppendFloat64(dst, e.float64(*(*float64)(at)))
		case OpString:
			dst = appendStrings(dst, base, run)
		case OpTime:
			dst = AppendTime(dst, e.time(*(*time.Time)(at)))
		case OpByteArray:
			dst = append(dst, unsafe.Slice((*byte)(at), s.Count)...)
		default:
			if dst, err = s.appendNested(dst, at, e); err != nil {
				return dst, err
			}
			continue
		}
		if s.Dir == Descending {
			invert(dst[start:])
		}
	}
	return dst, nil
}

// putIntegers appends the integers of some steps, for which dst has room. It makes no call, and so keeps all in registers.
func putIntegers(dst []byte, base unsafe.Pointer, steps []Step) []byte {
	bytes, end := unsafe.Pointer(unsafe.SliceData(dst)), len(dst)
	for i := range steps {
		at, to := unsafe.Add(base, steps[i].Offset), (*[MaxIntSize]byte)(unsafe.Add(bytes, end))
		switch op := steps[i].Op; { //nolint:staticcheck // tests in this order are faster than a jump table
		case op == OpInt64:
			end += PutInt(to, *(*int64)(at))
		case op == OpInt32:
			end += PutInt(to, int64(*(*int32)(at)))
		case op == OpBool, op == OpUint8:
			end += PutUint(to, uint64(*(*uint8)(at)))
		case op == OpUint64:
			end += PutUint(to, *(*uint64)(at))
		case op == OpUint32:
			end += PutUint(to, uint64(*(*uint32)(at)))
		case op == OpUint16:
			end += PutUint(to, uint64(*(*uint16)(at)))
		case op == OpInt16:
			end += PutInt(to, int64(*(*int16)(at)))
		default:
			end += PutInt(to, int64(*(*int8)(at)))
		}
	}
	return dst[:end]
}

func (e encoder) float32(v float32) float32 {
	if e.canonical {
		return CanonicalFloat32(v)
	}
	return v
}

func (e encoder) float64(v float64) float64 {
	if e.canonical {
		return CanonicalFloat64(v)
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

// appendNested runs a step that has programs or methods of its own.
func (s *Step) appendNested(dst []byte, at unsafe.Pointer, e encoder) ([]byte, error) {
	if s.Op == OpArray {
		return s.Elem.appendEach(dst, at, s.Count, e)
	}
	if s.Op == OpNullable {
		if valid := *(*bool)(unsafe.Add(at, s.Count)); !valid {
			return append(dst, byte(s.Dir)), nil
		}
		return s.Elem.append(append(dst, 1^byte(s.Dir)), at, e)
	}
	if s.Op == OpOwnForm {
		encoded, err := marshal(s.typ, at)
		dst, _ = AppendUint(dst, uint64(len(encoded))+1)
		return append(dst, encoded...), err
	}
	target := *(*unsafe.Pointer)(at) // A slice, a map and a pointer all start with one, which is nil if they are.
	if target == nil {
		return append(dst, byte(s.Dir)), nil
	}
	n := 1
	switch s.Op {
	case OpMap:
		return s.appendMap(dst, target, e)
	case OpBytes:
		v := *(*[]byte)(at)
		return append(e.appendCount(dst, len(v)), v...), nil
	case OpSlice:
		n = (*sliceHeader)(at).len
	default:
	}
	e, err := e.descend(reference{s, uintptr(target), n})
	if err != nil {
		return dst, err
	}
	dst = e.appendCount(dst, n)
	dst[len(dst)-1] ^= byte(s.Dir) // only a pointer can descend, and its count is one byte
	return s.Elem.appendEach(dst, target, n, e)
}

// appendCount appends the length of something that is not nil. In a key, empty is written as nil.
func (e encoder) appendCount(dst []byte, n int) []byte {
	if n == 0 && e.canonical {
		return append(dst, 0)
	}
	dst, _ = AppendUint(dst, uint64(n)+1)
	return dst
}

// appendEach appends the n values that lie side by side at base.
func (p *Program) appendEach(dst []byte, base unsafe.Pointer, n int, e encoder) (_ []byte, err error) {
	for i := 0; i < n && p.Size > 0 && err == nil; i++ {
		dst, err = p.append(dst, unsafe.Add(base, uintptr(i)*p.Size), e)
	}
	return dst, err
}

func (s *Step) appendMap(dst []byte, target unsafe.Pointer, e encoder) (_ []byte, err error) {
	if e, err = e.descend(reference{step: s, target: uintptr(target)}); err != nil {
		return dst, err
	}
	m := reflect.NewAt(s.typ, unsafe.Pointer(&target)).Elem()
	dst = e.appendCount(dst, m.Len())

	type entry struct{ start, keyEnd, end int }
	entries := make([]entry, 0, m.Len())
	first := len(dst)
	key, elem := reflect.New(s.key.Type), reflect.New(s.Elem.Type)
	for it := m.MapRange(); it.Next(); {
		key.Elem().SetIterKey(it)
		elem.Elem().SetIterValue(it)
		if s.timeKeys && !e.canonical { // in a shuffle's key, a time stands for its instant
			if err := CheckKeyTimes(key.Elem(), throughTime); err != nil {
				return dst, err
			}
		}
		start := len(dst)
		if dst, err = s.key.append(dst, key.UnsafePointer(), e); err != nil {
			return dst, err
		}
		keyEnd := len(dst)
		if dst, err = s.Elem.append(dst, elem.UnsafePointer(), e); err != nil {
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
