package column

import (
	"reflect"
	"slices"
	"time"
	"unsafe"

	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/internal/row"
)

// A Filler decodes many keys or values of a Type at once. It is for one goroutine.
type Filler struct {
	t       *Type
	parser  parser
	parsed  Vectors
	cursors []cursor
}

// Fills reports whether a Filler can decode the type. Otherwise its serializer must decode each value by itself.
func (t *Type) Fills() bool { return t.decodes }

// NewFiller returns a filler for a type that Fills.
func NewFiller(t *Type) *Filler {
	f := &Filler{t: t, parsed: Vectors{columns: t.columns, vectors: make([][]int64, len(t.columns))}}
	f.parser.vector = func(i, n int) []int64 { return slices.Grow(f.parsed.vectors[i][:0], n)[:n] }
	f.parser.emit = func(i int, vector []int64) { f.parsed.vectors[i] = vector }
	return f
}

// Parse returns the vectors of the keys or of the values of some rows, or nil if any of them is unusual.
func (f *Filler) Parse(rows []byte, spans []record.Span, ofValues bool) *Vectors {
	f.cursors = appendCursors(f.cursors[:0], spans, 0, ofValues)
	f.parser.rows, f.parsed.text = rows, rows
	if !f.parser.parseAll(f.t, f.cursors) {
		return nil
	}
	return &f.parsed
}

// Fill decodes vectors into values of the filler's Go type, one for each row, which share no memory with them.
// It reports false if they do not fit the type. The serializer then has the error, for the row that it belongs to.
func Fill[T any](f *Filler, v *Vectors, values []T) bool {
	t := f.t
	if t.partial {
		clear(values)
	}
	return slices.Equal(v.columns, t.columns) && store(t.fields, v.columns, v.vectors, v.text, array{unsafe.Pointer(&values[0]), t.size})
}

// An array is Go variables that lie a fixed distance apart.
type array struct {
	first  unsafe.Pointer
	stride uintptr
}

func (a array) at(i int) unsafe.Pointer { return unsafe.Add(a.first, uintptr(i)*a.stride) }

func store(fields []field, columns []column, vectors [][]int64, text []byte, values array) bool {
	for i := 0; i < len(columns); i++ {
		f := &fields[i]
		to, sound := array{unsafe.Add(values.first, f.offset), values.stride}, true
		switch {
		case f.program != nil:
			sound = storeDecoded(to, vectors[i], text, f.program)
		case f.op == row.OpTime:
			sound = storeTimes(to, vectors[i], vectors[i+1], vectors[i+2], vectors[i+3])
			i += 3
		case f.op == row.OpPointer:
			nested := columns[i].nested
			targets, present := storePointers(to, vectors[i], f.targets)
			sound = present == 0 || present > 0 && store(fields[i+1:], columns[i+1:][:nested], vectors[i+1:], text, targets)
			i += nested
		case columns[i].kind.isText():
			storeTexts(to, vectors[i], text, f.op == row.OpBytes)
		default:
			sound = storeNumbers(to, vectors[i], f.op)
		}
		if !sound {
			return false
		}
	}
	return true
}

func storeNumbers(to array, vector []int64, op row.Opcode) bool {
	switch op {
	case row.OpBool:
		return !slices.ContainsFunc(vector, func(v int64) bool { return uint64(v) > 1 }) && storeIntegers[uint8](to, vector)
	case row.OpInt8:
		return storeIntegers[int8](to, vector)
	case row.OpInt16:
		return storeIntegers[int16](to, vector)
	case row.OpInt32:
		return storeIntegers[int32](to, vector)
	case row.OpUint8:
		return storeIntegers[uint8](to, vector)
	case row.OpUint16:
		return storeIntegers[uint16](to, vector)
	case row.OpUint32:
		return storeIntegers[uint32](to, vector)
	case row.OpFloat32:
		for i, v := range vector {
			*(*float32)(to.at(i)) = row.Float32Of(uint32(v))
		}
	case row.OpFloat64:
		for i, v := range vector {
			*(*float64)(to.at(i)) = row.Float64Of(uint64(v))
		}
	default:
		return storeIntegers[int64](to, vector)
	}
	return true
}

func storeIntegers[N int8 | int16 | int32 | int64 | uint8 | uint16 | uint32](to array, vector []int64) bool {
	var lost int64
	for i, v := range vector {
		*(*N)(to.at(i)) = N(v)
		lost |= int64(N(v)) ^ v
	}
	return lost == 0
}

func storeTimes(to array, seconds, nanos, zones, offsets []int64) bool {
	for i, zone := range zones {
		var offset int64
		if zone != 0 {
			offset, offsets = offsets[0], offsets[1:]
		}
		t, valid := row.TimeOf(seconds[i], nanos[i], zone, offset)
		if !valid {
			return false
		}
		*(*time.Time)(to.at(i)) = t
	}
	return true
}

// storePointers makes all the targets in one allocation. It returns them and their number, or -1 for a flag that is no pointer's.
func storePointers(to array, flags []int64, slice reflect.Type) (targets array, n int) {
	const oneTarget = 2 // a count is the length plus one
	n = countPresent(flags)
	targets = array{reflect.MakeSlice(slice, n, n).UnsafePointer(), slice.Elem().Size()}
	next := 0
	for i, flag := range flags {
		switch flag {
		case 0:
		case oneTarget:
			*(*unsafe.Pointer)(to.at(i)) = targets.at(next)
			next++
		default:
			return targets, -1
		}
	}
	return targets, n
}

func storeDecoded(to array, vector []int64, text []byte, program *row.Program) bool {
	for i, p := range vector {
		if program.Decode(textAt(text, p), to.at(i)) != nil {
			return false
		}
	}
	return true
}
