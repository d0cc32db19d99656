package spark

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"time"

	"github.com/sortshuffle/sortshuffle/internal/fault"
)

// A Row is one of Spark SQL's UnsafeRows, which is known to fit its schema.
type Row struct {
	schema Schema
	// data is little-endian words of eight bytes:
	//
	//	nulls   a bit for each field
	//	slots   a word for each field: its value, or for a variable one its offset in data << 32 | its size
	//	values  those of the variable fields, each padded to whole words
	data []byte
}

const (
	wordSize      = 8
	secondsPerDay = 24 * 60 * 60
)

// ErrNull is what [Get] returns for a field that is null.
var ErrNull = errors.New("spark: the field is null")

// slotAt returns where a field's slot starts. That of one field more is where the slots end.
func (s Schema) slotAt(i int) int { return ((len(s.types())+63)/64 + i) * wordSize }

// Parse returns the row whose bytes are data, which it shares. Its error is shuffle.ErrCorrupt
// if they cannot be a row of this schema.
func (s Schema) Parse(data []byte) (Row, error) {
	row, fixed, variable := Row{s, data}, s.slotAt(len(s.types())), len(s.types()) == 0
	if len(data) < fixed || len(data)%wordSize != 0 {
		return Row{}, s.errMisfit("it has %d bytes", len(data))
	}
	for i, t := range s.types() {
		if variable = variable || t.variable(); !row.isNull(i) && !t.admits(row.slot(i), fixed, len(data)) {
			return Row{}, s.errMisfit("field %d has the slot %#x", i, row.slot(i))
		}
	}
	if !variable && len(data) > fixed {
		return Row{}, s.errMisfit("it has %d bytes", len(data))
	}
	return row, nil
}

func (s Schema) errMisfit(format string, args ...any) error {
	return fault.Corrupt("a row is damaged, or not of schema %q: %s", s, fmt.Sprintf(format, args...))
}

// admits reports whether a field that is not null can have this slot, in a row whose values lie from start to end.
func (t Type) admits(slot uint64, start, end int) bool {
	if !t.variable() {
		return t.Kind != Null && slot>>t.Kind.bits() == 0
	}
	offset, size := slot>>32, slot&math.MaxUint32
	return offset >= uint64(start) && offset+size <= uint64(end) && (t.Kind != Decimal || size > 0 && size <= wideDecimalSize)
}

// bits returns how much of its slot a value takes. The rest is zero.
func (k Kind) bits() uint {
	switch k {
	case Boolean:
		return 1
	case Byte:
		return 8
	case Short:
		return 16
	case Int, Float, Date:
		return 32
	}
	return 64
}

func (r Row) isNull(i int) bool { return r.data[i/8]>>(i%8)&1 == 1 }
func (r Row) slot(i int) uint64 { return binary.LittleEndian.Uint64(r.data[r.schema.slotAt(i):]) }

// span returns the bytes of a variable field.
func (r Row) span(i int) []byte {
	slot := r.slot(i)
	return r.data[slot>>32:][:uint32(slot)]
}

// Bytes returns the row as Spark stores it. The caller must not change them while it uses the row.
func (r Row) Bytes() []byte { return r.data }

// Values returns each field as the Go type of its [Kind], or as nil if it is null.
func (r Row) Values() []any {
	values := make([]any, len(r.schema.types()))
	for i, t := range r.schema.types() {
		if !r.isNull(i) {
			values[i] = getters[t.Kind].boxed(r, i)
		}
	}
	return values
}

// String returns the values as fmt prints them, or the bytes in hexadecimal under the zero Schema.
func (r Row) String() string {
	if len(r.schema.types()) == 0 {
		return fmt.Sprintf("%x", r.data)
	}
	return fmt.Sprint(r.Values())
}

// A Value is the Go type of some [Kind].
type Value interface {
	bool | int8 | int16 | int32 | int64 | float32 | float64 | time.Time | BigDecimal | string | []byte
}

// Get returns field i, which shares no memory with the row, or [ErrNull]. T must be the Go type of the field's [Kind].
func Get[T Value](row Row, i int) (v T, _ error) {
	if err := row.schema.checkField(i); err != nil {
		return v, err
	}
	t := row.schema.types()[i]
	get, ok := getters[t.Kind].(getter[T])
	switch {
	case !ok && t.Kind != Null:
		return v, fmt.Errorf("spark: field %d is of type %v, which is not read as %v", i, t, reflect.TypeFor[T]())
	case row.isNull(i):
		return v, ErrNull
	}
	return get(row, i), nil
}

// A getter reads a field that is not null.
type getter[T Value] func(r Row, i int) T

func (get getter[T]) boxed(r Row, i int) any { return get(r, i) }

var getters = [...]interface{ boxed(r Row, i int) any }{
	Boolean:   getter[bool](func(r Row, i int) bool { return r.slot(i) == 1 }),
	Byte:      getter[int8](getInteger[int8]),
	Short:     getter[int16](getInteger[int16]),
	Int:       getter[int32](getInteger[int32]),
	Long:      getter[int64](getInteger[int64]),
	Float:     getter[float32](func(r Row, i int) float32 { return math.Float32frombits(uint32(r.slot(i))) }),
	Double:    getter[float64](func(r Row, i int) float64 { return math.Float64frombits(r.slot(i)) }),
	Date:      getter[time.Time](func(r Row, i int) time.Time { return time.Unix(int64(int32(r.slot(i)))*secondsPerDay, 0).UTC() }),
	Timestamp: getter[time.Time](func(r Row, i int) time.Time { return time.UnixMicro(int64(r.slot(i))).UTC() }),
	Decimal:   getter[BigDecimal](getDecimal),
	String:    getter[string](func(r Row, i int) string { return string(r.span(i)) }),
	Binary:    getter[[]byte](getBytes),
	Nested:    getter[[]byte](getBytes),
}

func getInteger[T int8 | int16 | int32 | int64](r Row, i int) T { return T(r.slot(i)) }
func getBytes(r Row, i int) []byte                              { return bytes.Clone(r.span(i)) }

func getDecimal(r Row, i int) BigDecimal {
	t := r.schema.types()[i]
	if t.variable() {
		return BigDecimal{fromTwosComplement(r.span(i)), int(t.Scale)}
	}
	return BigDecimal{big.NewInt(int64(r.slot(i))), int(t.Scale)}
}
