package codec_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
)

// An amount holds an interface, as some decimals do, and so needs its own binary form.
type amount struct{ digits fmt.Stringer }

func (a amount) MarshalBinary() ([]byte, error) {
	if a.digits == nil {
		return nil, errors.New("the amount is not set")
	}
	return []byte(a.digits.String()), nil
}

func (a *amount) UnmarshalBinary(text []byte) error {
	digits := new(big.Int)
	a.digits = digits
	return digits.UnmarshalText(text)
}

func TestStructTakesFieldsWithTheirOwnBinaryForm(t *testing.T) {
	type flow struct {
		netip.Addr // whose methods the struct has too
		To         *netip.AddrPort
		Seen       map[netip.Prefix]int
	}
	flows := []flow{{}, {netip.MustParseAddr("fe80::1%eth0"), new(netip.MustParseAddrPort("192.0.2.1:80")), map[netip.Prefix]int{netip.MustParsePrefix("10.0.0.0/8"): 1}}}
	checkStruct(t, flows...)
	assert.False(t, keyForm(t, codec.Struct[flow]()).Ordered())

	type bill struct{ Total amount }
	s := codec.Struct[bill]()
	checkStruct(t, bill{amount{big.NewInt(-12)}})
	assert.Equal(t, "struct({Total binary(codec_test.amount)})", s.Name())
	require.ErrorContains(t, appendError(s, bill{}), "the amount is not set")
	_, err := s.Decode([]byte{2, 'x'})
	require.ErrorContains(t, err, "cannot unmarshal")
	_, err = s.Key()
	require.ErrorContains(t, err, "DeclareCanonical")
	keyForm(t, s.DeclareCanonical())
}

func TestTypeWhoseFieldsCanBeEncodedKeepsThatEncodingThoughItHasMethods(t *testing.T) {
	assert.NotContains(t, codec.Struct[url.URL]().Name(), "binary")
}

func TestStructSkipsTaggedFields(t *testing.T) {
	type cached struct {
		Name  string
		Lock  *sync.Mutex `shuffle:"-"`
		Count int         `shuffle:"-"`
	}
	s := codec.Struct[cached]()
	got, err := s.Decode(encode(t, s, cached{"a", new(sync.Mutex), 3}))
	require.NoError(t, err)
	assert.Equal(t, cached{Name: "a"}, got)
	assert.Equal(t, codec.Struct[struct{ Name string }]().Name(), s.Name())
}

func TestPointersSortWithNilFirst(t *testing.T) {
	type key struct {
		Rising  *string
		Falling **int `shuffle:"desc"`
	}
	var keys []key
	for _, rising := range []*string{nil, new(""), new("a"), new("b")} {
		for _, falling := range []**int{new(new(300)), new(new(-1)), new(*int), nil} {
			keys = append(keys, key{rising, falling})
		}
	}
	s := keyForm(t, codec.Struct[key]())
	require.True(t, s.Ordered())
	checkStruct(t, keys...)
	for i := 1; i < len(keys); i++ {
		assert.Negative(t, bytes.Compare(encode(t, s, keys[i-1]), encode(t, s, keys[i])), "key %d", i)
	}
	type list struct{ Next *list }
	assert.False(t, codec.Struct[list]().Ordered())
}

func TestLeadingFieldsNeedNoOrder(t *testing.T) {
	type group struct {
		Tenant *int
		Token  []byte
		Tags   map[string][]int
		From   netip.Addr
	}
	type key struct {
		Group group
		Rank  int
	}
	s := keyForm(t, codec.Struct[key]())
	leading, err := s.Leading(1)
	require.NoError(t, err)
	for _, g := range []group{{}, {new(7), []byte{0, 1}, map[string][]int{"a": {1, 2}, "b": nil}, netip.IPv6Loopback()}} {
		assert.Equal(t, encode(t, keyForm(t, codec.Struct[group]()), g), leading(encode(t, s, key{g, 70_000})))
	}
}

func TestStringFieldsOfEveryLengthKeepTheirZeros(t *testing.T) {
	for n := range 20 {
		for zero := range n + 1 {
			text := []byte("abcdefghijklmnopqrstuvwxyz")
			text[zero] = 0
			s, want := codec.Struct[[2]string](), [2]string{string(text[:n]), "\x01"}
			encoded, err := s.Append(make([]byte, 0, 100), want)
			require.NoError(t, err)
			assert.Equal(t, slices.Concat(bytes.ReplaceAll(text[:n], []byte{0}, []byte{0, 0xff}), []byte{0, 1, 1, 0, 1}), encoded)
		}
	}
}

// The value lies on a stack that moves at a different point in each goroutine.
func TestOwnBinaryFormIsKeptWhileTheStackGrows(t *testing.T) {
	s, want := codec.Struct[[1]netip.Addr](), [1]netip.Addr{netip.IPv6Loopback()}
	var descend func(depth int)
	descend = func(depth int) {
		if depth > 0 {
			descend(depth - 1)
			return
		}
		encoded, _ := s.Append(nil, want)
		got, _ := s.Decode(encoded)
		assert.Equal(t, want, got)
	}
	var running sync.WaitGroup
	for depth := range 1000 {
		running.Go(func() { descend(depth) })
	}
	running.Wait()
}
