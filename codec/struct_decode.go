package codec

import (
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
}

// decode fills the zero value at base from the start of src.
func (d *decoder) decode(p *program, src []byte, base unsafe.Pointer) int {
	size := 0
	for i := range p.steps {
		s := &p.steps[i]
		at := unsafe.Add(base, s.offset)
		rest := src[size:]
		var n int
		switch s.op {
		case opBool:
			n = readBool(rest, s.dir, (*bool)(at))
		case opInt8:
			n = readNarrowInt(rest, s.dir, (*int8)(at))
		case opInt16:
			n = readNarrowInt(rest, s.dir, (*int16)(at))
		case opInt32:
			n = readNarrowInt(rest, s.dir, (*int32)(at))
		case opInt64:
			*(*int64)(at), n = readInt(rest, s.dir)
		case opUint8:
			n = readNarrowUint(rest, s.dir, (*uint8)(at))
		case opUint16:
			n = readNarrowUint(rest, s.dir, (*uint16)(at))
		case opUint32:
			n = readNarrowUint(rest, s.dir, (*uint32)(at))
		case opUint64:
			*(*uint64)(at), n = readUint(rest, s.dir)
		case opFloat32:
			*(*float32)(at), n = readFloat32(rest, s.dir)
		case opFloat64:
			*(*float64)(at), n = readFloat64(rest, s.dir)
		case opString:
			*(*string)(at), n = readTerminated(rest, s.dir)
		case opTime:
			*(*time.Time)(at), n = readTime(rest, s.dir)
		case opByteArray:
			n = readByteArray(rest, s.dir, unsafe.Slice((*byte)(at), s.count))
		case opArray, opComplex:
			n = d.decodeEach(s.elem, rest, at, s.count)
		default:
			n = d.decodeCounted(s, rest, at)
		}
		if n == malformed {
			return malformed
		}
		size += n
	}
	return size
}

func readBool(src []byte, dir direction, v *bool) int {
	if len(src) == 0 || src[0]^byte(dir) > 1 {
		return malformed
	}
	*v = src[0] != byte(dir)
	return 1
}

func readNarrowInt[T int8 | int16 | int32](src []byte, dir direction, v *T) int {
	wide, n := readInt(src, dir)
	if *v = T(wide); int64(*v) != wide {
		return malformed
	}
	return n
}

func readNarrowUint[T uint8 | uint16 | uint32](src []byte, dir direction, v *T) int {
	wide, n := readUint(src, dir)
	if *v = T(wide); uint64(*v) != wide {
		return malformed
	}
	return n
}

func readByteArray(src []byte, dir direction, v []byte) int {
	if copy(v, src) < len(v) {
		return malformed
	}
	if dir == descending {
		invert(v)
	}
	return len(v)
}

// decodeEach fills the n values that lie side by side at base.
func (d *decoder) decodeEach(p *program, src []byte, base unsafe.Pointer, n int) int {
	size := 0
	for i := 0; i < n && p.size > 0 && size != malformed; i++ {
		size = advance(size, d.decode(p, src[size:], unsafe.Add(base, uintptr(i)*p.size)))
	}
	return size
}

// advance adds the size of one read to that of those before it.
func advance(size, n int) int {
	if n == malformed {
		return malformed
	}
	return size + n
}

// decodeCounted decodes a slice, a pointer or a map.
func (d *decoder) decodeCounted(s *step, src []byte, at unsafe.Pointer) int {
	count, size := readUint(src, ascending)
	if count == 0 {
		return size
	}
	if !d.claim(s, count-1) || s.op != opBytes && d.depth == maxDepth {
		return malformed
	}
	n, src := int(count-1), src[size:]
	d.depth++
	switch s.op {
	case opBytes:
		v := make([]byte, n)
		*(*[]byte)(at) = v
		size = advance(size, readByteArray(src, ascending, v))
	case opSlice:
		data := reflect.MakeSlice(s.typ, n, n).UnsafePointer()
		*(*sliceHeader)(at) = sliceHeader{data, n, n}
		size = advance(size, d.decodeEach(s.elem, src, data, n))
	case opPointer:
		target := reflect.New(s.elem.typ).UnsafePointer()
		*(*unsafe.Pointer)(at) = target
		size = advance(size, d.decode(s.elem, src, target))
	default:
		m := reflect.MakeMapWithSize(s.typ, n)
		*(*unsafe.Pointer)(at) = m.UnsafePointer()
		size = advance(size, d.decodeEntries(s, src, m, n))
	}
	d.depth--
	return size
}

// claim reports whether s can have n elements, and sets aside the input that they need.
func (d *decoder) claim(s *step, n uint64) bool {
	each := s.elem.minSize
	if s.op == opMap {
		each += s.key.minSize
	}
	switch {
	case s.op == opPointer && n != 1, s.op == opMap && s.key.size == 0 && n > 1:
		return false
	case each == 0:
		return n <= math.MaxInt
	case d.unclaimed < 0 || n > uint64(d.unclaimed/each):
		return false
	}
	d.unclaimed -= int(n) * each
	return true
}

func (d *decoder) decodeEntries(s *step, src []byte, m reflect.Value, n int) int {
	size := 0
	key, elem := reflect.New(s.key.typ), reflect.New(s.elem.typ)
	for range n {
		key.Elem().SetZero()
		elem.Elem().SetZero()
		if size = advance(size, d.decode(s.key, src[size:], key.UnsafePointer())); size == malformed {
			return malformed
		}
		if size = advance(size, d.decode(s.elem, src[size:], elem.UnsafePointer())); size == malformed {
			return malformed
		}
		m.SetMapIndex(key.Elem(), elem.Elem())
	}
	if m.Len() != n {
		return malformed
	}
	return size
}
