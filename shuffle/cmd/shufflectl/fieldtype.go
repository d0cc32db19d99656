package main

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sortshuffle/sortshuffle/internal/row"
)

// A fieldType shows the keys or the values that one serializer wrote.
type fieldType struct {
	// whole, if set, shows all of an encoding, which then has no shape.
	whole func(dst, encoded []byte) []byte

	shape    *row.Shape
	readings []row.Reading // those that the records have not ruled out, the likeliest first
	trials   int           // records that every reading was tried on
	nameSize int
}

// maxTrials is how many records try every reading. The others do so only if the likeliest fails.
const maxTrials = 1000

var (
	bytesType = &fieldType{whole: appendBytes}
	emptyType = &fieldType{whole: appendEmpty}
	// scalarTypes are listed by their names. Integers of all widths share an encoding.
	scalarTypes = map[string]*fieldType{
		"bytes binary":                          bytesType,
		"empty null":                            emptyType,
		"string":                                {whole: appendText},
		"long int short int8 int16 int32 int64": typeOf(&row.Shape{Op: row.OpInt64}),
		"uint uint8 uint16 uint32 uint64":       typeOf(&row.Shape{Op: row.OpUint64}),
		"float float32":                         typeOf(&row.Shape{Op: row.OpFloat32}),
		"double float64":                        typeOf(&row.Shape{Op: row.OpFloat64}),
		"bool boolean":                          typeOf(&row.Shape{Op: row.OpBool}),
		"time timestamp":                        typeOf(&row.Shape{Op: row.OpTime}),
	}
)

func appendText(dst, encoded []byte) []byte { return appendString(dst, string(encoded)) }
func appendEmpty(dst, _ []byte) []byte      { return append(dst, "null"...) }

// typeOf takes a shape without references.
func typeOf(shape *row.Shape) *fieldType {
	return &fieldType{shape: shape, readings: []row.Reading{nil}}
}

func scalarNamed(name string) *fieldType {
	for names, t := range scalarTypes {
		if slices.Contains(strings.Fields(names), strings.ToLower(name)) {
			return t
		}
	}
	return nil
}

// columnsName matches what shuffle.RegisterColumns names its serializers: a letter for each column of numbers or bytes.
var columnsName = regexp.MustCompile(`^funcs\(columns ([nb]*): `)

// parseType returns the type that a serializer's name stands for. It fails only on a struct's name that is malformed.
func parseType(name string) (*fieldType, error) {
	if t := scalarNamed(name); t != nil {
		return t, nil
	}
	if parts := columnsName.FindStringSubmatch(name); parts != nil {
		return columnsType(parts[1]), nil
	}
	if !strings.HasPrefix(name, row.NamePrefix) {
		return bytesType, nil
	}
	shape, readings, err := row.ParseName(name)
	return &fieldType{shape: shape, readings: readings, nameSize: len(name)}, err
}

// columnsType returns a struct with a pointer for each column, under its number.
func columnsType(letters string) *fieldType {
	if letters == "" {
		return emptyType
	}
	nullable := map[rune]*row.Shape{
		'n': {Op: row.OpPointer, Elem: &row.Shape{Op: row.OpInt64}},
		'b': {Op: row.OpPointer, Elem: &row.Shape{Op: row.OpText}},
	}
	shape := &row.Shape{Op: row.OpStruct}
	for i, letter := range letters {
		shape.Fields = append(shape.Fields, row.Field{Name: strconv.Itoa(i), Shape: nullable[letter]})
	}
	return typeOf(shape)
}

var errMisfit = errors.New("it is malformed, or vast as JSON; -schema bytes,bytes shows any record")

// appendJSON appends an encoding, and rules out the readings that it does not fit, unless it fits none.
func (t *fieldType) appendJSON(dst, encoded []byte) ([]byte, error) {
	switch {
	case t == emptyType && len(encoded) > 0:
		return nil, errMisfit
	case t.whole != nil:
		return t.whole(dst, encoded), nil
	case len(t.readings) > 1 && t.trials < maxTrials:
		t.trials++
		t.narrow(encoded)
	}
	if text, fits := t.appendAs(dst, encoded, t.readings[0]); fits {
		return text, nil
	}
	t.narrow(encoded)
	if text, fits := t.appendAs(dst, encoded, t.readings[0]); fits {
		return text, nil
	}
	return nil, errMisfit
}

// inDoubt reports whether the records so far also fit a plausible reading other than the one that is shown.
func (t *fieldType) inDoubt() bool {
	return len(t.readings) > 1 && slices.ContainsFunc(t.readings[1:], row.Reading.Plausible)
}

func (t *fieldType) narrow(encoded []byte) {
	fitting := slices.DeleteFunc(slices.Clone(t.readings), func(reading row.Reading) bool {
		_, fits := t.appendAs(nil, encoded, reading)
		return !fits
	})
	if len(fitting) > 0 {
		t.readings = fitting
	}
}

func (t *fieldType) appendAs(dst, encoded []byte, reading row.Reading) (_ []byte, fits bool) {
	c := t.newConverter(dst, encoded, reading)
	fits = c.value(t.shape, row.Ascending) && len(c.src) == 0
	return c.dst, fits
}

// newConverter limits the JSON by the size of the input, since a few bytes can stand for any number of empty structs.
func (t *fieldType) newConverter(dst, encoded []byte, reading row.Reading) converter {
	const base, perByte = 64 << 10, 256
	limit := int64(len(dst)) + base + 2*int64(t.nameSize) + perByte*int64(len(encoded))
	return converter{dst: dst, src: encoded, reading: reading, limit: limit}
}
