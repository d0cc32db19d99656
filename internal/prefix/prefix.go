// Package prefix takes the starts of keys, by which sorts, merges and range partitioners settle most comparisons.
package prefix

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// Of returns a key's first eight bytes, padded with zeros, as a number that sorts as they do.
func Of(key []byte) uint64 {
	switch n := len(key); {
	case n >= 8:
		return binary.BigEndian.Uint64(key)
	case n >= 4:
		return uint64(binary.BigEndian.Uint32(key))<<32 | uint64(binary.BigEndian.Uint32(key[n-4:]))<<(64-8*n)
	case n > 0:
		return uint64(key[0])<<56 | uint64(key[n/2])<<(56-8*(n/2)) | uint64(key[n-1])<<(64-8*n)
	}
	return 0
}

// SharedLength returns how many bytes two keys start with alike.
func SharedLength(a, b []byte) int {
	n, i := min(len(a), len(b)), 0
	for ; i+8 <= n; i += 8 {
		if differ := binary.LittleEndian.Uint64(a[i:]) ^ binary.LittleEndian.Uint64(b[i:]); differ != 0 {
			return i + bits.TrailingZeros64(differ)/8
		}
	}
	for i < n && a[i] == b[i] {
		i++
	}
	return i
}

// Shared is the start that some keys have in common, which their prefixes can skip. The zero Shared has met no key.
type Shared struct {
	start []byte
	known bool
}

// Len returns how many bytes the keys share.
func (s *Shared) Len() int { return len(s.start) }

// Starts reports whether a key has all that the others share. If not, it must Narrow that.
func (s *Shared) Starts(key []byte) bool {
	return s.known && (len(s.start) == 0 || bytes.HasPrefix(key, s.start))
}

// Narrow cuts what the keys share down to what another has too.
func (s *Shared) Narrow(key []byte) {
	const most = 256
	if !s.known {
		s.start, s.known = bytes.Clone(key[:min(len(key), most)]), true
	}
	s.start = s.start[:SharedLength(s.start, key)]
}
