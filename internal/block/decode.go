package block

import (
	"crypto/cipher"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/sortshuffle/sortshuffle/internal/column"
	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/memory"
)

type nativeDecoder struct {
	native
	in      Input
	aead    cipher.AEAD
	nonce   [nonceSize]byte
	ordinal uint64
	raw     memory.Buffer
	ahead   readAhead
}

// A verified is a block whose body, the rows or the text, is yet to be decompressed if it is shorter than size.
type verified struct {
	pages, body []byte
	size        int
	offset      int64 // in the segment
}

func (b *verified) compressed() bool { return len(b.body) < b.size }

// room returns how much memory the block needs once it is decoded. That is at most MaxSize.
func (b *verified) room() int {
	if b.pages == nil {
		return b.size
	}
	return len(b.pages) + column.Slack + b.size
}

// layOut copies into its room all of the block that is not compressed.
func (b *verified) layOut(room []byte) (decoded Block) {
	decoded.Bytes = room[len(room)-b.size:]
	if b.pages != nil {
		decoded.Pages = room[:copy(room, b.pages)]
	}
	if !b.compressed() {
		copy(decoded.Bytes, b.body)
	}
	return decoded
}

func (n *native) NewDecoder(mem *memory.Consumer) Decoder {
	d := &nativeDecoder{native: *n, in: NewInput(mem)}
	if n.compressors != nil && n.compressors.stateless == nil { // only then does it borrow a state
		d.native = n.forTask()
	}
	return d
}

func (d *nativeDecoder) Reset(s Segment) (err error) {
	d.ahead.close()
	if d.key != nil && (d.aead == nil || s.Attempt != d.in.Segment.Attempt) {
		d.aead, err = newAEAD(d.key, s.Attempt)
	}
	d.in.Reset(s)
	d.ordinal = 0
	return err
}

func (d *nativeDecoder) Next() (Block, error) {
	if d.goesAhead() {
		return d.nextAhead()
	}
	if d.in.Left() == 0 {
		return Block{}, io.EOF
	}
	b, err := d.next()
	if err != nil || b.pages == nil && !b.compressed() {
		return Block{Bytes: b.body}, err
	}
	decoded := b.layOut(d.in.mem.Work.Ensure(&d.raw, RoundUp(b.room()))[:b.room()])
	return decoded, d.decompress(decoded.Bytes, &b)
}

func (d *nativeDecoder) next() (verified, error) {
	offset := d.in.Offset()
	body, rawSize, err := d.verify()
	b := verified{body: body, size: rawSize}
	if err == nil && len(body) > rawSize {
		b, err = splitColumns(body)
	}
	if err == nil && b.compressed() && d.compressors == nil {
		err = fault.Corrupt("a block is compressed, in output without compression")
	}
	if err != nil && errors.Is(err, fault.ErrCorrupt) {
		err = &Damage{Partition: d.in.Segment.Partition, Offset: offset, Err: err}
	}
	b.offset = offset
	return b, err
}

func (d *nativeDecoder) verify() (body []byte, rawSize int, err error) {
	header, err := d.in.Peek(int(min(max(d.in.Left(), fixedSize), maxHeader)))
	if err != nil {
		return nil, 0, err
	}
	rawSize = 1 + int(binary.LittleEndian.Uint16(header[checkSize:]))
	stored := 1 + int(binary.LittleEndian.Uint16(header[checkSize+2:]))
	ordinal, n := binary.Uvarint(header[fixedSize:])
	if n <= 0 || stored > rawSize && rawSize > 1 {
		return nil, 0, fault.Corrupt("the block's header is malformed")
	}
	start := fixedSize + n
	size := start + stored
	if d.aead != nil {
		size += tagSize
	}
	block, err := d.in.Peek(size)
	if err != nil {
		return nil, 0, err
	}
	d.in.Skip(size)
	segment := &d.in.Segment
	if binary.LittleEndian.Uint32(block) != d.check(block, segment.Attempt, segment.Partition) {
		return nil, 0, fault.Corrupt("the block's checksum does not match")
	}
	if !mayFollow(d.ordinal, ordinal) {
		return nil, 0, fault.Corrupt("block %d is out of place after block %d", ordinal/ordinalStep, d.ordinal/ordinalStep)
	}
	d.ordinal = ordinal
	body = block[start:]
	if d.aead != nil {
		nonce := appendNonce(d.nonce[:0], segment.Partition, ordinal)
		if body, err = d.aead.Open(body[:0], nonce, body, block[checkSize:start]); err != nil {
			return nil, 0, fault.Corrupt("the block fails authentication")
		}
	}
	return body, rawSize, nil
}

// decompress does the rest of layOut. It may be called from any goroutine.
func (d *nativeDecoder) decompress(raw []byte, b *verified) error {
	if !b.compressed() {
		return nil
	}
	if err := d.compressors.Decompress(raw, b.body); err != nil {
		return &Damage{Partition: d.in.Segment.Partition, Offset: b.offset, Err: fault.Corrupt("%w", err)}
	}
	return nil
}

func (d *nativeDecoder) Close() {
	d.ahead.close()
	d.in.Close()
	d.raw.Free()
}

// Damage says where in a segment a decoder met a fault.ErrCorrupt.
type Damage struct {
	Partition int
	Offset    int64 // of the block, from the segment's start
	Err       error
}

func (d *Damage) Error() string {
	return fmt.Sprintf("partition %d, at byte %d of its segment: %v", d.Partition, d.Offset, d.Err)
}

func (d *Damage) Unwrap() error { return d.Err }
