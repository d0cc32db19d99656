package spark

import (
	"encoding/binary"

	"github.com/golang/snappy"

	"github.com/sortshuffle/sortshuffle/internal/block"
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

type snappyChunks struct{ compressors *block.Compressors }

func (f snappyChunks) appendStream(dst, raw []byte) ([]byte, error) {
	dst = append(append(dst, snappyHeader...), make([]byte, snappyLengthSize)...)
	body := len(dst)
	dst, err := f.compressors.Compress(dst, raw)
	if err != nil {
		return nil, err
	}
	binary.BigEndian.PutUint32(dst[body-snappyLengthSize:], uint32(len(dst)-body))
	return dst, nil
}

func (f snappyChunks) next(d *decoder) ([]byte, error) {
	head, err := d.peekUpTo(len(snappyHeader))
	switch {
	case err != nil:
		return nil, err
	case string(head) == snappyHeader:
		d.in.Skip(len(head))
		return nil, nil
	case d.in.Offset() == 0:
		return nil, errNotCodec(Snappy)
	case len(head) <= snappyLengthSize:
		return nil, fault.Corrupt("the segment ends inside a snappy chunk's header")
	}
	stored := uint64(binary.BigEndian.Uint32(head))
	size, n := binary.Uvarint(head[snappyLengthSize:])
	if n <= 0 || size > min(snappyMaxChunk, stored*snappyMaxRatio) || stored > uint64(snappy.MaxEncodedLen(int(size))) {
		return nil, fault.Corrupt("a snappy chunk claims %d bytes in %d", size, stored)
	}
	d.in.Skip(snappyLengthSize)
	return d.expand(int(stored), int(size), f.compressors.Decompress)
}
