package shuffle

import (
	"encoding/binary"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// A digest is the sum of one term for each record, so that neither order nor spills change it.
// The partition is hashed into the term: were it a factor, records could swap partitions and leave the sum as it was.
func digestTerm(recordHash uint64, partition int) uint64 {
	return mixWords(uint64(partition), recordHash)
}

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
			digest += digestTerm(mixWords(word(padded)&mask[0], word(padded[8:])&mask[1]), span.Partition)
		} else {
			digest += digestTerm(xxh3.Hash(span.In(bytes)), span.Partition)
		}
	}
	totals.RawBytes, totals.Digest = totals.RawBytes+int64(size), digest
}

// digest sums up a batch as it was written, since what combining makes of it can depend
// on where spills fall, as a sum of floats does. The table must have looked the batch up.
func (c *combining[V, A]) digest(b *batch) (sum uint64) {
	hashes := c.hashes[:b.count]
	if !c.shared {
		c.hash(c.values[:b.count], hashes)
	}
	for i, valueHash := range hashes {
		key := &c.table.keys[i]
		keyHash := foldedProduct(key.word(0)^odd1, key.word(1)^odd2)
		if key.long() {
			keyHash = xxh3.Hash(b.key(i))
		}
		sum += foldedProduct(keyHash^key.word(2), valueHash) // the last word holds the partition
	}
	return sum
}

func word(b []byte) uint64 { return binary.LittleEndian.Uint64(b) }

const odd1, odd2 = 0x9e3779b97f4a7c15, 0xd6e8feb86659fd93

// mixWords hashes two words. Digests are stored, so it never changes.
func mixWords(a, b uint64) uint64 { return foldedProduct(foldedProduct(a^odd2, odd1)^b, odd2) }

func foldedProduct(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a, b)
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
