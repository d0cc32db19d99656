// Package partitioner decides which reduce partition a key belongs to.
//
// [Hash] spreads keys evenly and suits most shuffles. [Range] keeps them in order, so that sorted partitions read
// one after another are sorted as a whole; its [Bounds] are given, or chosen from a [Sample] of the keys.
// [Func] leaves the choice to a function. [RoundRobin] and [Manual] do not look at keys.
package partitioner

import (
	"fmt"
	"math/bits"

	"github.com/zeebo/xxh3"
)

// A Partitioner assigns keys to partitions. It must be safe for concurrent use and, unless it is [Keyless],
// give equal keys the same partition in every process.
type Partitioner[K any] interface {
	// Partitions returns the number of partitions.
	Partitions() int

	// Partition returns a number from 0 to Partitions()-1. It must neither change nor keep encoded, which is the
	// key's encoding. In a secondary sort it is that of the leading fields, and the key's other fields are zero.
	Partition(key K, encoded []byte) int

	// Fingerprint identifies the assignment: partitioners with the same fingerprint agree on every key.
	Fingerprint() string
}

// ByEncoding is a [Partitioner] that needs only a key's encoding.
// Writers then partition records in batches, and combined keys only once, which is faster.
type ByEncoding interface {
	// ByEncoding returns Partition without its first parameter.
	ByEncoding() func(encoded []byte) int
}

// identity is the part of a Partitioner that does not look at keys.
type identity struct {
	partitions  int
	fingerprint string
}

func (id *identity) Partitions() int     { return id.partitions }
func (id *identity) Fingerprint() string { return id.fingerprint }

// Hash returns a partitioner that spreads keys over n partitions by the XXH3 hash of their encoding.
// A key's partition is the same on every machine and in every release.
func Hash[K any](n int) Partitioner[K] {
	return &byEncoding[K]{identity{n, fmt.Sprintf("hash(xxh3, %d)", n)}, hashInto(n)}
}

// hashInto is not inlined, since the compiler would then inline nothing into the copy of its closure.
//
//go:noinline
func hashInto(n int) func([]byte) int {
	return func(encoded []byte) int {
		partition, _ := bits.Mul64(xxh3.Hash(encoded), uint64(n))
		return int(partition)
	}
}

type byEncoding[K any] struct {
	identity
	partition func(encoded []byte) int
}

func (p *byEncoding[K]) Partition(_ K, encoded []byte) int { return p.partition(encoded) }
func (p *byEncoding[K]) ByEncoding() func([]byte) int      { return p.partition }

// Func returns a partitioner that calls f, which must return a number from 0 to n-1 and keep the promises of
// [Partitioner]. The name stands for f in the fingerprint: change it when f changes.
// If f is nil the result is nil.
func Func[K any](name string, n int, f func(K) int) Partitioner[K] {
	if f == nil {
		return nil
	}
	return &function[K]{identity{n, fmt.Sprintf("func(%q, %d)", name, n)}, f}
}

type function[K any] struct {
	identity
	f func(K) int
}

func (f *function[K]) Partition(key K, _ []byte) int { return f.f(key) }
