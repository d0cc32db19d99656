package sparkblock

import (
	"encoding/binary"
	"math/bits"

	"github.com/pierrec/lz4/v4"

	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/fault"
)

// An lz4 stream is lz4-java's, not the standard frame. Each block is
//
//	magic   "LZ4Block"
//	token   the method, or-ed with a level: the block holds at most 1 KiB << level
//	stored  int32, bytes of body
//	size    int32, bytes that the body holds
//	check   int32, the low 28 bits of those bytes' XXH32
//	body
//
// with little-endian integers. The last one is stored, and has three zeros.
const (
	lz4Magic      = "LZ4Block"
	lz4HeaderSize = len(lz4Magic) + 1 + 3*4
	lz4Stored     = 0x10
	lz4Compressed = 0x20
	lz4LevelMask  = 0x0f
	lz4LevelBase  = 10
	lz4MaxRatio   = 255 // each further byte of a match's length adds this much
)

type lz4Blocks struct{ compressors *block.Compressors }

func lz4Check(raw []byte) uint32 { return xxh32(raw, 0x9747b28c) & (1<<28 - 1) }

func appendLZ4Header(dst []byte, token byte, stored, size int, check uint32) []byte {
	dst = append(append(dst, lz4Magic...), token)
	dst = binary.LittleEndian.AppendUint32(dst, uint32(stored))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(size))
	return binary.LittleEndian.AppendUint32(dst, check)
}

func (f lz4Blocks) appendStream(dst, raw []byte) ([]byte, error) {
	start, body := len(dst), len(dst)+lz4HeaderSize
	dst, err := f.compressors.Compress(append(dst, make([]byte, lz4HeaderSize)...), raw)
	if err != nil {
		return nil, err
	}
	method, level := byte(lz4Compressed), byte(max(bits.Len(uint(len(raw)-1))-lz4LevelBase, 0))
	if len(dst)-body >= len(raw) {
		method, dst = lz4Stored, append(dst[:body], raw...)
	}
	appendLZ4Header(dst[:start], method|level, len(dst)-body, len(raw), lz4Check(raw))
	return appendLZ4Header(dst, lz4Stored|level, 0, 0, 0), nil
}

func (f lz4Blocks) next(d *decoder) (raw []byte, err error) {
	header, err := d.take(lz4HeaderSize)
	if err != nil {
		return nil, err
	}
	if string(header[:len(lz4Magic)]) != lz4Magic {
		return nil, errNotCodec("lz4")
	}
	token, fields := header[len(lz4Magic)], header[len(lz4Magic)+1:]
	method, most := token&^lz4LevelMask, uint32(1)<<(lz4LevelBase+token&lz4LevelMask)
	stored, size, check := binary.LittleEndian.Uint32(fields), binary.LittleEndian.Uint32(fields[4:]), binary.LittleEndian.Uint32(fields[8:])
	d.unfinished = size > 0
	switch {
	case method == lz4Stored && stored|size|check == 0:
		return nil, nil
	case size == 0 || size > most:
		err = fault.Corrupt("an lz4 block claims %d bytes, where it may have 1 to %d", size, most)
	case method == lz4Stored && stored == size:
		raw, err = d.take(int(size))
	case method == lz4Compressed && stored > size/lz4MaxRatio && stored <= uint32(lz4.CompressBlockBound(int(size))):
		raw, err = d.expand(int(stored), int(size), f.compressors.Decompress)
	default:
		err = fault.Corrupt("an lz4 block of method %#x claims %d bytes in %d", method, size, stored)
	}
	if err == nil && lz4Check(raw) != check {
		return nil, fault.Corrupt("an lz4 block's checksum does not match")
	}
	return raw, err
}
