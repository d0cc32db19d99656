package merge

import (
	"bytes"
	"cmp"

	"github.com/zeebo/xxh3"
)

// An Order is an order of encoded keys. The zero Order is that of their bytes.
type Order struct {
	// Hashed puts keys in the order of their Hash, and then of their bytes.
	Hashed bool
	// Comparison, if set, orders keys by their decoded forms.
	Comparison Comparison
}

// Hash is the one that partitioner.Hash cuts into ranges. So partitions in this order, one after another, are in it as a whole.
func Hash(key []byte) uint64 { return xxh3.Hash(key) }

// A Comparison orders keys other than by their bytes.
type Comparison interface {
	// NewKeys returns room for n keys.
	NewKeys(n int) Keys
	// Weight returns about how much memory Keys take for a key.
	Weight(key []byte) int64
}

// Keys hold keys in numbered slots, so that each is decoded once and not at every comparison.
type Keys interface {
	// Set may keep encoded, until the slot is set again.
	Set(slot int, encoded []byte) error
	Compare(a, b int) int
}

// Compare compares two keys in an order that has no Comparison.
func (o Order) Compare(a, b []byte) int {
	order := bytes.Compare(a, b)
	if order == 0 || !o.Hashed {
		return order
	}
	return cmp.Or(cmp.Compare(Hash(a), Hash(b)), order)
}
