package spark

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"reflect"
	"time"

	"github.com/sortshuffle/sortshuffle/internal/record"
)

var (
	errType  = errors.New("it is of another type")
	errRange = errors.New("it is out of range")
)

// Row builds a row, byte for byte as Spark would. Each value is nil for null, or of the Go type of its field's [Kind].
// An integer field also takes any signed integer that fits, and a Decimal one any scale that loses no digit.
// A Date is the day in the time's own location, and a timestamp_ntz the day and the clock there.
// A Timestamp is rounded down to the microsecond.
func (s Schema) Row(values ...any) (Row, error) {
	const usualValue = 24
	return s.RowIn(make([]byte, 0, s.slotAt(len(s.types()))+usualValue), values...)
}

// RowIn is [Schema.Row] in the memory of buf, as far as that lasts.
// Passing the Bytes of a row that is no longer needed saves the allocation.
func (s Schema) RowIn(buf []byte, values ...any) (Row, error) {
	if len(values) != len(s.types()) {
		return Row{}, fmt.Errorf("spark: schema %q has %d fields, and the row %d", s, len(s.types()), len(values))
	}
	b := builder(append(buf[:0], make([]byte, s.slotAt(len(s.types())))...))
	for i, value := range values {
		if value == nil {
			b[i/8] |= 1 << (i % 8)
		}
		var slot uint64
		var err error
		if b, slot, err = b.add(s.types()[i], value); err != nil {
			return Row{}, fmt.Errorf("spark: field %d, of type %v, cannot take this %v: %w", i, s.types()[i], reflect.TypeOf(value), err)
		}
		binary.LittleEndian.PutUint64(b[s.slotAt(i):], slot)
	}
	return Row{s, b}, nil
}

// A builder is a row's bytes so far.
type builder []byte

// add appends the value if it is variable, and returns its slot.
func (b builder) add(t Type, value any) (_ builder, slot uint64, err error) {
	switch v := value.(type) {
	case nil:
		if t.Kind == Decimal && t.variable() {
			return addVariable(b, "", wideDecimalSize)
		}
		return b, 0, nil
	case string:
		if t.Kind == String {
			return addVariable(b, v, len(v))
		}
	case []byte:
		if t.Kind == Binary || t.Kind == Nested {
			return addVariable(b, v, len(v))
		}
	case BigDecimal:
		if t.Kind == Decimal {
			return b.addDecimal(t, v)
		}
	default:
		slot, err = fixedSlot(t, value)
		return b, slot, err
	}
	return b, 0, errType
}

// addVariable appends a value, in at least room bytes.
func addVariable[T string | []byte](b builder, value T, room int) (builder, uint64, error) {
	if room > record.MaxSize-len(b) {
		return b, 0, errors.New("the row would be over the limit of 512 MiB")
	}
	slot, padding := uint64(len(b))<<32|uint64(len(value)), (room+wordSize-1)/wordSize*wordSize-len(value)
	return append(append(b, value...), make([]byte, padding)...), slot, nil
}

// addDecimal gives a wide decimal the same room whatever its value, since Spark updates it in place.
func (b builder) addDecimal(t Type, d BigDecimal) (builder, uint64, error) {
	unscaled, err := d.unscaledFor(t)
	switch {
	case err != nil:
		return b, 0, err
	case t.variable():
		return addVariable(b, twosComplement(unscaled), wideDecimalSize)
	}
	return b, uint64(unscaled.Int64()), nil
}

func fixedSlot(t Type, value any) (uint64, error) {
	kind := t.Kind
	switch v := value.(type) {
	case bool:
		if v {
			return 1, expect(kind == Boolean, errType)
		}
		return 0, expect(kind == Boolean, errType)
	case int, int8, int16, int32, int64:
		if kind >= Byte && kind <= Long {
			return integerSlot(kind, reflect.ValueOf(v).Int())
		}
	case float32:
		return uint64(math.Float32bits(v)), expect(kind == Float, errType)
	case float64:
		return math.Float64bits(v), expect(kind == Double, errType)
	case time.Time:
		if t.WallClock {
			_, offset := v.Zone()
			v = v.Add(time.Duration(offset) * time.Second) // which reads in UTC as v does in its zone
		}
		return timeSlot(kind, v)
	}
	return 0, errType
}

func integerSlot(kind Kind, v int64) (uint64, error) {
	spare := 64 - kind.bits()
	return uint64(v) << spare >> spare, expect(v<<spare>>spare == v, errRange)
}

func timeSlot(kind Kind, t time.Time) (uint64, error) {
	switch kind {
	case Date:
		year, month, day := t.Date()
		return integerSlot(kind, time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix()/secondsPerDay)
	case Timestamp:
		micros := t.UnixMicro()
		return uint64(micros), expect(time.UnixMicro(micros).Unix() == t.Unix(), errRange)
	}
	return 0, errType
}

func expect(ok bool, otherwise error) error {
	if ok {
		return nil
	}
	return otherwise
}
