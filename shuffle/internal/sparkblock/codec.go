// Package sparkblock stores blocks as the streams of Spark's compression codecs.
package sparkblock

import (
	"crypto/aes"
	"errors"
	"fmt"
	"io"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// A streamFormat is what one of Spark's codecs makes of a stream of bytes. Streams concatenate.
type streamFormat interface {
	// appendStream appends a whole stream that holds raw.
	appendStream(dst, raw []byte) ([]byte, error)
	// next consumes some of the decoder's input, and returns what that holds, which may be nothing.
	next(d *decoder) ([]byte, error)
}

// Format returns Spark's form of segments under one of its codecs, encrypted if there is a key.
func Format(budget *memory.Budget, name string, key []byte) (f block.Format, err error) {
	var c streamCodec
	switch name {
	case "lz4":
		c.compressors, err = block.NewCompressors(budget, codec.LZ4)
		c.format = lz4Blocks{c.compressors}
	case "zstd":
		c.compressors, err = block.NewCompressors(budget, codec.Zstd)
		c.format = zstdFrames{c.compressors}
	case "snappy":
		c.format = snappyChunks{}
	case "lzf":
		c.format = lzfChunks{}
	case "none":
		c.format = plainBytes{}
	default:
		err = fmt.Errorf("spark: codec %q is none of lz4, snappy, zstd, lzf and none", name)
	}
	f = block.Format{Codec: c, Layout: record.Sized}
	if err == nil && key != nil {
		f.Cipher, err = aes.NewCipher(key)
	}
	return f, err
}

// A streamCodec stores each block as a stream of its own, so that a segment may end after any block.
type streamCodec struct {
	format      streamFormat
	compressors *block.Compressors // that the format uses, if any
}

func (c streamCodec) NewEncoder(block.Attempt) (block.Encoder, error) {
	if c.compressors != nil {
		c.compressors.Reserve()
	}
	return c, nil
}

func (c streamCodec) Encode(dst, raw []byte, _ block.Place) ([]byte, error) {
	return c.format.appendStream(dst, raw)
}

func (c streamCodec) NewDecoder(mem *memory.Consumer) block.Decoder {
	return &decoder{format: c.format, mem: mem, in: block.NewInput(mem), piece: mem.Portion(512, 4<<10, block.MaxSize)}
}

type decoder struct {
	format streamFormat
	mem    *memory.Consumer
	in     block.Input
	raw    memory.Buffer
	piece  int // how much to return at once, where the format leaves the choice
	// unfinished says that a stream has begun which must reach its end within the segment.
	unfinished bool
	zstd       *zstdStream // once a frame has needed it
}

func (d *decoder) Reset(s block.Segment) error {
	d.in.Reset(s)
	d.unfinished = false
	return nil
}

func (d *decoder) Next() (block.Block, error) {
	for d.in.Left() > 0 || d.unfinished {
		offset := d.in.Offset()
		raw, err := d.format.next(d)
		if errors.Is(err, fault.ErrCorrupt) {
			return block.Block{}, &block.Damage{Partition: d.in.Segment.Partition, Offset: offset, Err: err}
		}
		if err != nil || len(raw) > 0 {
			return block.Block{Bytes: raw}, err
		}
	}
	return block.Block{}, io.EOF
}

func (d *decoder) Close() {
	d.in.Close()
	d.raw.Free()
	if d.zstd != nil {
		d.mem.Work.Charge(-d.zstd.charged)
		d.zstd = nil
	}
}

// take consumes n bytes, which are valid until the input is next used.
func (d *decoder) take(n int) ([]byte, error) {
	p, err := d.in.Peek(n)
	if err == nil {
		d.in.Skip(n)
	}
	return p, err
}

// peekUpTo returns the next n bytes, or all that the segment has left.
func (d *decoder) peekUpTo(n int) ([]byte, error) {
	return d.in.Peek(int(min(int64(n), d.in.Left())))
}

// output returns room for n decoded bytes.
func (d *decoder) output(n int) []byte { return d.mem.Work.Ensure(&d.raw, block.RoundUp(n))[:n] }

// expand consumes stored bytes, and returns the size bytes that they decompress to.
// The caller has checked that so few bytes can hold so many.
func (d *decoder) expand(stored, size int, decompress func(dst, src []byte) error) ([]byte, error) {
	body, err := d.take(stored)
	if err != nil {
		return nil, err
	}
	raw := d.output(size)
	if err := decompress(raw, body); err != nil {
		return nil, fault.Corrupt("%w", err)
	}
	return raw, nil
}

// plainBytes is the format without a codec.
type plainBytes struct{}

func (plainBytes) appendStream(dst, raw []byte) ([]byte, error) { return append(dst, raw...), nil }

func (plainBytes) next(d *decoder) ([]byte, error) {
	return d.take(int(min(d.in.Left(), int64(d.piece))))
}

func errNotCodec(name string) error {
	return fault.Corrupt("no %s header is here: the bytes are damaged, or of another codec or encryption key", name)
}
