package codec_test

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"math"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/codec/codectest"
)

var negativeZero = math.Copysign(0, -1)

func encode[T any](t testing.TB, s codec.Serializer[T], v T) []byte {
	t.Helper()
	encoded, err := s.Append(nil, v)
	require.NoError(t, err)
	return encoded
}

func roundTrip[T any](t testing.TB, s codec.Serializer[T], v T) T {
	t.Helper()
	got, err := s.Decode(encode(t, s, v))
	require.NoError(t, err)
	return got
}

func keyForm[T any](t testing.TB, s codec.Serializer[T]) codec.Serializer[T] {
	t.Helper()
	key, err := s.Key()
	require.NoError(t, err)
	return key
}

func decodeError[T any](s codec.Serializer[T], src ...byte) error {
	_, err := s.Decode(src)
	return err
}

func appendError[T any](s codec.Serializer[T], v T) error {
	_, err := s.Append(nil, v)
	return err
}

func checkOrdered[T any](t *testing.T, s codec.Serializer[T], compare func(a, b T) int, keys ...T) {
	t.Helper()
	assert.True(t, s.Ordered(), s.Name())
	assert.NoError(t, codectest.TestKey(s, compare, keys...), s.Name())
}

// edges returns the numbers around each change in an integer's length, cut to fit a T.
func edges[T ~int | ~int8 | ~int32 | ~int64 | ~uint16 | ~uint32 | ~uint64]() (numbers []T) {
	centres := []int64{120, 248}
	for shift := range 64 {
		centres = append(centres, 1<<shift)
	}
	for _, c := range centres {
		numbers = append(numbers, T(c-1), T(c), T(c+1), T(-c-1), T(-c), T(-c+1))
	}
	return numbers
}

func TestIntegersRoundTripInOrder(t *testing.T) {
	checkOrdered(t, codec.Int, cmp.Compare, edges[int]()...)
	checkOrdered(t, codec.Int32, cmp.Compare, edges[int32]()...)
	checkOrdered(t, codec.Int64, cmp.Compare, edges[int64]()...)
	checkOrdered(t, codec.Uint32, cmp.Compare, edges[uint32]()...)
	checkOrdered(t, codec.Uint64, cmp.Compare, edges[uint64]()...)
	checkOrdered(t, codec.Integer[int8](), cmp.Compare, edges[int8]()...)
	checkOrdered(t, codec.Integer[uint16](), cmp.Compare, edges[uint16]()...)
	checkOrdered(t, codec.Integer[time.Duration](), cmp.Compare, edges[time.Duration]()...)
}

// A key's partition follows from its encoding, so these may never change.
func TestEncodingsArePinned(t *testing.T) {
	type click struct {
		User string
		Rank int `shuffle:"desc"`
	}
	for want, got := range map[string][]byte{
		"80":                 encode(t, codec.Int64, 0),
		"f7":                 encode(t, codec.Int64, 119),
		"f878":               encode(t, codec.Int64, 120),
		"08":                 encode(t, codec.Int64, -120),
		"0787":               encode(t, codec.Int64, -121),
		"fa0f4240":           encode(t, codec.Int32, 1_000_000),
		"008000000000000000": encode(t, codec.Int64, math.MinInt64),
		"07":                 encode(t, codec.Uint64, 7),
		"f90100":             encode(t, codec.Uint32, 256),
		"bff0000000000000":   encode(t, codec.Float64, 1),
		"407fffff":           encode(t, codec.Float32, -1),
		"0000000000000000":   encode(t, keyForm(t, codec.Float64), math.NaN()),
		"01":                 encode(t, codec.Bool, true),
		"6869":               encode(t, codec.String, "hi"),
		"fc0e7791f7000500":   encode(t, codec.Time, time.Unix(0, 5).UTC()),
		"6100ff6200017e":     encode(t, codec.Struct[click](), click{"a\x00b", 1}),
		"03610001620001":     encode(t, codec.Struct[[]string](), []string{"a", "b"}),
	} {
		assert.Equal(t, want, hex.EncodeToString(got))
	}
}

func TestMalformedScalarsAreRefused(t *testing.T) {
	for name, err := range map[string]error{
		"empty":           decodeError(codec.Int64),
		"cut":             decodeError(codec.Int64, 0xf9, 1),
		"trailing":        decodeError(codec.Int64, 0x80, 0),
		"not shortest":    decodeError(codec.Uint64, 0xf9, 0, 0xff),
		"small made long": decodeError(codec.Int64, 0xf8, 5),
		"wrong sign":      decodeError(codec.Int64, 0xff, 0x80, 0, 0, 0, 0, 0, 0, 0),
		"over int32":      decodeError(codec.Int32, encode(t, codec.Int64, 1<<31)...),
		"over uint32":     decodeError(codec.Uint32, encode(t, codec.Uint64, 1<<32)...),
		"bool":            decodeError(codec.Bool, 2),
		"float":           decodeError(codec.Float32, 1, 2, 3),
		"nothing":         decodeError(codec.Empty, 0),
		"nanoseconds":     decodeError(codec.Time, 0x80, 0xfb, 0xff, 0xff, 0xff, 0xff, 0),
		"zone":            decodeError(codec.Time, 0x80, 0, 3, 0x80),
	} {
		assert.ErrorContains(t, err, "malformed", name)
	}
}

func TestFloatValuesKeepEveryBit(t *testing.T) {
	for _, bits := range []uint64{0, 1 << 63, 0x7ff0000000000001, 0xfff8000000000123, 1} {
		assert.Equal(t, bits, math.Float64bits(roundTrip(t, codec.Float64, math.Float64frombits(bits))))
	}
	for _, bits := range []uint32{0, 1 << 31, 0x7f800001, 0xffc00123, 1} {
		assert.Equal(t, bits, math.Float32bits(roundTrip(t, codec.Float32, math.Float32frombits(bits))))
	}
}

func TestFloatKeysFollowCmpCompare(t *testing.T) {
	wide := []float64{math.NaN(), -math.NaN(), math.Inf(-1), -2.5, -1e-40, negativeZero, 0, 1e-40, 1, math.Inf(1)}
	var narrow []float32
	for _, f := range wide {
		narrow = append(narrow, float32(f))
	}
	checkOrdered(t, codec.Float64, cmp.Compare, wide...)
	checkOrdered(t, codec.Float32, cmp.Compare, narrow...)
}

func TestStringsBytesAndBoolsAreOrdered(t *testing.T) {
	checkOrdered(t, codec.String, strings.Compare, "", "\x00", "a", "a\x00", "ab", "\xff")
	checkOrdered(t, codec.Bytes, bytes.Compare, nil, []byte{}, []byte{0}, []byte("ab"))
	checkOrdered(t, codec.Bool, compareBools, true, false)
	checkOrdered(t, codec.Empty, func(_, _ struct{}) int { return 0 }, struct{}{})
}

func compareBools(a, b bool) int {
	rank := map[bool]int{true: 1}
	return rank[a] - rank[b]
}

func TestOnlyStringsAndBytesHaveAView(t *testing.T) {
	src := []byte("abc")
	text, raw := codec.String.View()(src[:2]), keyForm(t, codec.Bytes).View()(src[:2])
	src[0] = 'x'
	assert.Equal(t, "xb", text)
	assert.Equal(t, []byte("xb"), raw)
	assert.Equal(t, 2, cap(raw))
	assert.Nil(t, codec.Int.View())
}

func TestTimesKeepInstantAndOffsetOverTheirWholeRange(t *testing.T) {
	const yearOne = -62_135_596_800
	var times []time.Time
	for _, seconds := range []int64{math.MinInt64, yearOne, -1, 0, 1 << 33, math.MaxInt64 + yearOne, math.MaxInt64} {
		for _, zone := range []*time.Location{time.UTC, time.Local, time.FixedZone("odd", -3601), time.FixedZone("", 0)} {
			times = append(times, time.Unix(seconds, 0).In(zone), time.Unix(seconds, 999_999_999).In(zone))
		}
	}
	assert.NoError(t, codectest.TestSerializer(codec.Time, func(a, b time.Time) bool {
		_, offsetA := a.Zone()
		_, offsetB := b.Zone()
		return a.Equal(b) && offsetA == offsetB
	}, times...))
	checkOrdered(t, codec.Time, time.Time.Compare, times...)

	now := time.Now()
	assert.Equal(t, now.Round(0), roundTrip(t, codec.Time, now))
	assert.Equal(t, now.UTC(), roundTrip(t, keyForm(t, codec.Time), now))
	assert.Equal(t, time.Time{}, roundTrip(t, codec.Time, time.Time{}))
}

func TestLocalTimeFromAnotherZoneKeepsItsOffset(t *testing.T) {
	got, err := codec.Time.Decode([]byte{0x80, 0, 1, 0x87})
	require.NoError(t, err)
	_, offset := got.Zone()
	assert.Equal(t, 7, offset)
}

func TestZeroSerializerReportsItself(t *testing.T) {
	var s codec.Serializer[int]
	_, keyErr := s.DeclareOrdered().Key()
	_, leadingErr := s.Leading(1)
	for _, err := range []error{s.Err(), appendError(s.Stream(), 1), decodeError(s.Private()), keyErr, leadingErr} {
		assert.ErrorContains(t, err, "not set")
	}
}

func appendJSON[T any](dst []byte, v T) ([]byte, error) {
	encoded, err := json.Marshal(v)
	return append(dst, encoded...), err
}

func decodeJSON[T any](src []byte) (v T, _ error) {
	err := json.Unmarshal(src, &v)
	return v, err
}

func TestOwnSerializerIsAKeyOnlyOnceDeclared(t *testing.T) {
	s := codec.Funcs("json", appendJSON[int], decodeJSON[int])
	assert.False(t, keyForm(t, s.DeclareCanonical()).Ordered())
	assert.True(t, keyForm(t, s.DeclareOrdered()).Ordered())
	_, err := s.Key()
	assert.ErrorContains(t, err, "DeclareCanonical")
}

func TestDeclaringKeepsABuiltInKeyCanonical(t *testing.T) {
	checkOrdered(t, codec.Float64.DeclareOrdered(), cmp.Compare, 0, negativeZero)
}

func TestFuncsIsSafeFromADecoderThatKeepsItsInput(t *testing.T) {
	s := codec.Funcs("raw", codec.Bytes.Append, func(src []byte) ([]byte, error) { return src, nil })
	assert.NoError(t, codectest.TestSerializer(s, nil, []byte("abc")))
}

func TestFuncsNeedsAllItsParts(t *testing.T) {
	assert.Error(t, codec.Funcs("", appendJSON[int], decodeJSON[int]).Err())
	assert.Error(t, appendError(codec.Funcs("json", nil, decodeJSON[int]), 1))
	assert.Error(t, decodeError(codec.Funcs("json", appendJSON[int], nil)))
}

func TestBinaryUsesTheTypesMethods(t *testing.T) {
	addresses := []netip.Addr{{}, netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("fe80::1%eth0")}
	assert.NoError(t, codectest.TestKey(codec.Binary[netip.Addr]().DeclareCanonical(), netip.Addr.Compare, addresses...))
}

type stamped struct {
	time.Time
	N int
}

func TestBinaryRefusesMethodsOfAnEmbeddedFieldThatDropTheRest(t *testing.T) {
	assert.ErrorContains(t, codec.Binary[stamped]().Err(), "embedded time.Time")
	assert.ErrorContains(t, codec.Binary[struct{ stamped }]().Err(), "embedded time.Time")
	assert.ErrorContains(t, codec.Binary[struct{ *time.Time }]().Err(), "embedded *time.Time")
	assert.NoError(t, codec.Binary[struct{ time.Time }]().Err())
}

func TestShortStringsAndBytesAppendExactlyIntoAnyRoom(t *testing.T) {
	const text = "abcdefghijklmnopqrstuvwxyz"
	for n := range len(text) {
		for room := range n + 2 {
			dst := []byte(strings.Repeat(".", 30))
			got, err := codec.String.Append(dst[:2:2+room], text[:n])
			require.NoError(t, err)
			require.Equal(t, ".."+text[:n], string(got))
			require.Equal(t, strings.Repeat(".", 28-room), string(dst[2+room:]), "past the capacity")
		}
		overlapping := []byte(text + text)
		got, err := codec.Bytes.Append(overlapping[:3], overlapping[1:1+n])
		require.NoError(t, err)
		require.Equal(t, "abc"+text[1:1+n], string(got))
	}
}
