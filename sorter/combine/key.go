package combine

import "encoding/binary"

// A tableKey is 24 bytes: a key of up to inlineKey bytes padded with zeros, its length, and the batch's partition.
// For a longer key they are the key's hash, then where the key lies, and longKey for the length.
type tableKey [24]byte

const (
	inlineKey   = 19
	longKey     = 0xff
	partitionAt = inlineKey + 1
)

func (k *tableKey) word(i int) uint64 { return binary.LittleEndian.Uint64(k[8*i:]) }
func (k *tableKey) long() bool        { return k[inlineKey] == longKey }
func (k *tableKey) partition() int    { return int(int32(binary.LittleEndian.Uint32(k[partitionAt:]))) }

func (k *tableKey) set(a, b, c uint64) {
	binary.LittleEndian.PutUint64(k[:], a)
	binary.LittleEndian.PutUint64(k[8:], b)
	binary.LittleEndian.PutUint64(k[16:], c)
}

// mayBe reports whether two long keys are the same, but for their bytes.
func (k *tableKey) mayBe(other *tableKey) bool {
	return k.word(0) == other.word(0) && k.word(2) == other.word(2)
}
