package column

import (
	"reflect"
	"slices"
	"time"
	"unsafe"

	"github.com/sortshuffle/sortshuffle/internal/row"
)

// Fills reports whether Fill can decode the type. Otherwise its serializer must decode each value by itself.
func (t *Type) Fills() bool { return t.decodes }

// Fill decodes vectors into Go values of a type that Fills, one for each row, which share no memory with them.
// It reports false if they do not fit the type. The serializer then has the error, for the row that it belongs to.
func Fill[T any](t *Type, v *Vectors, values []T) bool {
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
			targets, count := storePointers(to, vectors[i], f.targets)
			sound = count == 0 || count > 0 && store(fields[i+1:], columns[i+1:][:nested], vectors[i+1:], text, targets)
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
	n = countPresent(flags)
	targets = array{reflect.MakeSlice(slice, n, n).UnsafePointer(), slice.Elem().Size()}
	next := 0
	for i, flag := range flags {
		if flag&^present != 0 {
			return targets, -1
		}
		if flag != 0 {
			*(*unsafe.Pointer)(to.at(i)) = targets.at(next)
			next++
		}
	}
	return targets, n
}

func storeDecoded(to array, vector []int64, text []byte, program *row.Program) bool {
	slabs := row.Slabs{Values: len(vector)}
	for i, p := range vector {
		if program.Decode(textAt(text, p), to.at(i), &slabs) != nil {
			return false
		}
	}
	return true
}
