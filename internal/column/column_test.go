package column_test

import (
	"bytes"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/column"
	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

type (
	everything struct {
		Bool    bool
		Int8    int8
		Int64   int64
		Uint16  uint16
		Uint64  uint64
		Float32 float32
		Float64 float64
		Text    string
		Word    string
		Time    time.Time
		Falling int32 `shuffle:"desc"`
		Pair    [2]int32
		Token   [3]byte
		Bytes   []byte
		Slice   []string
		Address netip.Addr
		Skipped func() `shuffle:"-"`
		Nested  *nested
	}
	nested struct {
		Text string
		When *time.Time
		Next *nested
	}
)

// A source draws values whose spread is the same throughout a block, and differs between blocks.
type source struct {
	*rand.Rand
	width, shift, choices int
	least                 uint64
}

func newSource(seed uint64) source {
	rng := rand.New(rand.NewPCG(seed, 0))
	return source{rng, int(seed % 65), rng.IntN(3) * rng.IntN(20), 1 + rng.IntN(1+rng.IntN(400)), rng.Uint64() >> rng.IntN(64)}
}

func (s source) number() uint64 {
	drawn := s.Uint64()
	if s.choices < 100 {
		drawn = uint64(s.IntN(s.choices)) * 0x9e3779b97f4a7c15
	}
	return s.least + drawn>>(64-s.width)<<s.shift
}

func (s source) text() string {
	n := s.IntN(s.choices)
	return strings.Repeat("x", n%(1+s.width/2)) + strconv.Itoa(n)[:n%2]
}

func (s source) time() time.Time {
	return time.Unix(int64(s.number()>>30), int64(s.IntN(s.choices))).In([]*time.Location{time.UTC, time.FixedZone("", -1800)}[s.IntN(2)])
}

func (s source) nested() *nested {
	if s.IntN(3) == 0 {
		return nil
	}
	n := &nested{Text: s.text(), Next: s.nested()}
	if s.IntN(2) == 0 {
		n.When = new(s.time())
	}
	return n
}

func (s source) everything() everything {
	return everything{
		s.IntN(2) == 0, int8(s.number()), int64(s.number()), uint16(s.number()), s.number(), float32(s.number()), -float64(s.number()),
		s.text(), strconv.Itoa(s.IntN(3)), s.time(), int32(s.number()), [2]int32{int32(s.number()), 4}, [3]byte{0, byte(s.number())},
		[][]byte{nil, {}, {0, 1}}[s.IntN(3)], []string{s.text()}, netip.AddrFrom4([4]byte{10, 0, 0, byte(s.number())}), nil, s.nested(),
	}
}

// A block is some records, as rows and as columns.
type block struct {
	schema      column.Schema
	framed      []byte
	pages, text []byte
}

func encodeBlock[K, V any](t testing.TB, key codec.Serializer[K], value codec.Serializer[V], keys []K, values []V) (b block) {
	b.schema = column.Schema{Key: column.TypeOf[K](key.Name()), Value: column.TypeOf[V](value.Name())}
	for i := range keys {
		k, _ := key.Append(nil, keys[i])
		v, err := value.Append(nil, values[i])
		require.NoError(t, err)
		b.framed = append(append(record.Pair.AppendHeader(b.framed, len(k), len(v)), k...), v...)
	}
	require.LessOrEqual(t, len(b.framed), column.MaxBytes)
	encoder := column.BorrowEncoder()
	pages, ok := encoder.Append(nil, &b.schema, b.framed)
	require.True(t, ok)
	b.pages, b.text = slices.Grow(pages, column.Slack), encoder.Text
	return b
}

// decodeBlock returns a block's rows, and as many of its values as fit their type.
func decodeBlock[V any](b block) (framed []byte, values []V, err error) {
	decoder := column.NewDecoder(&memory.NewBudget(memory.MinLimit).Open(nil).Work)
	for err = decoder.Open(b.pages, b.text); err == nil && !decoder.Empty(); {
		var n int
		if n, err = decoder.Next(50); err != nil {
			break
		}
		batch, filled := record.Batch{Spans: make([]record.Span, n)}, make([]V, n)
		decoder.Rows(&batch, 0)
		for _, s := range batch.Spans {
			framed = batch.AppendRecord(record.Pair.AppendHeader(framed, len(batch.Key(&s)), len(batch.Value(&s))), &s)
		}
		if column.Fill(b.schema.Value, &decoder.Values, filled) {
			values = append(values, filled...)
		}
	}
	return framed, values, err
}

func requireRoundTrip[K, V any](t *testing.T, key codec.Serializer[K], value codec.Serializer[V], n int, draw func() (K, V)) {
	t.Helper()
	keys, values := make([]K, n), make([]V, n)
	for i := range n {
		keys[i], values[i] = draw()
	}
	b := encodeBlock(t, key, value, keys, values)
	framed, got, err := decodeBlock[V](b)
	require.NoError(t, err)
	require.Equal(t, b.framed, framed)
	require.Equal(t, values, got)

	batch, splitter := record.Batch{Spans: make([]record.Span, n)}, column.NewSplitter(b.schema.Value)
	record.Pair.Split(&batch, b.framed, 0)
	require.True(t, column.Fill(b.schema.Value, splitter.Split(batch.Bytes, batch.Spans, true), got))
	require.Equal(t, values, got, "straight from the rows")
}

func TestColumnsGiveBackTheSameRowsAndValues(t *testing.T) {
	structs := codec.Struct[everything]()
	for seed := range uint64(130) {
		s := newSource(seed)
		requireRoundTrip(t, codec.String, structs, 8+s.IntN(150), func() (string, everything) { return s.text(), s.everything() })
		requireRoundTrip(t, codec.Int64, codec.Uint64, 8+s.IntN(3000), func() (int64, uint64) { return int64(s.number()), s.number() })
		requireRoundTrip(t, codec.Empty, codec.String, 8+s.IntN(1500), func() (struct{}, string) { return struct{}{}, s.text() })
	}
}

// Nil pointers make the batches of the nested column start anywhere in a byte.
func TestNumbersOfEveryWidthComeBack(t *testing.T) {
	for width := range 65 {
		s := newSource(uint64(width))
		requireRoundTrip(t, codec.Uint64, codec.Struct[*uint64](), 500, func() (uint64, *uint64) {
			if s.IntN(5) == 0 {
				return 0, nil
			}
			return s.Uint64() >> (64 - width), new(s.Uint64() >> (64 - width) << 3)
		})
	}
}

func TestSmallBlockIsSpelledOut(t *testing.T) {
	b := encodeBlock(t, codec.Int, codec.Struct[*string](), []int{100, 102, 104, 106, 100, 102, 104, 106}, []*string{
		new("on"), nil, new("off"), nil, new("on"), nil, new("on"), new("off"),
	})
	assert.Equal(t, slices.Concat(
		[]byte{1, 0},       // the key has one column, of signed integers
		[]byte{2, 6, 1, 4}, // the value has an optional one, and a string nested in that
		[]byte{8},          // a page of eight rows
		[]byte{0, 2, 1, 200, 1, 0b11100100, 0xe4}, // no dictionary; two bits each, shifted by one, from 100
		[]byte{0, 1, 1, 0, 0b11010101, 5},         // a bitmap, and five strings
		[]byte{2, 5, 1, 0, 4, 0b10},               // two entries, in five bytes of text, of lengths 2 and 3
		[]byte{1, 0, 0, 0b10010},                  // the codes
	), b.pages)
	assert.Equal(t, "onoff", string(b.text))
}

func TestRowsThatColumnsCouldNotGiveBackAreRefused(t *testing.T) {
	schema := column.Schema{Key: column.TypeOf[int]("int"), Value: column.TypeOf[string](codec.Struct[string]().Name())}
	usual := bytes.Repeat([]byte{0x13, 0x80, 'a', 0, 1}, 20)
	for name, framed := range map[string][]byte{
		"a record cut short":       usual[:len(usual)-1],
		"not the shortest integer": slices.Concat(usual, []byte{0x22, 0xf8, 1, 0, 1}, usual),
		"a byte too many":          slices.Concat(usual, []byte{0x22, 0x80, 0x80, 0, 1}, usual),
		"a zero in a string":       slices.Concat(usual, []byte{0x14, 0x80, 0, 0xff, 0, 1}, usual),
		"no end to a string":       slices.Concat(usual, []byte{0x11, 0x80, 'a'}, usual),
	} {
		_, ok := column.BorrowEncoder().Append(nil, &schema, framed)
		assert.False(t, ok, name)
	}
}

func TestBlockThatClaimsAVastSizeIsCorruptAtOnce(t *testing.T) {
	const pageOf1024 = "\x80\x08"
	for name, pages := range map[string]string{
		"one long text, repeated": "\x00\x01\x05" + pageOf1024 + "\x01\xe0\xd4\x03\x00\xc0\xa9\x07\x00\x00",
		"rows without end":        "\x00\x00" + strings.Repeat(pageOf1024, 30_000),
		"columns without end":     "\xff\xff\xff\x7f",
		"nesting without end":     "\x00\x09\x06\x08\x06\x07\x06\x06\x06\x05\x06\x04\x06\x03\x06\x02\x06\x01\x00\x01",
	} {
		b := block{pages: slices.Grow([]byte(pages), column.Slack), text: make([]byte, 60_000)}
		b.schema.Value = column.TypeOf[string]("string")
		framed, _, err := decodeBlock[string](b)
		require.ErrorIs(t, err, fault.ErrCorrupt, name)
		assert.LessOrEqual(t, len(framed), column.MaxBytes, name)
	}
}

func FuzzDecoder(f *testing.F) {
	var schema column.Schema
	for seed := range uint64(6) {
		s, values := newSource(seed*11), make([]everything, 9)
		for i := range values {
			values[i] = s.everything()
		}
		b := encodeBlock(f, codec.Int, codec.Struct[everything](), make([]int, len(values)), values)
		schema = b.schema
		f.Add(b.pages, b.text)
	}
	f.Fuzz(func(t *testing.T, pages, text []byte) {
		framed, _, err := decodeBlock[everything](block{schema: schema, pages: slices.Grow(slices.Clip(pages), column.Slack), text: text})
		if err != nil {
			require.ErrorIs(t, err, fault.ErrCorrupt)
		}
		require.Less(t, len(framed), 16*column.MaxBytes+len(text))
	})
}
