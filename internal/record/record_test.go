package record_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// lengths lie on both sides of each step in a header's size.
var lengths = []int{0, 1, 14, 15, 16, 142, 143, 144, 16398, 16399, 70_000}

func TestHeadersAreAsDocumented(t *testing.T) {
	assert.Equal(t, "\x00", string(record.Pair.AppendHeader(nil, 0, 0)))
	assert.Equal(t, "\x3e", string(record.Pair.AppendHeader(nil, 3, 14)))
	assert.Equal(t, "\xff\x00\x80\x01", string(record.Pair.AppendHeader(nil, 15, 15+128)))
	assert.Equal(t, "\x00\x00\x01\x02", string(record.Sized.AppendHeader(nil, 258, 0)))
}

// frame returns the record of a key and a value, which lie one after the other in body.
func frame(layout record.Layout, body []byte, keyLen int) []byte {
	buf := append(make([]byte, record.MaxHeader), body...)
	batch := record.Batch{Bytes: buf, Spans: []record.Span{{Start: record.MaxHeader, KeyEnd: record.MaxHeader + keyLen, Value: record.MaxHeader + keyLen, End: len(buf)}}}
	layout.Frame(&batch)
	return batch.Framed(&batch.Spans[0])
}

func TestFramedRecordsParseBackAtEveryLength(t *testing.T) {
	for layout, valueLengths := range map[record.Layout][]int{record.Pair: lengths, record.Sized: {0}} {
		for _, keyLen := range lengths {
			for _, valueLen := range valueLengths {
				body := slices.Concat(bytes.Repeat([]byte{0xff}, keyLen), bytes.Repeat([]byte{0x81}, valueLen))
				header := layout.AppendHeader(nil, keyLen, valueLen)
				framed := frame(layout, body, keyLen)
				require.True(t, bytes.Equal(slices.Concat(header, body), framed), "%d and %d bytes", keyLen, valueLen)
				want := [3]int{len(header), len(header) + keyLen, len(framed)}

				for n := range len(header) + 1 {
					key, value, end, err := layout.Bounds(framed[:n])
					require.NoError(t, err)
					if n < len(header) {
						assert.Zero(t, [3]int{key, value, end}, "inside the header")
					} else {
						assert.Equal(t, want, [3]int{key, value, end})
					}
				}
				batch, n := record.Batch{Spans: make([]record.Span, 3)}, len(framed)
				assert.Len(t, layout.Split(&batch, slices.Concat(framed, framed, []byte{0xff}), 0), 1)
				assert.Equal(t, []record.Span{
					{Start: want[0], KeyEnd: want[1], Value: want[1], End: n}, {Start: n + want[0], KeyEnd: n + want[1], Value: n + want[1], End: 2 * n},
				}, batch.Spans)
			}
		}
	}
}

func TestRecordsOfMixedAndRepeatedLengthsSplitAsFramed(t *testing.T) {
	rng, choices := rand.New(rand.NewPCG(1, 2)), []int{0, 1, 14, 15, 16, 142, 143, 144, 271, 20_000}
	var framed []byte
	var want []record.Span
	for len(want) < 2000 {
		keyLen, valueLen := choices[rng.IntN(len(choices))], choices[rng.IntN(len(choices))]
		for range 1 + rng.IntN(3) {
			framed = record.Pair.AppendHeader(framed, keyLen, valueLen)
			start := len(framed)
			want = append(want, record.Span{Start: start, KeyEnd: start + keyLen, Value: start + keyLen, End: start + keyLen + valueLen})
			framed = append(framed, make([]byte, keyLen+valueLen)...)
		}
	}
	batch := record.Batch{Spans: make([]record.Span, len(want))}
	assert.Empty(t, record.Pair.Split(&batch, framed, 0))
	assert.Equal(t, want, batch.Spans)
}

func TestBoundsRefuseLengthsPastTheLimit(t *testing.T) {
	_, _, end, err := record.Pair.Bounds(record.Pair.AppendHeader(nil, record.MaxSize-1, 1))
	assert.NoError(t, err)
	assert.Greater(t, end, record.MaxSize)
	for _, header := range [][]byte{
		record.Pair.AppendHeader(nil, record.MaxSize, 1),
		[]byte("\xff\xff\xff\xff\xff\x7f\xff\xff\xff\xff\x7f"),
		[]byte("\xf0\x80\x80\x80\x80\x80\x00"),
	} {
		_, _, _, err := record.Pair.Bounds(header)
		assert.ErrorIs(t, err, fault.ErrCorrupt, "%x", header)
	}
	_, _, _, err = record.Sized.Bounds([]byte("\xff\xff\xff\xff"))
	assert.ErrorIs(t, err, fault.ErrCorrupt)
}

func TestOnlyABareEOFIsAnEnd(t *testing.T) {
	assert.NoError(t, record.Ended(io.EOF))
	assert.Error(t, record.Ended(fmt.Errorf("reading: %w", io.EOF)))
}
