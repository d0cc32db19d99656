package codec

import "fmt"

// A Compression is a way to compress blocks. Each block is compressed alone and takes at most 64 KiB;
// one that does not shrink is stored as it is.
type Compression interface {
	// Name identifies the stored format. Output is read only with a Compression of the same name.
	Name() string
	// NewCompressor may be called from several goroutines. A shuffle keeps about one Compressor per core.
	NewCompressor() (Compressor, error)
}

// A Compressor is used by one goroutine at a time, and keeps none of the slices that it is given.
// That goroutine may be the library's own, so a Compressor must not end its task or close its manager, which wait for it.
type Compressor interface {
	// Compress appends the compressed form of src to dst.
	Compress(dst, src []byte) ([]byte, error)
	// Decompress fills dst, or returns an error if src does not hold exactly len(dst) bytes.
	Decompress(dst, src []byte) error
}

// The built-in compressions.
var (
	// LZ4 is the default, and the fastest to read.
	LZ4 Compression = lz4Compression{}
	// Snappy is about as fast to write as LZ4, and half as fast to read.
	Snappy Compression = snappyCompression{}
	// Zstd is ZstdLevel(1): smaller output, at a third of the speed.
	Zstd = ZstdLevel(1)
	// None uses no compressor. Numbers are still packed.
	None Compression = noCompression{}
)

type noCompression struct{}

func (noCompression) Name() string                             { return "none" }
func (c noCompression) NewCompressor() (Compressor, error)     { return c, nil }
func (noCompression) Compress(dst, src []byte) ([]byte, error) { return append(dst, src...), nil }

func (noCompression) Decompress(dst, src []byte) error {
	copy(dst, src)
	return checkLength(len(src), dst)
}

func checkLength(n int, dst []byte) error {
	if n != len(dst) {
		return fmt.Errorf("the block holds %d bytes, not %d", n, len(dst))
	}
	return nil
}
