package packed

import (
	"math/bits"

	"github.com/sortshuffle/sortshuffle/internal/prefix"
)

// prefixBytes is how much of a key a prefix holds. Its last byte is the key's length, up to one more than this.
const prefixBytes = 7

// keyPrefix returns a number that sorts as the key does. Two keys with the same one are equal,
// unless both are longer than prefixBytes.
func keyPrefix(key []byte) uint64 {
	return prefix.Of(key)&^0xff | uint64(min(len(key), prefixBytes+1))
}

// dropSharedBits takes out of each byte of some keys' prefixes the high bits that all have alike, and closes the gaps.
// Their order stays. Digits and letters differ only in a few low bits, and would leave most buckets of a radix pass empty.
func dropSharedBits(entries []Entry) {
	const sample = 256 // entries, below which it does not pay
	if len(entries) < sample || sharedInnerBits(differingBits(entries[:sample])) < maxDigit {
		return
	}
	differ := differingBits(entries)
	var masks, factors [prefixBytes]uint64
	dropped := 0 // so far, from the highest byte down
	for i := range masks {
		at := 8 * (prefixBytes - i)
		width := bits.Len8(uint8(differ >> at))
		dropped += 8 - width
		masks[i], factors[i] = (1<<width-1)<<at, 1<<dropped
	}
	for i := range entries {
		p := entries[i].Prefix
		entries[i].Prefix = p&masks[0]*factors[0] | p&masks[1]*factors[1] | p&masks[2]*factors[2] | p&masks[3]*factors[3] |
			p&masks[4]*factors[4] | p&masks[5]*factors[5] | p&masks[6]*factors[6] | p&0xff
	}
}

// differingBits returns the bits of the keys in which some prefixes differ.
func differingBits(entries []Entry) (differ uint64) {
	for _, e := range entries {
		differ |= e.Prefix ^ entries[0].Prefix
	}
	return differ &^ 0xff
}

// sharedInnerBits counts the bits that are alike, between the first and the last that differ.
func sharedInnerBits(differ uint64) int {
	return bits.Len64(differ) - bits.TrailingZeros64(differ) - bits.OnesCount64(differ)
}
