package codec

import (
	"reflect"
	"time"

	"github.com/sortshuffle/sortshuffle/internal/row"
)

// Serializers for integers. They take one byte for a small number and at most nine, and are ordered.
var (
	Int    = Integer[int]()
	Int32  = Integer[int32]()
	Int64  = builtin("int64", row.AppendInt, decodeInt)
	Uint32 = Integer[uint32]()
	Uint64 = builtin("uint64", row.AppendUint, decodeUint)
)

type integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

// Integer returns an ordered serializer for any integer type, such as int16 or [time.Duration].
func Integer[T integer]() Serializer[T] {
	name := reflect.TypeFor[T]().Kind().String()
	if ^T(0) < 0 {
		return builtin(name,
			func(dst []byte, v T) ([]byte, error) { return row.AppendInt(dst, int64(v)) },
			func(src []byte) (T, error) {
				v, n := row.Signed.Read(src, row.Ascending)
				return T(v), row.Whole(src, n, int64(T(v)) == v)
			})
	}
	return builtin(name,
		func(dst []byte, v T) ([]byte, error) { return row.AppendUint(dst, uint64(v)) },
		func(src []byte) (T, error) {
			v, n := row.Unsigned.Read(src, row.Ascending)
			return T(v), row.Whole(src, n, int64(T(v)) == v)
		})
}

// Serializers for floats. Values keep every bit. Keys are equal and sort as in [cmp.Compare].
var (
	Float32 = floatSerializer("float32", row.AppendFloat32, row.ReadFloat32, row.CanonicalFloat32)
	Float64 = floatSerializer("float64", row.AppendFloat64, row.ReadFloat64, row.CanonicalFloat64)
)

func floatSerializer[T float32 | float64](
	name string, appendTo func([]byte, T) ([]byte, error), read func([]byte, row.Direction) (T, int), canonical func(T) T,
) Serializer[T] {
	decode := func(src []byte) (T, error) {
		v, n := read(src, row.Ascending)
		return v, row.Whole(src, n, true)
	}
	return builtin(name, appendTo, decode).with(func(t *traits[T]) {
		t.appendKey = func(dst []byte, v T) ([]byte, error) { return appendTo(dst, canonical(v)) }
	})
}

// Time encodes any [time.Time]. As a value it keeps the instant and the offset from UTC, and [time.UTC] and
// [time.Local] themselves; it drops other zones' names and rules, and the monotonic reading.
// As a key it is the instant alone, comes back in UTC, and is ordered.
var Time = builtin("time",
	func(dst []byte, v time.Time) ([]byte, error) { return row.AppendTime(dst, v), nil },
	func(src []byte) (time.Time, error) {
		v, n := row.ReadTime(src, row.Ascending)
		return v, row.Whole(src, n, true)
	},
).with(func(t *traits[time.Time]) {
	t.appendKey = func(dst []byte, v time.Time) ([]byte, error) { return row.AppendTime(dst, v.UTC()), nil }
})

func decodeUint(src []byte) (uint64, error) {
	v, n := row.Unsigned.Read(src, row.Ascending)
	return uint64(v), row.Whole(src, n, true)
}

func decodeInt(src []byte) (int64, error) {
	v, n := row.Signed.Read(src, row.Ascending)
	return v, row.Whole(src, n, true)
}
