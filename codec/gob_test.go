package codec_test

import (
	"encoding/gob"
	"io"
	"math/big"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/codec/codectest"
)

type (
	envelope     struct{ Body any }
	wrapper      struct{ Inner any }
	secretive    struct{ Shown, hidden int }
	unregistered struct{ N int }
)

func init() {
	for _, v := range []any{point{}, wrapper{}, purchase{}, secretive{}, []any{}} {
		gob.Register(v)
	}
}

// envelopes bring new types late, and deep within other interfaces.
var envelopes = []envelope{
	{}, {1}, {wrapper{"text"}}, {wrapper{point{1, 2}}}, {point{3, 4}}, {[]any{1, wrapper{purchase{User: 7}}}}, {2},
}

func checkGob[T any](t *testing.T, values ...T) {
	t.Helper()
	s := codec.Gob[T]()
	require.NoError(t, codectest.TestSerializer(s, nil, values...))

	var streamed, private [][]byte
	for range 2 {
		stream := s.Stream()
		for _, v := range values {
			streamed = append(streamed, encode(t, stream, v))
		}
	}
	reader := s.Stream()
	for i, encoded := range streamed {
		got, err := reader.Decode(encoded)
		require.NoError(t, err)
		assert.Equal(t, values[i%len(values)], got)
	}

	own := s.Private()
	for _, v := range values {
		private = append(private, encode(t, own, v))
	}
	for i, encoded := range slices.Backward(slices.Repeat(private, 2)) {
		got, err := own.Decode(encoded)
		require.NoError(t, err)
		assert.Equal(t, values[i%len(values)], got)
	}
}

func TestGobRoundTripsAloneInStreamsAndPrivately(t *testing.T) {
	checkGob(t, purchase{Item: "tea", Price: 2}, purchase{}, purchase{User: 1})
	checkGob(t, envelopes...)
	checkGob[any](t, 1, nil, point{1, 2})
	checkGob(t, "", "text")
	checkGob(t, struct{}{})
	checkGob(t, new(0), new(1))
	checkGob(t, map[string]int{"a": 1, "b": 2}, map[string]int{"c": 3})
	checkGob(t, tree{Children: []tree{{Label: "leaf"}}, Next: &tree{}})
	checkGob(t, time.Time{}, time.Unix(1, 2).UTC())
	checkGob(t, big.NewInt(-5))
	checkGob(t, *big.NewInt(-5))
	checkGob(t, new(big.NewInt(-5)))
	checkGob(t, &purchase{}, &purchase{User: 1})
	checkGob(t, []byte("bytes"))
	type own struct {
		When *time.Time
		Addr netip.Addr
	}
	checkGob(t, own{}, own{&time.Time{}, netip.MustParseAddr("192.0.2.1")})
}

func TestGobStreamsAndPrivateEncodingsLeaveTypesOut(t *testing.T) {
	s := codec.Gob[purchase]()
	stream := s.Stream()
	assert.Contains(t, string(encode(t, stream, purchase{})), "Price")
	assert.NotContains(t, string(encode(t, stream, purchase{})), "Price")
	assert.NotContains(t, string(encode(t, s.Private(), purchase{})), "Price")
}

func TestGobStreamMustBeReadFromItsStart(t *testing.T) {
	s := codec.Gob[purchase]()
	stream := s.Stream()
	encode(t, stream, purchase{})
	assert.ErrorContains(t, decodeError(s.Stream(), encode(t, stream, purchase{})...), "first value")
}

func TestGobStreamRestartsAfterAFailedAppend(t *testing.T) {
	type pair struct{ First, Second any }
	s := codec.Gob[pair]()
	writer := s.Stream()
	first := encode(t, writer, pair{First: wrapper{}})
	require.Error(t, appendError(writer, pair{point{}, []any{(*point)(nil)}}))
	reader := s.Stream()
	require.NoError(t, decodeError(reader, first...))
	got, err := reader.Decode(encode(t, writer, pair{First: point{1, 2}}))
	require.NoError(t, err)
	assert.Equal(t, pair{First: point{1, 2}}, got)
}

func TestGobErrorsNeverLookLikeTheEndOfInput(t *testing.T) {
	s := codec.Gob[purchase]()
	whole := encode(t, s, purchase{User: 1})
	for n := range whole {
		err := decodeError(s, whole[:n]...)
		assert.Error(t, err)
		assert.NotErrorIs(t, err, io.EOF)
	}
	assert.Error(t, decodeError(s, append(whole, 0)...))
}

func TestGobIsNeverAKey(t *testing.T) {
	s := codec.Gob[int]().DeclareOrdered()
	_, err := s.Key()
	assert.ErrorContains(t, err, "gob cannot encode keys")
	assert.False(t, s.Relocatable())
	assert.False(t, s.Ordered())
}

func TestGobRefusesTypesItWouldChange(t *testing.T) {
	for want, err := range map[string]error{
		"unexported field hidden": codec.Gob[map[int][]*secretive]().Err(),
		"kind chan":               codec.Gob[struct{ C chan int }]().Err(),
		"kind func":               codec.Gob[struct{ F *func() }]().Err(),
		"embedded time.Time":      codec.Gob[stamped]().Err(),
		"cannot hold pointers":    codec.Gob[map[*int]int]().Err(),
	} {
		assert.ErrorContains(t, err, want)
	}
}

func TestGobRefusesValuesItWouldChange(t *testing.T) {
	type optional struct {
		N    *int
		List *[]int
		Deep **string
	}
	optionals, boxes := codec.Gob[optional](), codec.Gob[envelope]()
	for want, err := range map[string]error{
		"field N":                   appendError(optionals, optional{N: new(0)}),
		"field List":                appendError(optionals, optional{List: &[]int{}}),
		"field Deep":                appendError(optionals, optional{Deep: new(new(""))}),
		"nil *string":               appendError(optionals, optional{Deep: new(*string)}),
		"nil *int":                  appendError(codec.Gob[*int](), nil),
		"unexported field hidden":   appendError(boxes, envelope{wrapper{secretive{1, 2}}}),
		"turn a *codec_test.point":  appendError(boxes, envelope{&point{}}),
		"not registered for interf": appendError(boxes, envelope{unregistered{}}),
	} {
		assert.ErrorContains(t, err, want)
	}
	checkGob(t, optional{N: new(1), List: &[]int{0}, Deep: new(new("a"))})
}

func TestGobRefusesCycles(t *testing.T) {
	for _, cyclic := range cyclicTrees() {
		assert.ErrorContains(t, appendError(codec.Gob[tree](), cyclic), "cyclic")
	}
	loop := []any{nil}
	loop[0] = loop
	assert.ErrorContains(t, appendError(codec.Gob[any](), any(loop)), "cyclic")
}
