package codec_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
)

// onlyEncoding checks that whatever decodes has src as its one encoding.
func onlyEncoding[T any](t *testing.T, s codec.Serializer[T], src []byte) {
	if v, err := s.Decode(src); err == nil {
		require.Equal(t, src, encode(t, s, v))
	}
}

// settles checks that whatever decodes can be encoded, and is then left alone by another round trip.
func settles[T any](t *testing.T, s codec.Serializer[T], src []byte) {
	if v, err := s.Decode(src); err == nil {
		require.Equal(t, encode(t, s, v), encode(t, s, roundTrip(t, s, v)))
	}
}

func FuzzScalarDecoders(f *testing.F) {
	f.Add(encode(f, codec.Int64, -1<<40))
	f.Add(encode(f, codec.Time, time.Unix(1, 2)))
	f.Fuzz(func(t *testing.T, src []byte) {
		onlyEncoding(t, codec.Int64, src)
		onlyEncoding(t, codec.Int32, src)
		onlyEncoding(t, codec.Uint64, src)
		onlyEncoding(t, codec.Float32, src)
		onlyEncoding(t, codec.Float64, src)
		onlyEncoding(t, codec.Bool, src)
		settles(t, codec.Time, src)
	})
}

func FuzzStructDecoder(f *testing.F) {
	all, trees, keys := codec.Struct[everything](), codec.Struct[tree](), codec.Struct[composite]()
	leading, err := keys.Leading(7)
	require.NoError(f, err)
	f.Add(encode(f, all, everything{Words: []string{"a"}, Twice: new(new(1)), Index: map[string][]int16{"a": {1}}}))
	f.Add(encode(f, trees, tree{Children: []tree{{Next: &tree{}}}, ByName: map[string]tree{"a": {}}}))
	f.Add(encode(f, keys, composite{Name: "a\x00", Down: "\x00b"}))
	f.Fuzz(func(t *testing.T, src []byte) {
		_ = decodeError(all, src...)
		settles(t, trees, src)
		settles(t, keys, src)
		require.True(t, bytes.HasPrefix(src, leading(src)))
	})
}

func FuzzGobDecoder(f *testing.F) {
	s := codec.Gob[envelope]()
	for _, e := range envelopes {
		f.Add(encode(f, s, e))
	}
	f.Fuzz(func(t *testing.T, src []byte) {
		reader := s.Stream()
		_ = decodeError(reader, src...)
		got, err := reader.Decode(encode(t, s, envelope{1}))
		require.NoError(t, err)
		require.Equal(t, envelope{1}, got)
	})
}
