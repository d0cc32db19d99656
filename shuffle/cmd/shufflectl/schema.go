package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/shuffle/spark"
)

// A printer appends a record's fields as JSON, with commas between them.
type printer func(dst, key, value []byte) ([]byte, error)

func newPrinter(info index.Info, schema string) (printer, error) {
	if info.Plain {
		return rowPrinter(schema)
	}
	keyName, valueName, _ := strings.Cut(schema, ",")
	if schema != "" && strings.Count(schema, ",") != 1 {
		return nil, fmt.Errorf("-schema is %q, and must name two types, the key's and the value's, as string,long does", schema)
	}
	keys, err := chooseType("key", info.Key, keyName)
	if err != nil {
		return nil, err
	}
	values, err := chooseType("value", info.Value, valueName)
	if err != nil {
		return nil, err
	}
	return func(dst, key, value []byte) ([]byte, error) {
		dst, err := keys.appendJSON(dst, key)
		if err != nil {
			return nil, err
		}
		return values.appendJSON(append(dst, ','), value)
	}, nil
}

// A fieldType shows one encoding. Integers of all widths share theirs.
type fieldType struct {
	names      string
	appendJSON func(dst, encoded []byte) ([]byte, error)
}

var (
	bytesType  = newFieldType("bytes binary", codec.Bytes)
	stringType = newFieldType("string", codec.String)
	fieldTypes = []*fieldType{
		bytesType, stringType,
		newFieldType("long int short int8 int16 int32 int64", codec.Int64),
		newFieldType("uint uint8 uint16 uint32 uint64", codec.Uint64),
		newFieldType("float float32", codec.Float32),
		newFieldType("double float64", codec.Float64),
		newFieldType("bool boolean", codec.Bool),
		newFieldType("time timestamp", codec.Time),
		newFieldType("empty null", codec.Empty),
	}
)

func newFieldType[T any](names string, serializer codec.Serializer[T]) *fieldType {
	return &fieldType{names, func(dst, encoded []byte) ([]byte, error) {
		v, err := serializer.Decode(encoded)
		return appendJSON(dst, v), err
	}}
}

func typeNamed(name string) *fieldType {
	for _, t := range fieldTypes {
		for known := range strings.FieldsSeq(t.names) {
			if strings.EqualFold(known, name) {
				return t
			}
		}
	}
	return nil
}

// chooseType refuses a type that would misread what the index says is stored.
func chooseType(what, storedName, askedName string) (*fieldType, error) {
	askedName = strings.TrimSpace(askedName)
	stored, asked := typeNamed(storedName), typeNamed(askedName)
	switch {
	case askedName == "" && stored == nil:
		return bytesType, nil
	case askedName == "":
		return stored, nil
	case asked == nil:
		return nil, fmt.Errorf("-schema: %q is none of string, bytes, long, uint, float, double, bool, time and empty", askedName)
	case asked == stored, asked == bytesType, stored == bytesType, stored == nil:
		return asked, nil
	}
	return nil, fmt.Errorf("-schema: the %s was written as %s, not as %s", what, storedName, askedName)
}

// rowPrinter shows the fields of Spark's rows, or without a schema their bytes.
func rowPrinter(text string) (printer, error) {
	if text == "" {
		return func(dst, row, _ []byte) ([]byte, error) { return appendJSON(dst, row), nil }, nil
	}
	schema, err := spark.ParseSchema(text)
	types := schema.Types()
	return func(dst, encoded, _ []byte) ([]byte, error) {
		row, err := schema.Parse(encoded)
		if err != nil {
			return nil, err
		}
		for i, v := range row.Values() {
			if i > 0 {
				dst = append(dst, ',')
			}
			if day, ok := v.(time.Time); ok && types[i].Kind == spark.Date {
				v = day.Format(time.DateOnly)
			}
			dst = appendJSON(dst, v)
		}
		return dst, nil
	}, err
}
