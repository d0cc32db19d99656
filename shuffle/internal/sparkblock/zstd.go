package sparkblock

import (
	"cmp"
	"io"
	"math/bits"

	"github.com/klauspost/compress/zstd"

	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// A zstd stream is a standard frame (RFC 8878). Ours hold one block and state its size. Spark's hold a whole
// segment and state only a window, so they are decoded piece by piece.
const (
	zstdWindowAt        = 5 // the window descriptor's place in a frame
	zstdBlockHeaderSize = 3
	zstdChecksumSize    = 4
	zstdMaxBlock        = 128 << 10
	zstdMaxWindow       = 128 << 20 // that of level 22
	zstdTrustedRatio    = 64        // a window this many times its frame's stored size is taken as claimed
)

type zstdFrames struct{ compressors *block.Compressors }

func (f zstdFrames) appendStream(dst, raw []byte) ([]byte, error) {
	return f.compressors.Compress(dst, raw)
}

func (f zstdFrames) next(d *decoder) ([]byte, error) {
	if d.unfinished {
		return d.zstd.next(d)
	}
	head, err := d.peekUpTo(zstd.HeaderMaxSize)
	if err != nil {
		return nil, err
	}
	var h zstd.Header
	if h.Decode(head) != nil || !h.FirstBlock.OK {
		return nil, errNotCodec("zstd")
	}
	if h.FirstBlock.Last && h.HasFCS && h.FrameContentSize <= block.MaxSize && h.FirstBlock.CompressedSize <= zstdMaxBlock {
		stored := h.HeaderSize + zstdBlockHeaderSize + h.FirstBlock.CompressedSize + zstdTrailerSize(&h)
		return d.expand(stored, int(h.FrameContentSize), f.compressors.Decompress)
	}
	if d.zstd == nil {
		d.zstd = new(zstdStream)
	}
	d.unfinished = true
	return nil, d.zstd.begin(d, &h)
}

func zstdTrailerSize(h *zstd.Header) int {
	if h.HasCheckSum {
		return zstdChecksumSize
	}
	return 0
}

// parseZstdBlock returns the bytes that a block takes with its header, and whether it ends its frame.
func parseZstdBlock(header []byte) (stored int, last bool) {
	const repeatedByte = 1
	word := int(header[0]) | int(header[1])<<8 | int(header[2])<<16
	if stored = word >> 3; word>>1&3 == repeatedByte {
		stored = 1
	}
	return zstdBlockHeaderSize + stored, word&1 == 1
}

// A zstdStream decodes frames of any length, one at a time.
type zstdStream struct {
	decoder *zstd.Decoder
	frame   zstdFrame
	charged int64 // to the task, for what the decoder allocates
}

func (s *zstdStream) begin(d *decoder, h *zstd.Header) error {
	window, err := fitZstdWindow(d, h)
	if err != nil {
		return err
	}
	// The library keeps up to two windows of history, three buffers of a block, and its tables.
	if need := int64(window + min(window, 2<<20) + 3*min(window, zstdMaxBlock) + 32<<10); need > s.charged {
		d.mem.Work.Charge(need - s.charged)
		s.charged = need
	}
	s.frame = zstdFrame{in: &d.in, piece: d.piece, left: h.HeaderSize, trailer: zstdTrailerSize(h)}
	if s.decoder != nil {
		return s.decoder.Reset(&s.frame)
	}
	// With a concurrency of one it starts no goroutine, and so needs no closing.
	s.decoder, err = zstd.NewReader(&s.frame, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(zstdMaxWindow))
	return err
}

// fitZstdWindow returns the next frame's window. The library allocates whatever a header claims,
// so the header of a short frame is first changed to claim no more than its blocks can fill.
func fitZstdWindow(d *decoder, h *zstd.Header) (int, error) {
	claimed := h.WindowSize
	if h.SingleSegment {
		claimed = h.FrameContentSize
	}
	if claimed > zstdMaxWindow {
		return 0, fault.Corrupt("a zstd frame claims a window of %d bytes", claimed)
	}
	window := int(claimed)
	if window <= zstdMaxBlock {
		return window, nil
	}
	ahead, err := d.peekUpTo(window / zstdTrustedRatio)
	if err != nil {
		return 0, err
	}
	most, end, last := 0, h.HeaderSize, false
	for !last && most < window && end+zstdBlockHeaderSize <= len(ahead) {
		var stored int
		if stored, last = parseZstdBlock(ahead[end:]); stored > zstdBlockHeaderSize {
			most += zstdMaxBlock
		}
		end += stored
	}
	exponent := bits.Len(uint(max(most, zstd.MinWindowSize) - 1))
	switch {
	case 1<<exponent >= window, !last && len(ahead) == window/zstdTrustedRatio:
		return window, nil
	case h.SingleSegment:
		return 0, fault.Corrupt("a zstd frame claims %d bytes, and its blocks hold at most %d", claimed, most)
	}
	ahead[zstdWindowAt] = byte(exponent-10) << 3
	return 1 << exponent, nil
}

func (s *zstdStream) next(d *decoder) ([]byte, error) {
	raw := d.output(d.piece)
	n, err := s.decoder.Read(raw)
	if d.unfinished = err == nil; record.Ended(err) != nil || s.frame.err != nil {
		return nil, cmp.Or(s.frame.err, fault.Corrupt("zstd: %v", err))
	}
	return raw[:n], nil
}

// A zstdFrame reads one frame and no further, so that the library never meets a header that was not checked.
type zstdFrame struct {
	in      *block.Input
	piece   int
	left    int // of the current header or block
	last    bool
	trailer int
	err     error // the input's own, which the library would pass off as damage or as the end
}

func (f *zstdFrame) Read(p []byte) (int, error) {
	var ahead []byte
	if f.left == 0 {
		if f.last {
			return 0, io.EOF
		}
		if ahead, f.err = f.in.Peek(zstdBlockHeaderSize); f.err != nil {
			return 0, f.err
		}
		if f.left, f.last = parseZstdBlock(ahead); f.last {
			f.left += f.trailer
		}
	}
	if ahead, f.err = f.in.Peek(min(len(p), f.left, f.piece)); f.err != nil {
		return 0, f.err
	}
	f.in.Skip(len(ahead))
	f.left -= len(ahead)
	return copy(p, ahead), nil
}
