package block

import (
	"crypto/cipher"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/memory"
)

type nativeDecoder struct {
	*native
	in      Input
	aead    cipher.AEAD
	nonce   [nonceSize]byte
	ordinal uint64
	raw     memory.Buffer
}

func (n *native) NewDecoder(task *memory.Task) Decoder {
	return &nativeDecoder{native: n, in: NewInput(task)}
}

func (d *nativeDecoder) Reset(s Segment) (err error) {
	if d.aead == nil || s.Attempt != d.in.Segment.Attempt {
		d.aead, err = newAEAD(d.key, s.Attempt)
	}
	d.in.Reset(s)
	d.ordinal = 0
	return err
}

func (d *nativeDecoder) Next() ([]byte, error) {
	if d.in.Left() == 0 {
		return nil, io.EOF
	}
	offset := d.in.Offset()
	raw, err := d.decode()
	if err != nil && errors.Is(err, fault.ErrCorrupt) {
		return nil, &Damage{Partition: d.in.Segment.Partition, Offset: offset, Err: err}
	}
	return raw, err
}

func (d *nativeDecoder) decode() ([]byte, error) {
	header, err := d.in.Peek(int(min(max(d.in.Left(), fixedSize), maxHeader)))
	if err != nil {
		return nil, err
	}
	rawSize := 1 + int(binary.LittleEndian.Uint16(header[checkSize:]))
	stored := 1 + int(binary.LittleEndian.Uint16(header[checkSize+2:]))
	ordinal, n := binary.Uvarint(header[fixedSize:])
	if n <= 0 || stored > rawSize {
		return nil, fault.Corrupt("the block's header is malformed")
	}
	start := fixedSize + n
	size := start + stored
	if d.aead != nil {
		size += tagSize
	}
	block, err := d.in.Peek(size)
	if err != nil {
		return nil, err
	}
	d.in.Skip(size)
	segment := &d.in.Segment
	if binary.LittleEndian.Uint32(block) != d.check(block, segment.Attempt, segment.Partition) {
		return nil, fault.Corrupt("the block's checksum does not match")
	}
	if !mayFollow(d.ordinal, ordinal) {
		return nil, fault.Corrupt("block %d is out of place after block %d", ordinal/ordinalStep, d.ordinal/ordinalStep)
	}
	d.ordinal = ordinal
	body := block[start:]
	if d.aead != nil {
		nonce := appendNonce(d.nonce[:0], segment.Partition, ordinal)
		if body, err = d.aead.Open(body[:0], nonce, body, block[checkSize:start]); err != nil {
			return nil, fault.Corrupt("the block fails authentication")
		}
	}
	if stored == rawSize {
		return body, nil
	}
	return d.decompress(body, rawSize)
}

func (d *nativeDecoder) decompress(body []byte, size int) ([]byte, error) {
	if d.compressors == nil {
		return nil, fault.Corrupt("a block is compressed, in output without compression")
	}
	raw := d.in.task.Work.Ensure(&d.raw, RoundUp(size))[:size]
	if err := d.compressors.Decompress(raw, body); err != nil {
		return nil, fault.Corrupt("%w", err)
	}
	return raw, nil
}

func (d *nativeDecoder) Close() {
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
