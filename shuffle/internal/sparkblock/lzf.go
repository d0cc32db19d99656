package sparkblock

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
)

// An lzf stream is chunks, with neither checksum nor end mark. Each is
//
//	magic   "ZV"
//	method  0 if stored, 1 if compressed
//	stored  uint16, bytes of body
//	size    uint16, bytes that the body holds; only if compressed
//	body
//
// with big-endian integers.
const (
	lzfStored     = "ZV\x00"
	lzfCompressed = "ZV\x01"
)

type lzfChunks struct{}

func (lzfChunks) appendStream(dst, raw []byte) ([]byte, error) {
	for chunk := range slices.Chunk(raw, math.MaxUint16) {
		dst = append(binary.BigEndian.AppendUint16(append(dst, lzfStored...), uint16(len(chunk))), chunk...)
	}
	return dst, nil
}

func (lzfChunks) next(d *decoder) ([]byte, error) {
	header, err := d.take(len(lzfStored) + 2)
	if err != nil {
		return nil, err
	}
	stored := int(binary.BigEndian.Uint16(header[len(lzfStored):]))
	switch string(header[:len(lzfStored)]) {
	case lzfStored:
		return d.take(stored)
	case lzfCompressed:
		size, err := d.take(2)
		if err != nil {
			return nil, err
		}
		return d.expand(stored, int(binary.BigEndian.Uint16(size)), lzfDecompress)
	}
	return nil, errNotCodec("lzf")
}

var errLZF = errors.New("an lzf chunk is malformed")

// lzfDecompress fills dst. Each item of src starts with a byte of three and five bits. If the three are zero, the
// five count literal bytes. Otherwise they are a match's length (7 says that a byte adds to it) and the top of its
// distance, whose low byte comes last.
func lzfDecompress(dst, src []byte) error {
	filled := 0
	for len(src) >= 2 {
		length, low, rest := int(src[0]>>5), int(src[0]&0x1f), src[1:]
		if length == 0 {
			if length = low + 1; length > min(len(rest), len(dst)-filled) {
				return errLZF
			}
			filled, src = filled+copy(dst[filled:], rest[:length]), rest[length:]
			continue
		}
		if length == 7 {
			if length, rest = length+int(rest[0]), rest[1:]; len(rest) == 0 {
				return errLZF
			}
		}
		from, end := filled-(low<<8|int(rest[0]))-1, filled+length+2
		if from < 0 || end > len(dst) {
			return errLZF
		}
		for src = rest[1:]; filled < end; { // a match may overlap itself
			filled += copy(dst[filled:end], dst[from:filled])
		}
	}
	if len(src) > 0 || filled < len(dst) {
		return errLZF
	}
	return nil
}
