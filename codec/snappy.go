package codec

import (
	"slices"

	"github.com/golang/snappy"
	"github.com/klauspost/compress/s2"
)

type snappyCompression struct{}

func (snappyCompression) Name() string                         { return "snappy" }
func (c snappyCompression) NewCompressor() (Compressor, error) { return c, nil }

func (snappyCompression) Compress(dst, src []byte) ([]byte, error) {
	bound := snappy.MaxEncodedLen(len(src))
	if bound < 0 {
		return dst, snappy.ErrTooLarge
	}
	dst = slices.Grow(dst, bound)
	block := snappy.Encode(dst[len(dst):len(dst)+bound], src)
	return dst[:len(dst)+len(block)], nil
}

// Decompress uses s2, which reads Snappy faster.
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
