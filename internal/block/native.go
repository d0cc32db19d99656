package block

import (
	"crypto/cipher"
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/column"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// A native block is
//
//	check    uint32   CRC32C of the rest, continued from the attempt's first four bytes plus the partition
//	raw      uint16   bytes of records, less one
//	stored   uint16   bytes of body, less one; the body is compressed if this is below raw
//	ordinal  uvarint  4 × the block's number in its attempt, + 2 if the next must follow it, + 1 if it must follow the last
//	body
//	tag      16 bytes, if the body is encrypted
//
// with little-endian integers. A raw field of zero, which no other block with so long a body has, marks a body of columns:
//
//	pages    uint16   their size
//	text     uint16   its size; it is compressed if fewer bytes than that follow the pages
//	pages, text
//
// The check ties a block to its attempt and partition, and the ordinal to its
// place. Since the index fixes the segment's length, no block can be dropped, repeated or moved unseen.
const (
	checkSize = 4
	fixedSize = checkSize + 2 + 2
	maxHeader = fixedSize + binary.MaxVarintLen64
	tagSize   = 16
	sizesSize = 2 + 2 // at the start of a body of columns

	minCompressed = 64 // shorter blocks gain nothing
)

type native struct {
	compressors *Compressors // nil for codec.None
	key         []byte
	castagnoli  *crc32.Table
	columns     *chooser    // nil if blocks are written as rows
	plain       func() bool // if set, tells whether to write a block as uncompressed rows
}

// Native returns the library's own format, encrypted if there is a key.
func Native(budget *memory.Budget, compression codec.Compression, key []byte) (f Format, err error) {
	n := &native{key: key, castagnoli: crc32.MakeTable(crc32.Castagnoli)}
	if compression != codec.None {
		n.compressors, err = NewCompressors(budget, compression)
	}
	return Format{Codec: n, Layout: record.Pair}, err
}

// with returns a changed copy of the native format, and any other as it is.
func (f Format) with(change func(*native)) Format {
	if n, ok := f.Codec.(*native); ok {
		changed := *n
		change(&changed)
		f.Codec = &changed
	}
	return f
}

// WithColumns returns the format that stores blocks by a schema's columns where that pays, or never if there is none.
func (f Format) WithColumns(schema *column.Schema) Format {
	return f.with(func(n *native) { n.columns = newChooser(schema, n.compressors != nil) })
}

// PlainWhile returns the format that spends no time on making a block smaller while plain reports true.
func (f Format) PlainWhile(plain func() bool) Format {
	return f.with(func(n *native) { n.plain = plain })
}

// Uncompressed returns the format with neither compression nor columns.
func (f Format) Uncompressed() Format {
	return f.with(func(n *native) { n.compressors, n.columns = nil, nil })
}

func (n *native) check(block []byte, attempt Attempt, partition int) uint32 {
	return crc32.Update(binary.LittleEndian.Uint32(attempt[:])+uint32(partition), n.castagnoli, block[checkSize:])
}

func (n *native) forTask() native {
	own := *n
	own.compressors = n.compressors.forTask()
	return own
}

type nativeEncoder struct {
	native
	attempt Attempt
	aead    cipher.AEAD
}

func (n *native) NewEncoder(attempt Attempt) (Encoder, error) {
	if n.compressors != nil {
		n.compressors.Reserve()
	}
	aead, err := newAEAD(n.key, attempt)
	return &nativeEncoder{n.forTask(), attempt, aead}, err
}

func (e *nativeEncoder) Encode(dst, raw []byte, place Place) (_ []byte, err error) {
	start := len(dst)
	dst = binary.AppendUvarint(append(dst, make([]byte, fixedSize)...), place.Ordinal)
	body, byColumns := len(dst), place.Packed
	switch {
	case e.plain != nil && e.plain():
		dst = append(dst, raw...)
	case place.Packed:
		dst, err = e.appendPacked(dst, raw)
	case !place.Divided && e.columns.considers(raw):
		dst, byColumns, err = e.appendSmaller(dst, raw)
	default:
		dst, err = e.appendCompressed(dst, raw)
	}
	if err != nil {
		return nil, err
	}
	if !byColumns {
		binary.LittleEndian.PutUint16(dst[start+checkSize:], uint16(len(raw)-1))
	}
	binary.LittleEndian.PutUint16(dst[start+checkSize+2:], uint16(len(dst)-body-1))
	if e.aead != nil {
		end := len(dst)
		dst = slices.Grow(dst, tagSize+nonceSize) // the nonce borrows the bytes after the tag
		nonce := appendNonce(dst[end+tagSize:end+tagSize], place.Partition, place.Ordinal)
		dst = dst[:body+len(e.aead.Seal(dst[body:body], nonce, dst[body:end], dst[start+checkSize:body]))]
	}
	binary.LittleEndian.PutUint32(dst[start:], e.check(dst[start:], e.attempt, place.Partition))
	return dst, nil
}

// appendCompressed appends raw as it is, unless compressing makes it shorter.
func (n *native) appendCompressed(dst, raw []byte) (_ []byte, err error) {
	start := len(dst)
	if n.compressors != nil && len(raw) >= minCompressed {
		if dst, err = n.compressors.Compress(dst, raw); err != nil {
			return nil, err
		}
	}
	if stored := len(dst) - start; stored <= 0 || stored >= len(raw) {
		dst = append(dst[:start], raw...)
	}
	return dst, nil
}
