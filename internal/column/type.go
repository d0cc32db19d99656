package column

import (
	"reflect"
	"strings"

	"github.com/sortshuffle/sortshuffle/internal/row"
)

// A Type is how one serializer's encodings divide into columns. It is safe for concurrent use.
type Type struct {
	columns []column
	fields  []field // one for each column
	size    uintptr // of a Go value
	decodes bool    // its columns can be stored in Go values
	partial bool    // that leaves some of a value as it finds it
}

// A field is where a column's values go in a Go value.
type field struct {
	op      row.Opcode
	offset  uintptr
	program *row.Program // of an opaque column, unless that is all of an encoding
	depth   int          // in pointers
	targets reflect.Type // a slice of what a pointer points to
}

const (
	maxElements = 16      // of an array that gets columns for each
	maxTarget   = 256     // bytes, of a pointer's target that gets columns, and so shares an allocation
	maxValue    = 4 << 10 // bytes, of a Go value that is decoded among others
)

// TypeOf returns the columns of a T under the serializer of that name. The names of package codec's own serializers
// show that they encode as a row.Program does. Any other's encodings are one opaque column.
func TypeOf[T any](serializer string) *Type {
	goType := reflect.TypeFor[T]()
	t := &Type{size: goType.Size(), decodes: goType.Size() <= maxValue}
	switch {
	case serializer == "empty":
	case serializer == "string":
		t.add(opaque, field{op: row.OpString})
	case serializer == "bytes":
		t.add(opaque, field{op: row.OpBytes})
	case serializer == "time", serializer == goType.Kind().String(), strings.HasPrefix(serializer, row.NamePrefix):
		if p, err := row.Plan(goType); err == nil {
			t.addSteps(p, 0, 0)
			if len(t.columns) <= maxColumns {
				break
			}
		}
		fallthrough
	default:
		t = new(Type)
		t.add(opaque, field{})
	}
	return t
}

func (t *Type) add(k kind, f field) {
	t.columns = append(t.columns, column{kind: k})
	t.fields = append(t.fields, f)
}

func (t *Type) addSteps(p *row.Program, offset uintptr, depth int) {
	for _, s := range p.Steps {
		f := field{op: s.Op, offset: offset + s.Offset}
		switch {
		case len(t.columns) > maxColumns:
			return
		case s.Op == row.OpArray && s.Count <= maxElements:
			for i := range uintptr(s.Count) {
				t.addSteps(s.Elem, f.offset+i*s.Elem.Size, depth)
			}
		case s.Dir == row.Descending || !t.addPlain(s, f, depth):
			t.addOpaque(s, offset, depth)
		}
	}
}

// addOpaque adds a step to the last column if that is opaque too, since telling them apart would only cost time.
func (t *Type) addOpaque(s row.Step, offset uintptr, depth int) {
	if last := len(t.fields) - 1; last < 0 || t.fields[last].program == nil || t.fields[last].depth != depth {
		t.add(opaque, field{program: new(row.Program), depth: depth})
	}
	s.Offset += offset
	t.fields[len(t.fields)-1].program.Add(s)
	t.partial = true
}

// measurer returns what finds the end of an opaque column's values, or nil if they end with the key or the value.
func (t *Type) measurer(i int) *row.Program {
	if i == len(t.fields)-1 {
		return nil
	}
	return t.fields[i].program
}

// addPlain adds the columns of an ascending step, or reports that it must be opaque.
func (t *Type) addPlain(s row.Step, f field, depth int) bool {
	switch s.Op {
	case row.OpInt8, row.OpInt16, row.OpInt32, row.OpInt64:
		t.add(signed, f)
	case row.OpBool, row.OpUint8, row.OpUint16, row.OpUint32, row.OpUint64:
		t.add(unsigned, f)
	case row.OpFloat32:
		t.add(fourBytes, f)
	case row.OpFloat64:
		t.add(eightBytes, f)
	case row.OpString:
		t.add(terminated, f)
	case row.OpTime: // seconds, nanoseconds, the kind of zone and, except in UTC, its offset
		t.columns = append(t.columns, column{kind: signed}, column{kind: unsigned}, column{optional, 1}, column{kind: signed})
		t.fields = append(t.fields, f, f, f, f)
	case row.OpPointer:
		if depth+1 == maxNesting || s.Elem.Size > maxTarget {
			return false
		}
		f.targets, t.partial = reflect.SliceOf(s.Elem.Type), true
		t.add(optional, f)
		first := len(t.columns)
		t.addSteps(s.Elem, 0, depth+1)
		t.columns[first-1].nested = len(t.columns) - first
	default:
		return false
	}
	return true
}

// A Schema is the columns of a shuffle's records.
type Schema struct {
	Key, Value *Type
	// ReadAsRows says that every read makes the rows again, as one that sorts or folds does.
	ReadAsRows bool
}

// Packs reports whether a block can have all the schema's columns.
func (s *Schema) Packs() bool { return max(len(s.Key.columns), len(s.Value.columns)) <= maxColumns }

// Opaque reports whether the records have no field to tell apart, only a key and a value.
func (s *Schema) Opaque() bool { return isOpaque(s.Key.columns) && isOpaque(s.Value.columns) }

func isOpaque(columns []column) bool {
	return len(columns) == 0 || len(columns) == 1 && columns[0].kind == opaque
}

// BatchSize returns how many records to decode at once.
func (s *Schema) BatchSize() int {
	const most = 32 << 10 // bytes of Go values
	return min(BatchSize(len(s.Key.columns)+len(s.Value.columns)), int(most/max(s.Key.size+s.Value.size, 1)))
}
