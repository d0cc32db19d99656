package shuffle

import (
	"encoding/binary"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/sortshuffle/sortshuffle/index"
)

// tally counts a stored record of a size and a hash. The digest is a sum, so that neither order nor spills change it.
func tally(totals *index.Totals, partition, size int, hash uint64) {
	totals.Records++
	totals.RawBytes += int64(size)
	totals.Digest += hash * (2*uint64(partition) + 1)
}

// tallyAll counts framed records, after each of which batchSlack bytes can be read.
func tallyAll(totals *index.Totals, bytes []byte, items []item) {
	sum := *totals
	for i := range items {
		it := &items[i]
		var hash uint64
		if n := it.end - it.key; n <= 16 { // its header tells its length, so padding loses nothing
			record, mask := (*[16]byte)(bytes[it.key:]), firstBytes(n)
			hash = mixWords(word(record[:])&word(mask[:]), word(record[8:])&word(mask[8:]))
		} else {
			hash = xxh3.Hash(it.record(bytes))
		}
		tally(&sum, it.partition, it.end-it.key, hash)
	}
	*totals = sum
}

func word(b []byte) uint64 { return binary.LittleEndian.Uint64(b) }

// mixWords hashes two words. Digests are stored, so it never changes.
func mixWords(a, b uint64) uint64 {
	const odd1, odd2 = 0x9e3779b97f4a7c15, 0xd6e8feb86659fd93
	hi, lo := bits.Mul64(a^odd2, odd1)
	hi, lo = bits.Mul64(hi^lo^b, odd2)
	return hi ^ lo
}

// onesThenZeros is never written.
var onesThenZeros = [48]byte{
	255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255,
}

// firstBytes returns a mask that keeps the first n bytes, of up to 24. It saves a branch on the length of a short key.
func firstBytes(n int) *[24]byte { return (*[24]byte)(onesThenZeros[24-n:]) }
