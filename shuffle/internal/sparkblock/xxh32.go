package sparkblock

import (
	"encoding/binary"
	"math/bits"
)

// xxh32 is the XXH32 hash. The lz4 library keeps its own private, and takes no seed.
func xxh32(p []byte, seed uint32) uint32 {
	const prime1, prime2, prime3, prime4, prime5 = 2654435761, 2246822519, 3266489917, 668265263, 374761393
	round := func(lane uint32, word []byte) uint32 {
		return bits.RotateLeft32(lane+binary.LittleEndian.Uint32(word)*prime2, 13) * prime1
	}
	h, length := seed+prime5, uint32(len(p))
	if len(p) >= 16 {
		a, b, c, d := seed+prime1+prime2, seed+prime2, seed, seed-prime1
		for ; len(p) >= 16; p = p[16:] {
			a, b, c, d = round(a, p[:4]), round(b, p[4:8]), round(c, p[8:12]), round(d, p[12:16])
		}
		h = bits.RotateLeft32(a, 1) + bits.RotateLeft32(b, 7) + bits.RotateLeft32(c, 12) + bits.RotateLeft32(d, 18)
	}
	for h += length; len(p) >= 4; p = p[4:] {
		h = bits.RotateLeft32(h+binary.LittleEndian.Uint32(p)*prime3, 17) * prime4
	}
	for _, b := range p {
		h = bits.RotateLeft32(h+uint32(b)*prime5, 11) * prime1
	}
	h = (h ^ h>>15) * prime2
	h = (h ^ h>>13) * prime3
	return h ^ h>>16
}
