package sparkblock

import (
	"encoding/binary"
	"slices"

	"github.com/golang/snappy"

	"github.com/sortshuffle/sortshuffle/internal/fault"
)

// A snappy stream is snappy-java's, not the standard framing: a header, and then chunks,
// each a big-endian int32 length and a Snappy block. It has neither checksum nor end mark.
const (
	snappyHeader     = "\x82SNAPPY\x00" + "\x00\x00\x00\x01" + "\x00\x00\x00\x01" // magic, version, oldest compatible version
	snappyLengthSize = 4
	snappyMaxChunk   = 512 << 20 // snappy-java's limit
	snappyMaxRatio   = 22        // a copy of 64 bytes takes three
)

type snappyChunks struct{}

func (snappyChunks) appendStream(dst, raw []byte) ([]byte, error) {
	dst = append(dst, snappyHeader...)
	body := len(dst) + snappyLengthSize
	dst = slices.Grow(dst, snappyLengthSize+snappy.MaxEncodedLen(len(raw)))
	stored := len(snappy.Encode(dst[body:cap(dst)], raw))
	dst = binary.BigEndian.AppendUint32(dst, uint32(stored))
	return dst[:body+stored], nil
}

func (snappyChunks) next(d *decoder) ([]byte, error) {
	head, err := d.peekUpTo(len(snappyHeader))
	switch {
	case err != nil:
		return nil, err
	case string(head) == snappyHeader:
		d.in.Skip(len(head))
		return nil, nil
	case d.in.Offset() == 0:
		return nil, errNotCodec("snappy")
	case len(head) <= snappyLengthSize:
		return nil, fault.Corrupt("the segment ends inside a snappy chunk's header")
	}
	stored := uint64(binary.BigEndian.Uint32(head))
	size, n := binary.Uvarint(head[snappyLengthSize:])
	if n <= 0 || size > min(snappyMaxChunk, stored*snappyMaxRatio) || stored > uint64(snappy.MaxEncodedLen(int(size))) {
		return nil, fault.Corrupt("a snappy chunk claims %d bytes in %d", size, stored)
	}
	d.in.Skip(snappyLengthSize)
	return d.expand(int(stored), int(size), func(dst, src []byte) error {
		_, err := snappy.Decode(dst, src) // in place, since dst has the size that src claims
		return err
	})
}
