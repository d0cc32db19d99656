package spark

import (
	"errors"
	"fmt"
	"slices"
	"unicode/utf16"

	"github.com/sortshuffle/sortshuffle/partitioner"
)

// Partitioner returns Spark SQL's hash partitioning by some fields, given in the order in which the query names them.
// Strings hash as under the default collation, UTF8_BINARY. A Nested field is refused.
func (s Schema) Partitioner(partitions int, fields ...int) (partitioner.Partitioner[Row], error) {
	if partitions < 1 {
		return nil, fmt.Errorf("spark: there must be at least one partition, not %d", partitions)
	}
	if len(fields) == 0 {
		return nil, errors.New("spark: there is no field to partition by")
	}
	for _, i := range fields {
		if err := s.checkField(i); err != nil {
			return nil, err
		}
		if s.types()[i].Kind == Nested {
			return nil, fmt.Errorf("spark: field %d is nested, and cannot be hashed", i)
		}
	}
	fields = slices.Clone(fields)
	keyTypes := make([]Type, len(fields))
	for k, i := range fields {
		keyTypes[k] = s.types()[i]
	}
	// Only the key's types are named, so that rows of different schemas can be partitioned alike.
	return partitioner.Func("spark murmur3 "+storedName(fmt.Sprint(keyTypes)), partitions, func(row Row) int {
		if !s.equal(row.schema) {
			return -1 // which a writer refuses
		}
		return modulo(row.hash(fields), partitions)
	}), nil
}

// RDDPartitioner returns the HashPartitioner of Spark's RDDs, for keys that are an Int, a Long or a String there.
// A string must be valid UTF-8 to have a counterpart in Java.
func RDDPartitioner[K int32 | int64 | string](partitions int) partitioner.Partitioner[K] {
	return partitioner.Func(fmt.Sprintf("spark hashCode %T", *new(K)), partitions, func(key K) int {
		return modulo(hashCode(key), partitions)
	})
}

// hashCode is Java's.
func hashCode[K int32 | int64 | string](key K) (h int32) {
	switch key := any(key).(type) {
	case int32:
		h = key
	case int64:
		h = int32(key ^ key>>32)
	case string:
		var units [2]uint16
		for _, r := range key {
			for _, unit := range utf16.AppendRune(units[:0], r) {
				h = 31*h + int32(unit)
			}
		}
	}
	return h
}

// modulo is never negative.
func modulo(hash int32, n int) int {
	rest := int(hash) % n
	if rest < 0 {
		rest += n
	}
	return rest
}
