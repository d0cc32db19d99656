package row

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"time"
	"unsafe"
)

// A decoder runs programs backwards. Its methods return the number of bytes they read, or malformed.
type decoder struct {
	// unclaimed is the input's size less the least size of all that has been allocated. It keeps nested slices
	// from each claiming the whole input.
	unclaimed int
	depth     int
	slabs     *Slabs
	err       error // of an UnmarshalBinary
}

// Decode fills the zero value at base from all of src. Slabs may be nil.
func (p *Program) Decode(src []byte, base unsafe.Pointer, slabs *Slabs) error {
	d := decoder{unclaimed: len(src) - p.minSize, slabs: slabs}
	if n := d.decode(p, src, base); n == len(src) {
		return nil
	}
	return cmp.Or(d.err, ErrMalformed)
}

// decode fills the zero value at base from the start of src.
func (d *decoder) decode(p *Program, src []byte, base unsafe.Pointer) int {
	size := 0
	for i := range p.Steps {
		s := &p.Steps[i]
		at := unsafe.Add(base, s.Offset)
		rest := src[size:]
		var n int
		switch s.Op {
		case OpBool:
			n = readBool(rest, s.Dir, (*bool)(at))
		case OpInt8:
			n = readNarrow(Signed, rest, s.Dir, (*int8)(at))
		case OpInt16:
			n = readNarrow(Signed, rest, s.Dir, (*int16)(at))
		case OpInt32:
			n = readNarrow(Signed, rest, s.Dir, (*int32)(at))
		case OpInt64:
			*(*int64)(at), n = Signed.Read(rest, s.Dir)
		case OpUint8:
			n = readNarrow(Unsigned, rest, s.Dir, (*uint8)(at))
		case OpUint16:
			n = readNarrow(Unsigned, rest, s.Dir, (*uint16)(at))
		case OpUint32:
			n = readNarrow(Unsigned, rest, s.Dir, (*uint32)(at))
		case OpUint64:
			*(*int64)(at), n = Unsigned.Read(rest, s.Dir)
		case OpFloat32:
			*(*float32)(at), n = ReadFloat32(rest, s.Dir)
		case OpFloat64:
			*(*float64)(at), n = ReadFloat64(rest, s.Dir)
		case OpString:
			*(*string)(at), n = readTerminated(rest, s.Dir, d.slabs)
		case OpTime:
			*(*time.Time)(at), n = ReadTime(rest, s.Dir)
		case OpByteArray:
			n = readByteArray(rest, s.Dir, unsafe.Slice((*byte)(at), s.Count))
		case OpOwnForm:
			n = d.decodeOwnForm(s, rest, at)
		case OpArray:
			n = d.decodeEach(s.Elem, rest, at, s.Count)
		default:
			n = d.decodeCounted(s, rest, at)
		}
		if n == Malformed {
			return Malformed
		}
		size += n
	}
	return size
}

func readBool(src []byte, dir Direction, v *bool) int {
	if len(src) == 0 || src[0]^byte(dir) > 1 {
		return Malformed
	}
	*v = src[0] != byte(dir)
	return 1
}

func readNarrow[T int8 | int16 | int32 | uint8 | uint16 | uint32](tags *Tags, src []byte, dir Direction, v *T) int {
	wide, n := tags.Read(src, dir)
	*v = T(wide)
	if int64(*v) != wide {
		return Malformed
	}
	return n
}

func readByteArray(src []byte, dir Direction, v []byte) int {
	if copy(v, src) < len(v) {
		return Malformed
	}
	if dir == Descending {
		invert(v)
	}
	return len(v)
}

// decodeEach fills the n values that lie side by side at base.
func (d *decoder) decodeEach(p *Program, src []byte, base unsafe.Pointer, n int) int {
	size := 0
	for i := 0; i < n && p.Size > 0 && size != Malformed; i++ {
		size = advance(size, d.decode(p, src[size:], unsafe.Add(base, uintptr(i)*p.Size)))
	}
	return size
}

// advance adds the size of one read to that of those before it.
func advance(size, n int) int {
	if n == Malformed {
		return Malformed
	}
	return size + n
}

// decodeCounted decodes a slice, a pointer or a map.
func (d *decoder) decodeCounted(s *Step, src []byte, at unsafe.Pointer) int {
	count, size := Unsigned.Read(src, s.Dir)
	if count == 0 {
		return size
	}
	if !d.claim(s, uint64(count-1)) || s.Op != OpBytes && d.depth == MaxDepth {
		return Malformed
	}
	n, src := int(count-1), src[size:]
	d.depth++
	switch s.Op {
	case OpBytes:
		v := make([]byte, n)
		*(*[]byte)(at) = v
		size = advance(size, readByteArray(src, Ascending, v))
	case OpSlice:
		data := d.slabs.array(s, n)
		*(*sliceHeader)(at) = sliceHeader{data, n, n}
		size = advance(size, d.decodeEach(s.Elem, src, data, n))
	case OpPointer:
		target := d.slabs.array(s, 1)
		*(*unsafe.Pointer)(at) = target
		size = advance(size, d.decode(s.Elem, src, target))
	default:
		m := reflect.MakeMapWithSize(s.typ, n)
		*(*unsafe.Pointer)(at) = m.UnsafePointer()
		size = advance(size, d.decodeEntries(s, src, m, n))
	}
	d.depth--
	return size
}

func (d *decoder) decodeOwnForm(s *Step, src []byte, at unsafe.Pointer) int {
	count, size := Unsigned.Read(src, Ascending)
	if count == 0 || uint64(count-1) > uint64(len(src)-size) {
		return Malformed
	}
	end := size + int(count-1)
	if err := unmarshal(s.typ, src[size:end], at); err != nil {
		d.err = fmt.Errorf("%w: a %v: %w", ErrMalformed, s.typ, err)
		return Malformed
	}
	return end
}

// claim reports whether s can have n elements, and sets aside the input that they need.
func (d *decoder) claim(s *Step, n uint64) bool {
	each := s.Elem.minSize
	if s.Op == OpMap {
		each += s.key.minSize
	}
	switch {
	case s.Op == OpPointer && n != 1, s.Op == OpMap && s.key.Size == 0 && n > 1:
		return false
	case each == 0:
		return n <= math.MaxInt
	case d.unclaimed < 0 || n > uint64(d.unclaimed/each):
		return false
	}
	d.unclaimed -= int(n) * each
	return true
}

func (d *decoder) decodeEntries(s *Step, src []byte, m reflect.Value, n int) int {
	size := 0
	key, elem := reflect.New(s.key.Type), reflect.New(s.Elem.Type)
	for range n {
		key.Elem().SetZero()
		elem.Elem().SetZero()
		if size = advance(size, d.decode(s.key, src[size:], key.UnsafePointer())); size == Malformed {
			return Malformed
		}
		if size = advance(size, d.decode(s.Elem, src[size:], elem.UnsafePointer())); size == Malformed {
			return Malformed
		}
		m.SetMapIndex(key.Elem(), elem.Elem())
	}
	if m.Len() != n {
		return Malformed
	}
	return size
}
