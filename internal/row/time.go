package row

import "time"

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

// AppendTime appends the encoding of v.
func AppendTime(dst []byte, v time.Time) []byte {
	dst, _ = AppendInt(dst, v.Unix()+unixEpoch)
	dst, _ = AppendUint(dst, uint64(v.Nanosecond()))
	switch v.Location() {
	case time.UTC:
		return append(dst, zoneUTC)
	case time.Local:
		dst = append(dst, zoneLocal)
	default:
		dst = append(dst, zoneFixed)
	}
	_, offset := v.Zone()
	dst, _ = AppendInt(dst, int64(offset))
	return dst
}

// ReadTime returns the time at the start of src and its size.
func ReadTime(src []byte, dir Direction) (time.Time, int) {
	var parts [4]int64
	size := 0
	for i, tags := range [...]*Tags{Signed, Unsigned, Unsigned, Signed} {
		if i == 3 && parts[2] == zoneUTC {
			break
		}
		var n int
		parts[i], n = tags.Read(src[size:], dir)
		if n == Malformed {
			return time.Time{}, Malformed
		}
		size += n
	}
	v, valid := TimeOf(parts[0], parts[1], parts[2], parts[3])
	if !valid {
		return time.Time{}, Malformed
	}
	return v, size
}

// TimeOf returns the time that is encoded as those integers, if there is one.
func TimeOf(seconds, nanos, zone, offset int64) (v time.Time, valid bool) {
	if uint64(nanos) >= uint64(time.Second) || uint64(zone) > zoneFixed || int64(int(offset)) != offset {
		return v, false
	}
	v = time.Unix(seconds-unixEpoch, nanos)
	if zone == zoneUTC {
		return v.UTC(), true
	}
	if zone == zoneLocal {
		if _, here := v.Zone(); here == int(offset) { // The writer may have been in another zone.
			return v, true
		}
	}
	return v.In(time.FixedZone("", int(offset))), true
}
