package record_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// FuzzBounds wants any bytes refused or parsed within the limits, and Split to agree.
func FuzzBounds(f *testing.F) {
	for _, seed := range []string{"", "\x00", "\x12abc", "\xff\x00\x80\x01", "\x0f\x80\x80\x01", "\xf0\xff\xff\xff\xff\x7f", "\xf0\x80\x80\x80\x80\x80"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		for _, layout := range []record.Layout{record.Pair, record.Sized} {
			key, value, end, err := layout.Bounds(b)
			if err != nil {
				require.ErrorIs(t, err, fault.ErrCorrupt)
			}
			require.True(t, 0 <= key && key <= value && value <= end)
			require.LessOrEqual(t, key, min(len(b), record.MaxHeader))
			require.LessOrEqual(t, end-key, record.MaxSize)
			batch := record.Batch{Spans: make([]record.Span, 1)}
			rest := layout.Split(&batch, b, 7)
			if end == 0 || end > len(b) {
				require.Empty(t, batch.Spans)
				require.Len(t, rest, len(b))
			} else {
				require.Equal(t, []record.Span{{Start: key, KeyEnd: value, Value: value, End: end, Partition: 7}}, batch.Spans)
				require.Len(t, rest, len(b)-end)
			}
		}
	})
}

// FuzzFrame wants each record to parse as it was framed, and no part of its header to parse at all.
func FuzzFrame(f *testing.F) {
	for _, keyLen := range []uint16{0, 14, 15, 142, 143} {
		for _, valueLen := range []uint16{0, 14, 15, 142, 143, 16398, 16399} {
			f.Add(keyLen, valueLen)
		}
	}
	f.Fuzz(func(t *testing.T, keyLen, valueLen uint16) {
		key, value := bytes.Repeat([]byte{'k'}, int(keyLen)), bytes.Repeat([]byte{'v'}, int(valueLen))
		framed := frame(record.Pair, bytes.Join([][]byte{key, value}, nil), len(key))
		k, v, end, err := record.Pair.Bounds(framed)
		require.NoError(t, err)
		require.Equal(t, [][]byte{record.Pair.AppendHeader(nil, len(key), len(value)), key, value, {}},
			[][]byte{framed[:k], framed[k:v], framed[v:end], framed[end:]})
		for cut := range k {
			_, _, end, err := record.Pair.Bounds(framed[:cut])
			require.NoError(t, err)
			require.Zero(t, end)
		}
	})
}
