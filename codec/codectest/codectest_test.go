package codectest_test

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/codec/codectest"
)

var decimal = codec.Funcs("decimal",
	func(dst []byte, v int) ([]byte, error) { return strconv.AppendInt(dst, int64(v), 10), nil },
	func(src []byte) (int, error) { return strconv.Atoi(string(src)) })

// Decimal digits make a good key, but do not sort as the numbers do.
func ExampleTestKey() {
	fmt.Println(codectest.TestKey(decimal.DeclareCanonical(), cmp.Compare, 9, 10))
	fmt.Println(codectest.TestKey(decimal.DeclareOrdered(), cmp.Compare, 9, 10))
	// Output:
	// <nil>
	// codectest: not ordered: 9 is less than 10, but they are encoded as 39 and 3130
}

func ExampleTestCompression() {
	fmt.Println(codectest.TestCompression(codec.LZ4))
	// Output: <nil>
}

func TestFaultySerializersAreCaught(t *testing.T) {
	type (
		appendFunc = func(dst, v []byte) ([]byte, error)
		decodeFunc = func(src []byte) ([]byte, error)
	)
	var kept, scratch []byte
	goodAppend, goodDecode := codec.Bytes.Append, codec.Bytes.Decode
	for want, faulty := range map[string]struct {
		appendTo appendFunc
		decode   decodeFunc
	}{
		"needs a name":  {nil, nil},
		"comes back as": {func(dst, v []byte) ([]byte, error) { return append(dst, v[1:]...), nil }, goodDecode},
		"a buffer is kept": {func(dst, v []byte) ([]byte, error) {
			clear(kept)
			kept = append(dst, v...)
			return kept, nil
		}, goodDecode},
		"shares memory": {goodAppend, func(src []byte) ([]byte, error) {
			scratch = append(scratch[:0], src...)
			return scratch, nil
		}},
		"of 3 bytes: panic": {goodAppend, func(src []byte) ([]byte, error) { return []byte{src[0], src[1], src[2]}, nil }},
	} {
		s := codec.Funcs("faulty", faulty.appendTo, faulty.decode)
		assert.ErrorContains(t, codectest.TestSerializer(s, nil, []byte("one"), []byte("two")), want)
	}
}

func TestAppendThatIgnoresItsBufferIsHarmless(t *testing.T) {
	s := codec.Funcs("resetting", func(dst, v []byte) ([]byte, error) { return append(dst[:0], v...), nil }, codec.Bytes.Decode)
	assert.NoError(t, codectest.TestSerializer(s, nil, []byte("one"), []byte("two")))
}

func TestKeysThatAreNotCanonicalAreCaught(t *testing.T) {
	ignoringCase := func(a, b string) int { return strings.Compare(strings.ToLower(a), strings.ToLower(b)) }
	assert.ErrorContains(t, codectest.TestKey(codec.String, ignoringCase, "a", "A"), "not canonical")
	assert.ErrorContains(t, codectest.TestKey(decimal, cmp.Compare, 1), "DeclareCanonical")
}

func TestCheckingNothingIsAnError(t *testing.T) {
	assert.Error(t, codectest.TestSerializer(codec.Int, nil))
	assert.Error(t, codectest.TestKey(codec.Int, nil, 1))
	assert.Error(t, codectest.TestCompression(nil))
}

// fake stores blocks as they are, unless told otherwise.
type fake struct {
	compress   func(dst, src []byte) ([]byte, error)
	decompress func(dst, src []byte) error
}

func (fake) Name() string                               { return "fake" }
func (f fake) NewCompressor() (codec.Compressor, error) { return f, nil }
func (f fake) Compress(dst, src []byte) ([]byte, error) { return f.compress(dst, src) }
func (f fake) Decompress(dst, src []byte) error         { return f.decompress(dst, src) }

func TestFaultyCompressionsAreCaught(t *testing.T) {
	good, err := codec.None.NewCompressor()
	assert.NoError(t, err)
	var kept []byte
	for want, faulty := range map[string]fake{
		"already in dst": {func(_, src []byte) ([]byte, error) { return bytes.Clone(src), nil }, good.Decompress},
		"src is changed": {func(dst, src []byte) ([]byte, error) {
			defer clear(src)
			return good.Compress(dst, src)
		}, good.Decompress},
		"a buffer is kept": {good.Compress, func(dst, src []byte) error {
			clear(kept)
			kept = dst
			return good.Decompress(dst, src)
		}},
		"comes back changed": {good.Compress, func(dst, src []byte) error { return good.Decompress(bytes.Clone(dst), src) }},
		"wrong length":       {good.Compress, func(dst, src []byte) error { copy(dst, src); return nil }},
	} {
		assert.ErrorContains(t, codectest.TestCompression(faulty), want)
	}
}

func TestBuiltInCompressionsPass(t *testing.T) {
	for _, c := range []codec.Compression{codec.None, codec.Snappy, codec.Zstd} {
		assert.NoError(t, codectest.TestCompression(c), c.Name())
	}
}
