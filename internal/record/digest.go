package record

import (
	"encoding/binary"
	"math/bits"

	"github.com/zeebo/xxh3"
)

// A digest is the sum of one term for each record, so that neither order nor spills change it.
// Digests are stored, so the functions here change only with the format version.

// DigestTerm hashes the partition into the term. Were it a factor, records could swap partitions and keep their sum.
func DigestTerm(recordHash uint64, partition int) uint64 { return Mix(uint64(partition), recordHash) }

// Digest returns the digest and the size of a Builder's batch, after Layout.Frame.
func (b *Batch) Digest() (digest uint64, size int) {
	const short = 16
	for i := range b.Spans {
		span := &b.Spans[i]
		n := span.End - span.Header
		size += n
		if n > short {
			digest += DigestTerm(xxh3.Hash(b.Framed(span)), span.Partition)
			continue
		}
		// Its header tells its length, so padding loses nothing.
		padded, mask := b.Bytes[span.Header:span.Header+short:span.Header+short], FirstBytes(n)
		first, second := binary.LittleEndian.Uint64(padded), binary.LittleEndian.Uint64(padded[8:])
		digest += DigestTerm(Mix(first&mask[0], second&mask[1]), span.Partition)
	}
	return digest, size
}

// Multipliers that spread bits well.
const (
	Odd1 = 0x9e3779b97f4a7c15
	Odd2 = 0xd6e8feb86659fd93
)

// Mix hashes two words.
func Mix(a, b uint64) uint64 { return FoldedProduct(FoldedProduct(a^Odd2, Odd1)^b, Odd2) }

// FoldedProduct returns the two halves of a product, one over the other.
func FoldedProduct(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a, b)
	return hi ^ lo
}

// masks is never written.
var masks = func() (masks [Slack][4]uint64) {
	for n := range masks {
		for i := range n {
			masks[n][i/8] |= 0xff << (i % 8 * 8)
		}
	}
	return masks
}()

// FirstBytes returns the masks that keep the first n bytes of some words, for n below Slack.
// They save a branch on the length of a short key.
func FirstBytes(n int) *[4]uint64 { return &masks[n&(Slack-1)] }
