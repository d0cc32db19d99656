package spark

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sortshuffle/sortshuffle/codec"
)

// A Kind is one of Spark SQL's data types.
type Kind uint8

// The kinds, each with the Go type of its values.
const (
	Null      Kind = iota // none: the field is always null
	Boolean               // bool
	Byte                  // int8
	Short                 // int16
	Int                   // int32
	Long                  // int64
	Float                 // float32
	Double                // float64
	Date                  // time.Time, read as midnight UTC
	Timestamp             // time.Time, read in UTC, to the microsecond
	Decimal               // BigDecimal
	String                // string
	Binary                // []byte
	Nested                // []byte: an array, map or struct, as Spark encodes it
)

// kindNames holds each kind's name, and then what else Spark SQL calls it or stores in the same way.
var kindNames = [...][]string{
	Null: {"null", "void"}, Boolean: {"boolean"},
	Byte: {"byte", "tinyint"}, Short: {"short", "smallint"}, Int: {"int", "integer"}, Long: {"long", "bigint"},
	Float: {"float", "real"}, Double: {"double"},
	Date: {"date"}, Timestamp: {"timestamp", "timestamp_ltz"},
	Decimal: {"decimal"}, String: {"string"}, Binary: {"binary"}, Nested: {"nested", "array", "map", "struct"},
}

func (k Kind) String() string {
	if int(k) < len(kindNames) {
		return kindNames[k][0]
	}
	return fmt.Sprintf("Kind(%d)", uint8(k))
}

// A Type is the type of one field.
type Type struct {
	Kind Kind
	// Precision is a Decimal's number of digits, and Scale how many of them follow the point.
	Precision, Scale uint8
	// WallClock says that a Timestamp is a timestamp_ntz: a date and a time of day in no zone, and not an instant.
	WallClock bool
}

const wallClockName = "timestamp_ntz"

func (t Type) String() string {
	if t.Kind == Decimal {
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	}
	if t.WallClock {
		return wallClockName
	}
	return t.Kind.String()
}

// storedName is how jobs and statuses name some types. The two kinds of timestamp are stored and hashed alike.
func storedName(types string) string {
	return strings.ReplaceAll(types, wallClockName, Timestamp.String())
}

// variable reports whether values lie after the slots.
func (t Type) variable() bool { return t.Kind >= String || t.Precision > maxLongDigits }

// A Schema is the types of a row's fields, in order. The zero Schema passes any row through, and gives access to no field.
type Schema struct {
	list *[]Type // a pointer, so that a Row is small enough for registers
}

func (s Schema) types() []Type {
	if s.list == nil {
		return nil
	}
	return *s.list
}

func (s Schema) equal(other Schema) bool {
	return s == other || slices.Equal(s.types(), other.types())
}

var (
	typeText    = regexp.MustCompile(`^(?:[^,(]|\([^)]*\)?)*`) // up to a comma outside parentheses
	decimalText = regexp.MustCompile(`^decimal\s*\(\s*(\d{1,3})\s*(?:,\s*(\d{1,3})\s*)?\)$`)
)

// ParseSchema reads a list of types, such as "string,long,decimal(10,2)". Each is the name of a [Kind], in any case,
// or Spark SQL's name for it, such as bigint. An array, map or struct is written without the types inside it.
func ParseSchema(text string) (Schema, error) {
	var types []Type
	for {
		name := typeText.FindString(text)
		t, err := parseType(strings.ToLower(strings.TrimSpace(name)))
		if err != nil {
			return Schema{}, fmt.Errorf("spark: field %d of the schema: %w", len(types), err)
		}
		if types = append(types, t); name == text {
			return Schema{&types}, nil
		}
		text = text[len(name)+1:]
	}
}

func parseType(name string) (Type, error) {
	if name == "decimal" {
		return Type{Kind: Decimal, Precision: 10}, nil // as in Spark SQL
	}
	if name == wallClockName {
		return Type{Kind: Timestamp, WallClock: true}, nil
	}
	if digits := decimalText.FindStringSubmatch(name); digits != nil {
		precision, _ := strconv.Atoi(digits[1])
		scale, _ := strconv.Atoi(digits[2]) // 0 if left out
		if precision < 1 || precision > maxDigits || scale > precision {
			return Type{}, fmt.Errorf("%q needs a precision from 1 to %d, and a scale no greater", name, maxDigits)
		}
		return Type{Kind: Decimal, Precision: uint8(precision), Scale: uint8(scale)}, nil
	}
	var known []string
	for kind, names := range kindNames {
		if slices.Contains(names, name) {
			return Type{Kind: Kind(kind)}, nil
		}
		known = append(known, names[0])
	}
	return Type{}, fmt.Errorf("%q is none of %s", name, strings.Join(known, ", "))
}

// Types returns the type of each field.
func (s Schema) Types() []Type { return slices.Clone(s.types()) }

// String returns the text that [ParseSchema] reads, which is empty for the zero Schema.
func (s Schema) String() string {
	names := make([]string, len(s.types()))
	for i, t := range s.types() {
		names[i] = t.String()
	}
	return strings.Join(names, ",")
}

func (s Schema) checkField(i int) error {
	if i < 0 || i >= len(s.types()) {
		return fmt.Errorf("spark: schema %q has no field %d", s, i)
	}
	return nil
}

// serializer stores a row as its bytes.
func (s Schema) serializer() codec.Serializer[Row] {
	appendRow := func(dst []byte, row Row) ([]byte, error) {
		if len(s.types()) > 0 && !s.equal(row.schema) {
			return dst, fmt.Errorf("spark: the row has schema %q, and the shuffle %q", row.schema, s)
		}
		return append(dst, row.data...), nil
	}
	return codec.Funcs("spark row "+storedName(s.String()), appendRow, s.Parse).DeclareCanonical()
}
