package shuffle

import (
	"encoding/binary"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// weighted returns what a record of a hash adds to the digest. That is a sum, so that neither order nor spills change it.
func weighted(hash uint64, partition int) uint64 { return hash * (2*uint64(partition) + 1) }

// tally counts framed records, after each of which batchSlack bytes can be read.
func tally(totals *index.Totals, bytes []byte, spans []record.Span) {
	const short = 16
	totals.Records += int64(len(spans))
	size, digest := 0, totals.Digest
	for i := range spans {
		span := &spans[i]
		n := span.End - span.Start
		if size += n; n <= short { // its header tells its length, so padding loses nothing
			padded, mask := bytes[span.Start:span.Start+short:span.Start+short], firstBytes(n)
			digest += weighted(mixWords(word(padded)&mask[0], word(padded[8:])&mask[1]), span.Partition)
		} else {
			digest += weighted(xxh3.Hash(span.In(bytes)), span.Partition)
		}
	}
	totals.RawBytes, totals.Digest = totals.RawBytes+int64(size), digest
}

func word(b []byte) uint64 { return binary.LittleEndian.Uint64(b) }

// mixWords hashes two words. Digests are stored, so it never changes.
func mixWords(a, b uint64) uint64 {
	const odd1, odd2 = 0x9e3779b97f4a7c15, 0xd6e8feb86659fd93
	hi, lo := bits.Mul64(a^odd2, odd1)
	hi, lo = bits.Mul64(hi^lo^b, odd2)
	return hi ^ lo
}

// masks is never written.
var masks = func() (masks [32][4]uint64) {
	for n := range masks {
		for i := range n {
			masks[n][i/8] |= 0xff << (i % 8 * 8)
		}
	}
	return masks
}()

// firstBytes returns the masks that keep the first n bytes of some words, for n below 32.
// They save a branch on the length of a short key.
func firstBytes(n int) *[4]uint64 { return &masks[n&31] }
