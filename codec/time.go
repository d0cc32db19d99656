package codec

import "time"

// Time encodes any [time.Time]. As a value it keeps the instant and the offset from UTC, and [time.UTC] and
// [time.Local] themselves; it drops other zones' names and rules, and the monotonic reading.
// As a key it is the instant alone, comes back in UTC, and is ordered.
var Time = builtin("time",
	func(dst []byte, v time.Time) ([]byte, error) { return appendTime(dst, v), nil },
	func(src []byte) (time.Time, error) {
		v, n := readTime(src, ascending)
		return v, whole(src, n, true)
	},
).with(func(t *traits[time.Time]) {
	t.appendKey = func(dst []byte, v time.Time) ([]byte, error) { return appendTime(dst, v.UTC()), nil }
})

// A time is encoded as integers: seconds since the year 1, nanoseconds, the kind of zone and, except in UTC,
// the zone's offset in seconds.
const (
	zoneUTC = iota
	zoneLocal
	zoneFixed
)

// unixEpoch is 1970 in seconds since the year 1. A time.Time counts from the year 1 too, so adding this undoes
// the overflow of Unix at the end of the range.
const unixEpoch = 62_135_596_800

func appendTime(dst []byte, v time.Time) []byte {
	dst, _ = appendInt(dst, v.Unix()+unixEpoch)
	dst, _ = appendUint(dst, uint64(v.Nanosecond()))
	switch v.Location() {
	case time.UTC:
		return append(dst, zoneUTC)
	case time.Local:
		dst = append(dst, zoneLocal)
	default:
		dst = append(dst, zoneFixed)
	}
	_, offset := v.Zone()
	dst, _ = appendInt(dst, int64(offset))
	return dst
}

// readTime returns the time at the start of src and its size.
func readTime(src []byte, dir direction) (time.Time, int) {
	seconds, size := readInt(src, dir)
	if size == malformed {
		return time.Time{}, malformed
	}
	nanos, n := readUint(src[size:], dir)
	if size += n; n == malformed || nanos >= uint64(time.Second) || size == len(src) {
		return time.Time{}, malformed
	}
	v := time.Unix(seconds-unixEpoch, int64(nanos))
	zone := src[size] ^ byte(dir)
	size++
	if zone == zoneUTC {
		return v.UTC(), size
	}
	offset, n := readInt(src[size:], dir)
	if n == malformed || zone > zoneFixed || int64(int(offset)) != offset {
		return time.Time{}, malformed
	}
	if zone == zoneLocal {
		if _, here := v.Zone(); here == int(offset) { // The writer may have been in another zone.
			return v, size + n
		}
	}
	return v.In(time.FixedZone("", int(offset))), size + n
}
