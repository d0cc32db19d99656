package codec

import (
	"fmt"
	"slices"

	"github.com/klauspost/compress/zstd"
)

// ZstdLevel returns Zstandard at a level from 1, the fastest, to 22. Any level reads the output of any other.
func ZstdLevel(level int) Compression { return zstdCompression{level} }

type zstdCompression struct{ level int }

func (zstdCompression) Name() string { return "zstd" }

// StateSizes are measured on the library's four encoders, and on its decoder.
func (z zstdCompression) StateSizes() (writing, reading int64) {
	encoders := [...]int64{
		zstd.SpeedFastest: 384 << 10, zstd.SpeedDefault: 1536 << 10, zstd.SpeedBetterCompression: 5 << 20, zstd.SpeedBestCompression: 35 << 20,
	}
	return encoders[zstd.EncoderLevelFromZstd(z.level)], 256 << 10
}

// NewCompressor overrides the library's defaults, which take memory for each core and trust a frame's claims.
func (z zstdCompression) NewCompressor() (Compressor, error) {
	if z.level < 1 || z.level > 22 {
		return nil, fmt.Errorf("zstd level %d is not from 1 to 22", z.level)
	}
	encoder, err := zstd.NewWriter(nil,
		zstd.WithEncoderLevel(zstd.EncoderLevelFromZstd(z.level)),
		zstd.WithEncoderConcurrency(1),
		zstd.WithWindowSize(64<<10),
		zstd.WithLowerEncoderMem(true),
		zstd.WithEncoderCRC(false))
	if err != nil {
		return nil, err
	}
	decoder, err := zstd.NewReader(nil,
		zstd.WithDecoderConcurrency(1),
		zstd.WithDecoderMaxWindow(1<<20),
		zstd.WithDecodeAllCapLimit(true))
	if err != nil {
		return nil, err
	}
	return &zstdCompressor{encoder: encoder, decoder: decoder}, nil
}

type zstdCompressor struct {
	encoder *zstd.Encoder
	decoder *zstd.Decoder
	scratch []byte
}

func (c *zstdCompressor) Compress(dst, src []byte) ([]byte, error) {
	return c.encoder.EncodeAll(src, dst), nil
}

func (c *zstdCompressor) Decompress(dst, src []byte) error {
	const slack = 64 // with room to overrun, the decoder copies in whole words
	c.scratch = slices.Grow(c.scratch[:0], len(dst)+slack)
	out, err := c.decoder.DecodeAll(src, c.scratch[:0:len(dst)+slack])
	if err != nil {
		return err
	}
	copy(dst, out)
	return checkLength(len(out), dst)
}
