package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/shuffle/spark"
)

// shownName is the most characters of a stored name in a note or a table.
const shownName = 200

// A printer appends a record's fields as JSON, with commas between them.
type printer func(dst, key, value []byte) ([]byte, error)

func (s *source) newPrinter(info index.Info, schema string) (printer, error) {
	if info.Plain {
		return rowPrinter(schema)
	}
	keyName, valueName, _ := strings.Cut(schema, ",")
	if schema != "" && strings.Count(schema, ",") != 1 {
		return nil, fmt.Errorf("-schema is %q, and must name two types, the key's and the value's, as string,long does", schema)
	}
	keys, err := s.chooseType("key", info.Key, keyName)
	if err != nil {
		return nil, err
	}
	values, err := s.chooseType("value", info.Value, valueName)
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

// chooseType refuses a type that would misread what the index says is stored.
func (s *source) chooseType(what, storedName, askedName string) (*fieldType, error) {
	askedName = strings.TrimSpace(askedName)
	stored, asked := scalarNamed(storedName), scalarNamed(askedName)
	switch {
	case askedName == "":
		return s.storedType(storedName), nil
	case asked == nil:
		return nil, fmt.Errorf("-schema: %q is none of string, bytes, long, uint, float, double, bool, time and empty", askedName)
	case asked == stored, asked == bytesType, stored == bytesType, stored == nil:
		return asked, nil
	}
	return nil, fmt.Errorf("-schema: the %s was written as %s, not as %s", what, storedName, askedName)
}

// storedType returns the type that a serializer's name stands for, or else bytes.
func (s *source) storedType(name string) *fieldType {
	if t := s.types[name]; t != nil {
		return t
	}
	t, err := parseType(name)
	if err != nil {
		s.report("note: %s is shown as bytes: %v", shorten(name, shownName), err)
		t = bytesType
	}
	s.types[name] = t
	return t
}

// noteDoubts names the types that may have been shown by a wrong reading.
func (s *source) noteDoubts() {
	for _, name := range slices.Sorted(maps.Keys(s.types)) {
		if s.types[name].inDoubt() {
			s.report("note: a # in %s may stand for more than one type, and is shown as the likeliest", shorten(name, shownName))
		}
	}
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
