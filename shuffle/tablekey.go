package shuffle

import (
	"encoding/binary"
)

// A tableKey is 24 bytes: a key of up to inlineKey bytes padded with zeros, its length, and the batch's partition.
// For a longer key they are the key's hash, then where the key lies, and longKey for the length.
type tableKey [24]byte

const (
	inlineKey   = 19
	longKey     = 0xff
	partitionAt = inlineKey + 1
)

func (k *tableKey) word(i int) uint64 { return word(k[8*i:]) }
func (k *tableKey) long() bool        { return k[inlineKey] == longKey }
func (k *tableKey) partition() int    { return int(int32(binary.LittleEndian.Uint32(k[partitionAt:]))) }

func (k *tableKey) set(a, b, c uint64) {
	binary.LittleEndian.PutUint64(k[:], a)
	binary.LittleEndian.PutUint64(k[8:], b)
	binary.LittleEndian.PutUint64(k[16:], c)
}

// is reports whether two keys are the same short one.
func (k *tableKey) is(other *tableKey) bool {
	// In parts, which the compiler compares without a call.
	return [16]byte(k[:16]) == [16]byte(other[:16]) && [8]byte(k[16:]) == [8]byte(other[16:]) && !k.long()
}

func hashWords(seed *[3]uint64, a, b, c uint64) uint32 {
	mixed := foldedProduct(a^seed[0], b^seed[1])
	return uint32(foldedProduct(mixed^c, seed[2]|1) * odd1 >> 32)
}
