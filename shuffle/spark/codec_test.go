package spark_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/internal/sparkblock"
	"github.com/sortshuffle/sortshuffle/shuffle/spark"
)

const (
	snappyHeader = "\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01"
	zstdMagic    = "\x28\xb5\x2f\xfd"
)

// A driver runs one codec's encoder and decoder without a shuffle.
type driver struct{ block.Codec }

func newDriver(codec spark.Codec) driver {
	return driver{must(sparkblock.Format(memory.NewBudget(64<<20), string(codec), nil)).Codec}
}

func (f driver) encode(raw []byte) (stored []byte) {
	encoder := must(f.NewEncoder(block.Attempt{}))
	for piece := range slices.Chunk(raw, block.MaxSize) {
		stored = must(encoder.Encode(stored, piece, block.Place{}))
	}
	return stored
}

func (f driver) decode(t testing.TB, stored []byte) ([]byte, error) {
	var raw bytes.Buffer
	_, err := f.stream(t, &raw, bytes.NewReader(stored), len(stored))
	return raw.Bytes(), err
}

// stream returns the most that the decoder held of the budget, and requires that it gives all back.
func (f driver) stream(t testing.TB, w io.Writer, stored io.Reader, length int) (peak int64, err error) {
	budget := memory.NewBudget(64 << 20)
	decoder := f.NewDecoder(budget.Open(nil))
	err = decoder.Reset(block.Segment{Reader: stored, Length: int64(length)})
	for err == nil {
		var next block.Block
		if next, err = decoder.Next(); err == nil {
			_, err = w.Write(next.Bytes)
		}
	}
	decoder.Close()
	require.Zero(t, budget.Usage().Reserved)
	return budget.Usage().Peak, record.Ended(err)
}

// sample returns bytes that compress to about half.
func sample(n int) []byte {
	random, raw := rand.New(rand.NewPCG(1, 2)), make([]byte, 0, n+32)
	for len(raw) < n {
		raw = fmt.Appendf(raw, "a common part %x", random.Uint64())
	}
	return raw[:n]
}

// zstdStream compresses as Spark does: to one frame that states a window and no size.
func zstdStream(t testing.TB, raw []byte, window int, options ...zstd.EOption) []byte {
	var stored bytes.Buffer
	w := must(zstd.NewWriter(&stored, append(options, zstd.WithWindowSize(window), zstd.WithEncoderConcurrency(1))...))
	must(w.Write(raw))
	require.NoError(t, errors.Join(w.Flush(), w.Close()))
	return stored.Bytes()
}

func lz4Header(token byte, stored, size, check uint32) string {
	return string(must(binary.Append(append([]byte("LZ4Block"), token), binary.LittleEndian, []uint32{stored, size, check})))
}

func allocatedBy(f func()) int64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int64(after.TotalAlloc - before.TotalAlloc)
}

func TestStreamsOfEverySizeRoundTripAndConcatenate(t *testing.T) {
	noise := make([]byte, 2*block.MaxSize+1)
	must(rand.NewChaCha8([32]byte{}).Read(noise))
	for _, codec := range codecs {
		f := newDriver(codec)
		var want, stored []byte
		for _, source := range [][]byte{noise, sample(len(noise)), make([]byte, len(noise))} {
			for _, n := range []int{1, 15, 16, 17, 255, 256, 1024, 1025, block.MaxSize - 1, block.MaxSize, len(noise)} {
				want, stored = append(want, source[:n]...), append(stored, f.encode(source[:n])...)
			}
		}
		assert.Equal(t, want, must(f.decode(t, stored)), codec)
	}
}

func TestStreamsSpelledByHandAreRead(t *testing.T) {
	for _, c := range []struct {
		codec        spark.Codec
		stored, want string
	}{
		{spark.LZ4, lz4Header(0x15, 0, 0, 0), ""},
		{spark.Snappy, snappyHeader, ""},
		{spark.Snappy, snappyHeader + snappyHeader + "\x00\x00\x00\x04\x02\x04hi" + "\x00\x00\x00\x03\x01\x00!", "hi!"},
		{spark.Zstd, zstdMagic + "\x20\x00" + "\x01\x00\x00", ""},
		{spark.Zstd, zstdMagic + "\x00\x48" + "\x10\x00\x00hi" + "\x1a\x00\x00!" + "\x01\x00\x00", "hi!!!"},
		{spark.LZF, "ZV\x00\x00\x00" + "ZV\x00\x00\x02hi", "hi"},
		{spark.LZF, "ZV\x01\x00\x08\x00\x10" + "\x01ab" + "\x20\x01" + "\xe0\x02\x00", "ababa" + strings.Repeat("a", 11)},
	} {
		raw, err := newDriver(c.codec).decode(t, []byte(c.stored))
		assert.NoError(t, err, "%q", c.stored)
		assert.Equal(t, c.want, string(raw))
	}
}

func TestMalformedStreamsAreCorruptAndCostLittleMemory(t *testing.T) {
	for _, c := range []struct {
		codec         spark.Codec
		stored, cause string
	}{
		{spark.LZ4, snappyHeader + snappyHeader, "no lz4 header"},
		{spark.LZ4, lz4Header(0x2f, 1, 32<<20, 0) + "x", "claims 33554432 bytes in 1"},
		{spark.LZ4, lz4Header(0x2f, 1<<32-1, 100, 0), "claims 100 bytes in 4294967295"},
		{spark.LZ4, lz4Header(0x1f, 32<<20, 32<<20, 0), "past the end"},
		{spark.LZ4, lz4Header(0x10, 1025, 1025, 0), "may have 1 to 1024"},
		{spark.LZ4, lz4Header(0x10, 0, 0, 1), "claims 0 bytes"},
		{spark.LZ4, lz4Header(0x30, 1, 1, 0) + "x", "method 0x30"},
		{spark.LZ4, lz4Header(0x10, 1, 1, 0) + "x", "checksum"},
		{spark.Snappy, "\x00\x00\x00\x03\x01\x00!", "no snappy header"},
		{spark.Snappy, snappyHeader + "\x00\x00", "ends inside"},
		{spark.Snappy, snappyHeader + "\x00\x00\x00\x05\x80\x80\x80\x40\x00", "claims 134217728 bytes in 5"},
		{spark.Snappy, snappyHeader + "\xff\xff\xff\xff\x01\x00!", "claims 1 bytes in 4294967295"},
		{spark.Zstd, lz4Header(0x15, 0, 0, 0), "no zstd header"},
		{spark.Zstd, zstdMagic + "\x00\xf8" + "\x01\x00\x00", "claims a window"},
		{spark.Zstd, zstdMagic + "\x00\x88" + "\x10\x00\x00hi", "past the end"},
		{spark.Zstd, zstdMagic + "\xa0\x00\x00\x00\x08" + "\x11\x00\x00hi", "its blocks hold at most"},
		{spark.Zstd, zstdMagic + "\x00\x48" + "\x15\x00\x00hi", "zstd:"},
		{spark.LZF, "ZV\x02\x00\x00", "no lzf header"},
		{spark.LZF, "ZV\x01\x00\x02\x00\x03" + "\x20\x00", "malformed"},
		{spark.LZF, "ZV\x01\x00\x02\x00\x02" + "\x01a", "malformed"},
		{spark.LZF, "ZV\x01\x00\x02\x00\x02" + "\x00a", "malformed"},
		{spark.LZF, "ZV\x01\x00\x04\x00\x0a" + "\x00a\xe0\x00", "malformed"},
	} {
		f := newDriver(c.codec)
		var err error
		assert.Less(t, allocatedBy(func() { _, err = f.decode(t, []byte(c.stored)) }), int64(2<<20), c.cause)
		assert.ErrorIs(t, err, shuffle.ErrCorrupt, c.cause)
		assert.ErrorContains(t, err, c.cause)
	}
}

func TestStreamThatIsCutShortIsCorrupt(t *testing.T) {
	raw := sample(300)
	check := func(codec spark.Codec, stored []byte, from int) {
		f := newDriver(codec)
		for n := from; n < len(stored); n++ {
			_, err := f.decode(t, stored[:n])
			require.ErrorIs(t, err, shuffle.ErrCorrupt, "%s, cut to %d of %d bytes", codec, n, len(stored))
		}
	}
	for codec, from := range map[spark.Codec]int{spark.LZ4: 1, spark.Zstd: 1, spark.LZF: 1, spark.Snappy: len(snappyHeader) + 1} {
		check(codec, newDriver(codec).encode(raw), from)
	}
	check(spark.Zstd, zstdStream(t, raw, 512<<10), 1)
}

func TestNoFlippedBitChangesWhatLZ4Gives(t *testing.T) {
	f, raw := newDriver(spark.LZ4), sample(300)
	stored := f.encode(raw)
	for bit := range 8 * len(stored) {
		damaged := bytes.Clone(stored)
		damaged[bit/8] ^= 1 << (bit % 8)
		if got, err := f.decode(t, damaged); err != nil {
			require.ErrorIs(t, err, shuffle.ErrCorrupt)
		} else {
			require.Equal(t, raw, got, "bit %d", bit)
		}
	}
}

func TestFailureToReadIsNeitherDamageNorTheEnd(t *testing.T) {
	raw, errDisk := sample(1<<20), errors.New("the disk fails")
	check := func(codec spark.Codec, stored []byte) {
		for failure, want := range map[error]error{errDisk: errDisk, io.EOF: io.ErrUnexpectedEOF} {
			failing := io.MultiReader(bytes.NewReader(stored[:len(stored)-1]), iotest.ErrReader(failure))
			_, err := newDriver(codec).stream(t, io.Discard, failing, len(stored))
			assert.ErrorIs(t, err, want, codec)
			assert.NotErrorIs(t, err, shuffle.ErrCorrupt, codec)
		}
	}
	for _, codec := range codecs {
		check(codec, newDriver(codec).encode(raw))
	}
	check(spark.Zstd, zstdStream(t, raw, 512<<10))
}

func TestZstdFramesOfAnyWindowAreReadWithinWhatIsCharged(t *testing.T) {
	f := newDriver(spark.Zstd)
	for _, c := range []struct{ size, window, most int }{
		{100, 1 << 10, 128 << 10}, {100, 32 << 20, 1 << 20}, {300 << 10, 32 << 20, 3 << 20},
		{3 << 20, 512 << 10, 2 << 20}, {3 << 20, 2 << 20, 5 << 20}, {3 << 20, 8 << 20, 11 << 20},
	} {
		raw := sample(c.size)
		stored := slices.Repeat(zstdStream(t, raw, c.window, zstd.WithEncoderCRC(c.size == 100), zstd.WithEncoderLevel(zstd.SpeedFastest)), 2)
		require.True(t, bytes.Equal(slices.Repeat(raw, 2), must(f.decode(t, stored))), "%+v", c)
		var peak int64
		allocated := allocatedBy(func() { peak = must(f.stream(t, io.Discard, bytes.NewReader(stored), len(stored))) })
		assert.Less(t, peak, int64(c.most), "%+v", c)
		assert.LessOrEqual(t, allocated, peak*5/4, "%+v", c) // some of it is garbage
	}
}

// A limitedWriter stops a fuzzed stream that rightly holds far more than it takes.
type limitedWriter struct{ left int }

func (w *limitedWriter) Write(p []byte) (int, error) {
	if w.left -= len(p); w.left < 0 {
		return 0, io.ErrShortWrite
	}
	return len(p), nil
}

// fuzzCodec starts from Spark's own segments.
func fuzzCodec(f *testing.F, codec spark.Codec) {
	made, driver := madeBySpark(), newDriver(codec)
	s := made.Shuffles[slices.IndexFunc(made.Shuffles, func(s exchanged) bool { return s.Codec == codec })]
	store := openStore(f, made.dirs(f, s)...)
	output := must(store.Stat(must(store.List())[2], true))
	require.NoError(f, output.Each(func(segment index.Segment) error {
		stored := make([]byte, segment.Length)
		defer func() { f.Add(stored) }()
		_, err := output.Data.ReadAt(stored, segment.Offset)
		return err
	}))
	f.Add(driver.encode(sample(300)))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, err := driver.stream(t, &limitedWriter{4 << 20}, bytes.NewReader(data), len(data))
		if err != nil && !errors.Is(err, io.ErrShortWrite) {
			require.ErrorIs(t, err, shuffle.ErrCorrupt)
		}
		require.True(t, bytes.Equal(data, must(driver.decode(t, driver.encode(data)))))
	})
}

func FuzzLZ4(f *testing.F)    { fuzzCodec(f, spark.LZ4) }
func FuzzSnappy(f *testing.F) { fuzzCodec(f, spark.Snappy) }
func FuzzZstd(f *testing.F)   { fuzzCodec(f, spark.Zstd) }
func FuzzLZF(f *testing.F)    { fuzzCodec(f, spark.LZF) }
