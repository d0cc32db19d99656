package codec_test

import (
	"bytes"
	"cmp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
)

var proseBlock = []byte(strings.Repeat("It was the best of times, it was the worst of times. ", 1000))

func compressProse(t *testing.T, c codec.Compression) (codec.Compressor, []byte) {
	t.Helper()
	compressor, err := c.NewCompressor()
	require.NoError(t, err)
	compressed, err := compressor.Compress(nil, proseBlock)
	require.NoError(t, err)
	return compressor, compressed
}

// The names are stored with each output, and the blocks are written by hand from each format's specification.
func TestCompressionsKeepTheirNamesAndReadTheStandardFormats(t *testing.T) {
	const text = "abababab-tail-of-block"
	for name, c := range map[string]struct {
		compression codec.Compression
		block       string
	}{
		"none":   {codec.None, text},
		"lz4":    {codec.LZ4, "\x22ab\x02\x00" + "\xe0-tail-of-block"},
		"snappy": {codec.Snappy, "\x16" + "\x04ab" + "\x09\x02" + "\x34-tail-of-block"},
		"zstd":   {codec.Zstd, "\x28\xb5\x2f\xfd\x20\x16" + "\xb1\x00\x00" + text},
	} {
		assert.Equal(t, name, c.compression.Name())
		compressor, _ := compressProse(t, c.compression)
		got := make([]byte, len(text))
		require.NoError(t, compressor.Decompress(got, []byte(c.block)), name)
		assert.Equal(t, text, string(got), name)
	}
}

func TestAnyZstdLevelReadsAnyOther(t *testing.T) {
	reader, _ := compressProse(t, codec.Zstd)
	for _, level := range []int{1, 3, 7, 22} {
		_, compressed := compressProse(t, codec.ZstdLevel(level))
		got := make([]byte, len(proseBlock))
		require.NoError(t, reader.Decompress(got, compressed))
		assert.Equal(t, proseBlock, got)
		assert.Equal(t, codec.Zstd.Name(), codec.ZstdLevel(level).Name())
	}
	for _, level := range []int{-1, 0, 23} {
		_, err := codec.ZstdLevel(level).NewCompressor()
		assert.ErrorContains(t, err, "from 1 to 22")
	}
}

func TestCompressorsShrinkProseWithoutAllocating(t *testing.T) {
	for _, c := range []codec.Compression{codec.LZ4, codec.Snappy, codec.Zstd} {
		compressor, compressed := compressProse(t, c)
		assert.Less(t, len(compressed), len(proseBlock)/10, c.Name())
		room, raw := make([]byte, 0, 2*len(proseBlock)), make([]byte, len(proseBlock))
		assert.Zero(t, testing.AllocsPerRun(20, func() {
			compressed, err := compressor.Compress(room, proseBlock)
			if err := cmp.Or(err, compressor.Decompress(raw, compressed)); err != nil {
				t.Fatal(err)
			}
		}), c.Name())
	}
}

func TestDecompressWritesNothingPastItsBlock(t *testing.T) {
	for _, c := range []codec.Compression{codec.None, codec.LZ4, codec.Snappy, codec.Zstd} {
		compressor, compressed := compressProse(t, c)
		for _, size := range []int{0, 100, len(proseBlock) - 1, len(proseBlock)} {
			buffer := make([]byte, len(proseBlock)+100)
			err := compressor.Decompress(buffer[:size], compressed)
			assert.Equal(t, size == len(proseBlock), err == nil, "%s into %d bytes: %v", c.Name(), size, err)
			assert.Empty(t, bytes.Trim(buffer[size:], "\x00"), "%s into %d bytes", c.Name(), size)
		}
	}
}
