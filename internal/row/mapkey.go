package row

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/sortshuffle/sortshuffle/internal/deep"
)

// ErrPointerKey refuses a type of map.
var ErrPointerKey = errors.New("a map's keys cannot hold pointers, since a copy would be another key")

// KeyHolds reports whether comparing keys of type t compares a value whose type matches.
// It does not look inside a time or a network address.
func KeyHolds(t reflect.Type, match func(reflect.Type) bool) bool {
	return deep.Holds(t, match, func(t reflect.Type) bool { return IsPointer(t) || IsTime(t) || isAddress(t) })
}

// IsPointer is a match for KeyHolds.
func IsPointer(t reflect.Type) bool { return t.Kind() == reflect.Pointer }

// CheckKeyTimes refuses a map's key with a time that would come back as another key.
// A map compares times with ==, which sees the address of their zone and their monotonic reading.
func CheckKeyTimes(key reflect.Value, roundTrip func(time.Time) time.Time) (err error) {
	switch {
	case !key.IsValid(): // a nil interface
	case !key.CanAddr() && !key.CanInterface(): // it is inside a type that encodes itself for gob
	case key.Kind() == reflect.Interface:
		return CheckKeyTimes(key.Elem(), roundTrip)
	case IsTime(key.Type()):
		if t := timeIn(key); roundTrip(t) != t {
			return fmt.Errorf("codec: a map has the time %v in a key, by which its copy would find nothing; use the time's UTC()", t)
		}
	case key.Kind() == reflect.Struct && !isAddress(key.Type()):
		for i := 0; i < key.NumField() && err == nil; i++ {
			err = CheckKeyTimes(key.Field(i), roundTrip)
		}
	case key.Kind() == reflect.Array:
		for i := 0; i < key.Len() && err == nil; i++ {
			err = CheckKeyTimes(key.Index(i), roundTrip)
		}
	}
	return err
}

// timeIn returns a time that is addressable, or that was not reached through an unexported field.
func timeIn(v reflect.Value) time.Time {
	if v.CanAddr() {
		return *(*time.Time)(v.Addr().UnsafePointer())
	}
	t, _ := reflect.TypeAssert[time.Time](v.Convert(reflect.TypeFor[time.Time]()))
	return t
}

func throughTime(t time.Time) time.Time {
	var buf [4 * MaxIntSize]byte
	decoded, _ := ReadTime(AppendTime(buf[:0], t), Ascending)
	return decoded
}
