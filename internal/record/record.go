// Package record frames encoded keys and values as a stream of records.
package record

import (
	"encoding/binary"
	"fmt"

	"github.com/sortshuffle/sortshuffle/internal/fault"
)

const (
	// MaxSize is the most bytes that a record's key and value may take together.
	MaxSize = 512 << 20
	// MaxHeader is the most bytes that come before a record's key.
	MaxHeader = 1 + 2*binary.MaxVarintLen32

	long = 15 // a length in the token that says a uvarint follows
)

// A Cursor yields records, each valid until the next call, and then io.EOF.
type Cursor interface {
	Next() (key, value []byte, err error)
}

// Each calls f on every record that is left in c.
func Each(c Cursor, f func(key, value []byte) error) error {
	for {
		key, value, err := c.Next()
		if err != nil {
			return Ended(err)
		}
		if err := f(key, value); err != nil {
			return err
		}
	}
}

// Ended returns nil for the end of a sequence, and any other error as it is.
func Ended(err error) error {
	if fault.IsEnd(err) {
		return nil
	}
	return err
}

// CheckSize refuses a record whose key and value take more than MaxSize bytes.
func CheckSize(key, value []byte) error {
	if size := int64(len(key)) + int64(len(value)); size > MaxSize {
		return fmt.Errorf("a record of %d bytes is over the limit of %d (512 MiB)", size, MaxSize)
	}
	return nil
}

// A Layout is a kind of header, which the key's and then the value's bytes follow.
type Layout uint8

const (
	// Pair is the native layout. A token holds the key's length in its high four bits and the value's
	// in its low four. 15 means that the rest of that length follows as a uvarint, the key's first.
	Pair Layout = iota
	// Sized is a big-endian int32 length and a key, with no value.
	Sized
)

// AppendHeader appends the header of a record.
func (l Layout) AppendHeader(dst []byte, keyLen, valueLen int) []byte {
	if l == Sized {
		return binary.BigEndian.AppendUint32(dst, uint32(keyLen))
	}
	dst = append(dst, byte(min(keyLen, long)<<4|min(valueLen, long)))
	if keyLen >= long {
		dst = binary.AppendUvarint(dst, uint64(keyLen-long))
	}
	if valueLen >= long {
		dst = binary.AppendUvarint(dst, uint64(valueLen-long))
	}
	return dst
}

// Bounds parses the header at the start of b, and returns where the key, the value and the next record start.
// All three are zero if b ends inside the header.
func (l Layout) Bounds(b []byte) (key, value, end int, err error) {
	var lengths [2]uint64
	switch {
	case l == Sized && len(b) >= 4:
		key, lengths[0] = 4, uint64(binary.BigEndian.Uint32(b))
	case l == Pair && len(b) >= 1:
		key, lengths = 1, [2]uint64{uint64(b[0] >> 4), uint64(b[0] & long)}
		for i := range lengths {
			if lengths[i] < long {
				continue
			}
			rest, n := binary.Uvarint(b[key:min(len(b), key+binary.MaxVarintLen32)])
			if n == 0 && len(b) < key+binary.MaxVarintLen32 {
				return 0, 0, 0, nil
			}
			if n == 0 {
				return 0, 0, 0, fault.Corrupt("a record's length does not end")
			}
			key, lengths[i] = key+n, long+rest
		}
	}
	if size := lengths[0] + lengths[1]; size > MaxSize {
		return 0, 0, 0, fault.Corrupt("a record claims %d bytes", size)
	}
	return key, key + int(lengths[0]), key + int(lengths[0]+lengths[1]), nil
}

// QuickBounds is Pair.Bounds for the usual record, without a loop or an error: one with at least
// four bytes at hand, a key below 143 bytes and a value below 16 KiB. For any other, end is past len(b).
func QuickBounds(b []byte) (key, value, end int) {
	if len(b) < 4 {
		return 0, 0, len(b) + 1
	}
	word := binary.LittleEndian.Uint32(b)
	key, keyLen, valueLen := 1, int(word>>4&long), int(word&long)
	if keyLen == long {
		word >>= 8
		key, keyLen = 2, long+int(word&0x7f)
		if word&0x80 != 0 {
			return 0, 0, len(b) + 1
		}
	}
	if valueLen == long {
		second := word >> 15 & 1 // without a branch: lengths on both sides of 143 mix in real data
		key, valueLen = key+1+int(second), long+int(word>>8&0x7f|word>>9&0x3f80&-second)
		if word>>23&second != 0 {
			return 0, 0, len(b) + 1
		}
	}
	return key, key + keyLen, key + keyLen + valueLen
}
