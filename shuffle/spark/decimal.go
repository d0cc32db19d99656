package spark

import (
	"errors"
	"fmt"
	"math/big"
	"strings"
)

const (
	maxDigits       = 38
	maxLongDigits   = 18 // a decimal of up to this precision lies in its slot, and a wider one after the slots
	wideDecimalSize = 16
)

// A BigDecimal is the number Unscaled / 10^Scale.
type BigDecimal struct {
	// Unscaled counts as zero if nil.
	Unscaled *big.Int
	Scale    int
}

func (d BigDecimal) unscaled() *big.Int {
	if d.Unscaled == nil {
		return new(big.Int)
	}
	return d.Unscaled
}

// String returns the number with Scale digits after the point, or with an exponent if no field has such a scale.
func (d BigDecimal) String() string {
	if d.Scale < 0 || d.Scale > maxDigits {
		return fmt.Sprintf("%ve%d", d.unscaled(), -d.Scale)
	}
	text := fmt.Sprintf("%.*d", d.Scale+1, d.unscaled())
	point := len(text) - d.Scale
	return strings.TrimSuffix(text[:point]+"."+text[point:], ".")
}

// powersOfTen never changes.
var powersOfTen = func() (powers [maxDigits + 1]big.Int) {
	for i := range powers {
		powers[i].Exp(big.NewInt(10), big.NewInt(int64(i)), nil)
	}
	return powers
}()

// unscaledFor returns the digits that stand for the same number in a field of that type.
func (d BigDecimal) unscaledFor(t Type) (*big.Int, error) {
	unscaled, scale := d.unscaled(), int(t.Scale)
	switch {
	case d.Scale < scale-maxDigits || d.Scale > scale+maxDigits:
		return nil, fmt.Errorf("its scale is more than %d from the field's", maxDigits)
	case d.Scale < scale:
		unscaled = new(big.Int).Mul(unscaled, &powersOfTen[scale-d.Scale])
	case d.Scale > scale:
		var lost big.Int
		if unscaled, _ = new(big.Int).QuoRem(unscaled, &powersOfTen[d.Scale-scale], &lost); lost.Sign() != 0 {
			return nil, errors.New("it would lose digits after the point")
		}
	}
	return unscaled, expect(unscaled.CmpAbs(&powersOfTen[t.Precision]) < 0, errRange)
}

// twosComplement returns the fewest big-endian bytes that hold n and its sign, as Java's BigInteger does.
func twosComplement(n *big.Int) []byte {
	negative := n.Sign() < 0
	if negative {
		n = new(big.Int).Not(n)
	}
	p := n.FillBytes(make([]byte, n.BitLen()/8+1))
	for i := 0; negative && i < len(p); i++ {
		p[i] = ^p[i]
	}
	return p
}

func fromTwosComplement(p []byte) *big.Int {
	n := new(big.Int).SetBytes(p)
	if int8(p[0]) < 0 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(p))))
	}
	return n
}
