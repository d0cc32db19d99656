package codec_test

import (
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/sortshuffle/sortshuffle/codec"
)

type purchase struct {
	User   int64
	Item   string
	Shop   string
	Price  float64
	Amount int32
}

// appendPurchase and decodePurchase are the hand-written code that Struct is measured against.
func appendPurchase(dst []byte, p purchase) ([]byte, error) {
	dst = binary.AppendVarint(dst, p.User)
	dst = append(binary.AppendUvarint(dst, uint64(len(p.Item))), p.Item...)
	dst = append(binary.AppendUvarint(dst, uint64(len(p.Shop))), p.Shop...)
	dst = binary.LittleEndian.AppendUint64(dst, math.Float64bits(p.Price))
	return binary.AppendVarint(dst, int64(p.Amount)), nil
}

func decodePurchase(src []byte) (p purchase, _ error) {
	var n int
	if p.User, n = binary.Varint(src); n <= 0 {
		return p, errors.ErrUnsupported
	}
	src = src[n:]
	for _, s := range []*string{&p.Item, &p.Shop} {
		length, n := binary.Uvarint(src)
		if n <= 0 || length > uint64(len(src)-n) {
			return p, errors.ErrUnsupported
		}
		*s, src = string(src[n:][:length]), src[n:][length:]
	}
	if len(src) < 8 {
		return p, errors.ErrUnsupported
	}
	p.Price = math.Float64frombits(binary.LittleEndian.Uint64(src))
	amount, n := binary.Varint(src[8:])
	if p.Amount = int32(amount); n != len(src)-8 {
		return p, errors.ErrUnsupported
	}
	return p, nil
}

func BenchmarkStruct(b *testing.B) {
	p := purchase{User: 123_456_789, Item: "espresso machine", Shop: "north", Price: 249.5, Amount: 2}
	run := func(name string, appendTo func([]byte, purchase) ([]byte, error), decode func([]byte) (purchase, error)) {
		buf := make([]byte, 0, 1024)
		b.Run(name+"/append", func(b *testing.B) {
			for b.Loop() {
				buf, _ = appendTo(buf[:0], p)
			}
		})
		b.Run(name+"/roundtrip", func(b *testing.B) {
			for b.Loop() {
				buf, _ = appendTo(buf[:0], p)
				_, _ = decode(buf)
			}
		})
	}
	run("hand", appendPurchase, decodePurchase)
	s, gob := codec.Struct[purchase](), codec.Gob[purchase]().Private()
	run("struct", s.AppendFunc(), s.DecodeFunc())
	run("gob", gob.AppendFunc(), gob.DecodeFunc())
}

func BenchmarkInt64(b *testing.B) {
	for name, limit := range map[string]int64{"small": 100, "million": 1e6, "wide": math.MaxInt64} {
		var values [1024]int64
		var encoded [1024][]byte
		for i := range values {
			values[i] = rand.Int64N(limit)
			encoded[i], _ = codec.Int64.Append(nil, values[i])
		}
		b.Run(name+"/append", func(b *testing.B) {
			buf := make([]byte, 0, 16)
			for i := range b.N {
				_, _ = codec.Int64.Append(buf, values[i&1023])
			}
		})
		b.Run(name+"/decode", func(b *testing.B) {
			for i := range b.N {
				_, _ = codec.Int64.Decode(encoded[i&1023])
			}
		})
	}
}
