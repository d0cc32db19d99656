package codec

import (
	"slices"

	"github.com/pierrec/lz4/v4"
)

type lz4Compression struct{}

func (lz4Compression) Name() string                         { return "lz4" }
func (lz4Compression) StateSizes() (writing, reading int64) { return 144 << 10, 0 }
func (lz4Compression) NewCompressor() (Compressor, error)   { return new(lz4Compressor), nil }

type lz4Compressor struct {
	lz4Compression
	state lz4.Compressor
}

func (c *lz4Compressor) Compress(dst, src []byte) ([]byte, error) {
	bound := lz4.CompressBlockBound(len(src)) // with less room, the library may give up without an error
	dst = slices.Grow(dst, bound)
	n, err := c.state.CompressBlock(src, dst[len(dst):len(dst)+bound])
	return dst[:len(dst)+n], err
}

func (lz4Compression) Decompress(dst, src []byte) error {
	n, err := lz4.UncompressBlock(src, dst)
	if err != nil {
		return err
	}
	return checkLength(n, dst)
}
