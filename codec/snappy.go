package codec

import (
	"slices"

	"github.com/klauspost/compress/s2"
)

// snappyCompression writes standard Snappy blocks through s2, which makes them smaller and reads them faster.
type snappyCompression struct{}

func (snappyCompression) Name() string                         { return "snappy" }
func (snappyCompression) StateSizes() (writing, reading int64) { return 64 << 10, 0 }
func (c snappyCompression) NewCompressor() (Compressor, error) { return c, nil }

func (snappyCompression) Compress(dst, src []byte) ([]byte, error) {
	bound := s2.MaxEncodedLen(len(src))
	if bound < 0 {
		return dst, s2.ErrTooLarge
	}
	dst = slices.Grow(dst, bound)
	block := s2.EncodeSnappy(dst[len(dst):len(dst)+bound], src)
	return dst[:len(dst)+len(block)], nil
}

func (snappyCompression) Decompress(dst, src []byte) error {
	n, err := s2.DecodedLen(src)
	if err != nil {
		return err
	}
	if err := checkLength(n, dst); err != nil { // the decoder would allocate whatever src claims
		return err
	}
	_, err = s2.Decode(dst, src)
	return err
}
