package main

import (
	"bytes"
	"strconv"

	"github.com/sortshuffle/sortshuffle/internal/row"
)

// maxDepth leaves room for some structs and arrays between the pointers that row.MaxDepth counts.
const maxDepth = 8 * row.MaxDepth

// A converter turns encodings into JSON by their shape. It builds no Go value, so a shape cannot make it allocate.
// Its methods move from src to dst, and report whether src fits.
type converter struct {
	dst, src []byte
	reading  row.Reading
	limit    int64 // of dst's length
	depth    int
}

func (c *converter) value(s *row.Shape, dir row.Direction) bool {
	if int64(len(c.dst)) > c.limit || c.depth == maxDepth {
		return false
	}
	s = c.reading.Resolve(s)
	if s.Op <= row.OpTime {
		return c.scalar(s.Op, dir)
	}
	c.depth++
	fits := c.composite(s, dir)
	c.depth--
	return fits
}

// skip takes the size that one of package row's reads has returned.
func (c *converter) skip(size int) bool {
	if size == row.Malformed {
		return false
	}
	c.src = c.src[size:]
	return true
}

func (c *converter) scalar(op row.Opcode, dir row.Direction) bool {
	switch op {
	case row.OpBool:
		v, size := row.Unsigned.Read(c.src, dir)
		c.dst = strconv.AppendBool(c.dst, v == 1)
		return c.skip(size) && uint64(v) <= 1
	case row.OpInt8, row.OpInt16, row.OpInt32, row.OpInt64:
		v, size := row.Signed.Read(c.src, dir)
		c.dst = strconv.AppendInt(c.dst, v, 10)
		unused := 64 - uint(8)<<(op-row.OpInt8)
		return c.skip(size) && v<<unused>>unused == v
	case row.OpUint8, row.OpUint16, row.OpUint32, row.OpUint64:
		v, size := row.Unsigned.Read(c.src, dir)
		c.dst = strconv.AppendUint(c.dst, uint64(v), 10)
		bits := uint(8) << (op - row.OpUint8)
		return c.skip(size) && uint64(v)>>bits == 0
	case row.OpFloat32:
		v, size := row.ReadFloat32(c.src, dir)
		c.dst = appendFloat(c.dst, float64(v), 32)
		return c.skip(size)
	case row.OpFloat64:
		v, size := row.ReadFloat64(c.src, dir)
		c.dst = appendFloat(c.dst, v, 64)
		return c.skip(size)
	case row.OpString:
		v, size := row.ReadString(c.src, dir)
		c.dst = appendString(c.dst, v)
		return c.skip(size)
	default:
		v, size := row.ReadTime(c.src, dir)
		c.dst = appendTime(c.dst, v)
		return c.skip(size)
	}
}

func (c *converter) composite(s *row.Shape, dir row.Direction) bool {
	switch s.Op {
	case row.OpStruct:
		return c.fields(s.Fields, dir)
	case row.OpArray:
		return c.elements(s.Elem, uint64(s.Count), dir)
	case row.OpByteArray:
		return c.bytes(uint64(s.Count), dir, appendBytes)
	case row.OpUnstorable:
		return false
	default:
		return c.counted(s, dir)
	}
}

// counted converts what starts with 0 for nil, or else with its length plus 1.
func (c *converter) counted(s *row.Shape, dir row.Direction) bool {
	count, size := row.Unsigned.Read(c.src, dir)
	if !c.skip(size) {
		return false
	}
	if count == 0 {
		c.dst = append(c.dst, "null"...)
		return s.Op != row.OpOwnForm
	}
	n := uint64(count - 1)
	switch s.Op {
	case row.OpPointer:
		return n == 1 && c.value(s.Elem, dir)
	case row.OpSlice:
		return c.elements(s.Elem, n, dir)
	case row.OpMap:
		return c.entries(s, n)
	case row.OpText:
		return c.bytes(n, dir, appendText)
	default:
		return c.bytes(n, dir, appendBytes)
	}
}

func (c *converter) bytes(n uint64, dir row.Direction, show func(dst, v []byte) []byte) bool {
	if n > uint64(len(c.src)) {
		return false
	}
	v := c.src[:n]
	if dir == row.Descending {
		v = bytes.Clone(v)
		for i := range v {
			v[i] = ^v[i]
		}
	}
	c.dst = show(c.dst, v)
	return c.skip(len(v))
}

// each converts n items, between brackets and with commas.
func (c *converter) each(brackets string, n uint64, item func(i uint64) bool) bool {
	c.dst = append(c.dst, brackets[0])
	for i := range n {
		if i > 0 {
			c.dst = append(c.dst, ',')
		}
		if !item(i) {
			return false
		}
	}
	c.dst = append(c.dst, brackets[1])
	return true
}

func (c *converter) fields(fields []row.Field, dir row.Direction) bool {
	return c.each("{}", uint64(len(fields)), func(i uint64) bool {
		c.dst = append(appendString(c.dst, fields[i].Name), ':')
		return c.value(fields[i].Shape, dir^fields[i].Dir)
	})
}

func (c *converter) elements(elem *row.Shape, n uint64, dir row.Direction) bool {
	return c.each("[]", n, func(uint64) bool { return c.value(elem, dir) })
}

// entries converts a map to an object. A key whose JSON is no string is put into one.
func (c *converter) entries(s *row.Shape, n uint64) bool {
	return c.each("{}", n, func(uint64) bool {
		start := len(c.dst)
		if !c.value(s.Key, row.Ascending) {
			return false
		}
		if key := c.dst[start:]; key[0] != '"' {
			c.dst = appendString(c.dst[:start], string(key))
		}
		c.dst = append(c.dst, ':')
		return c.value(s.Elem, row.Ascending)
	})
}
