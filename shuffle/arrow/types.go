package arrow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
)

// A layout is how a type's arrays are stored as shuffle.Columns. The first of those always tells which rows are null.
type layout int

const (
	unsupported layout = iota
	nothing            // a column of nulls
	boolean            // a column of 0 and 1
	words              // a column for each 64 bits of a value, or one for fewer
	binary32           // a column of bytes, from offsets of 32 bits
	binary64           // or of 64
	binaryView
	fixedBinary
	dictionary // the columns of the values that it stands for
	structure  // a column for its own nulls, and then those of its fields
	list32     // a column of bytes, with a cell for each list
	list64
	fixedList
)

// layoutOf takes a type that is not an extension.
func layoutOf(t arrow.DataType) layout {
	switch t.ID() {
	case arrow.NULL:
		return nothing
	case arrow.BOOL:
		return boolean
	case arrow.STRING, arrow.BINARY:
		return binary32
	case arrow.LARGE_STRING, arrow.LARGE_BINARY:
		return binary64
	case arrow.STRING_VIEW, arrow.BINARY_VIEW:
		return binaryView
	case arrow.FIXED_SIZE_BINARY:
		return fixedBinary
	case arrow.DICTIONARY:
		return dictionary
	case arrow.STRUCT:
		return structure
	case arrow.LIST, arrow.MAP:
		return list32
	case arrow.LARGE_LIST:
		return list64
	case arrow.FIXED_SIZE_LIST:
		return fixedList
	}
	if _, fixed := t.(arrow.FixedWidthDataType); fixed {
		return words
	}
	return unsupported
}

// storageOf returns the type that an extension is stored as, and any other as it is.
func storageOf(t arrow.DataType) arrow.DataType {
	if extension, ok := t.(arrow.ExtensionType); ok {
		return storageOf(extension.StorageType())
	}
	return t
}

// childrenOf returns the types of a struct's fields, of a list's elements or of a dictionary's values.
func childrenOf(t arrow.DataType) (children []arrow.DataType) {
	switch t := storageOf(t).(type) {
	case *arrow.DictionaryType:
		return []arrow.DataType{t.ValueType}
	case arrow.NestedType:
		for _, field := range t.Fields() {
			children = append(children, field.Type)
		}
	}
	return children
}

// sizeOf returns the bytes of each value of a fixed-width type, or the elements of each fixed-size list.
func sizeOf(t arrow.DataType) int {
	switch t := t.(type) {
	case *arrow.FixedSizeListType:
		return int(t.Len())
	case arrow.FixedWidthDataType:
		return t.BitWidth() / 8
	}
	return 0
}

// indexTypeOf returns the type of a dictionary's indices.
func indexTypeOf(t arrow.DataType) arrow.DataType {
	if t, ok := t.(*arrow.DictionaryType); ok {
		return t.IndexType
	}
	return nil
}

// checkFields refuses, by name, a field of a type that has no layout.
func checkFields(schema *arrow.Schema) error {
	for _, field := range schema.Fields() {
		if err := checkType(field.Type); err != nil {
			return fmt.Errorf("field %q: %w", field.Name, err)
		}
	}
	return nil
}

func checkType(t arrow.DataType) error {
	if d, ok := storageOf(t).(*arrow.DictionaryType); ok && d.Ordered {
		return fmt.Errorf("type %s is not supported: a shuffle mixes dictionaries, and their order would be lost", t)
	}
	if layoutOf(storageOf(t)) == unsupported {
		return fmt.Errorf("type %s is not supported", t)
	}
	for _, child := range childrenOf(t) {
		if err := checkType(child); err != nil {
			return err
		}
	}
	return nil
}

func hasFloats(t arrow.DataType) bool {
	return arrow.IsFloating(storageOf(t).ID()) || slices.ContainsFunc(childrenOf(t), hasFloats)
}

// variable is the width of a column of bytes.
const variable = -1

// widthsOf returns, for each of a type's columns, how many bytes of its numbers count.
func widthsOf(t arrow.DataType) (widths []int) {
	t = storageOf(t)
	switch layoutOf(t) {
	case nothing:
		return []int{0}
	case boolean:
		return []int{1}
	case words:
		return slices.Repeat([]int{min(sizeOf(t), 8)}, max(sizeOf(t)/8, 1))
	case structure:
		widths = []int{0}
	case dictionary:
	default:
		return []int{variable}
	}
	for _, child := range childrenOf(t) {
		widths = append(widths, widthsOf(child)...)
	}
	return widths
}

// describe names the values that a type holds, whatever their encoding. It goes into fingerprints, so it must never change.
func describe(t arrow.DataType) string {
	switch t := t.(type) {
	case arrow.ExtensionType:
		return fmt.Sprintf("%q(%q, %s)", t.ExtensionName(), t.Serialize(), describe(t.StorageType()))
	case *arrow.DictionaryType:
		return describe(t.ValueType)
	case *arrow.StructType:
		return describeFields(t.Fields())
	case *arrow.MapType:
		return fmt.Sprintf("map[%s]%s", describe(t.KeyType()), describe(t.ItemType()))
	case *arrow.FixedSizeListType:
		return fmt.Sprintf("[%d]%s", t.Len(), describe(t.Elem()))
	case arrow.ListLikeType:
		return "[]" + describe(t.Elem())
	case *arrow.FixedSizeBinaryType:
		return fmt.Sprintf("binary(%d)", t.ByteWidth)
	case arrow.BinaryDataType:
		if t.IsUtf8() {
			return "string"
		}
		return "binary"
	case arrow.DecimalType:
		return fmt.Sprintf("decimal%d(%d, %d)", t.BitWidth(), t.GetPrecision(), t.GetScale())
	case *arrow.TimestampType:
		return fmt.Sprintf("timestamp(%s, %q)", t.Unit, t.TimeZone)
	case arrow.TemporalWithUnit:
		return fmt.Sprintf("%s(%s)", t.Name(), t.TimeUnit())
	}
	return t.Name()
}

func describeFields(fields []arrow.Field) string {
	described := make([]string, len(fields))
	for i, field := range fields {
		described[i] = fmt.Sprintf("%q %s", field.Name, describe(field.Type))
	}
	return "{" + strings.Join(described, ", ") + "}"
}
