package partitioner

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/prefix"
)

var errNoCompare = errors.New("partitioner: the comparison is nil")

// Bounds divide the keys into ranges. They are plain data that survives encoding/json: choose them once, and send
// them to every process.
type Bounds struct {
	Serializer string   `json:"serializer"` // the name of the keys' serializer
	Partitions int      `json:"partitions"` // at least len(Keys)+1; any beyond that stay empty
	Keys       [][]byte `json:"keys"`       // encoded and ascending; Keys[i] is the least key of partition i+1
}

// NewBounds returns the bounds of len(keys)+1 partitions. Each key, in ascending order, starts a new partition.
func NewBounds[K any](key codec.Serializer[K], keys ...K) (Bounds, error) {
	key, err := key.Key()
	if err != nil {
		return Bounds{}, err
	}
	bounds := Bounds{Serializer: key.Name(), Partitions: len(keys) + 1, Keys: make([][]byte, len(keys))}
	for i, k := range keys {
		if bounds.Keys[i], err = key.Append(nil, k); err != nil {
			return Bounds{}, fmt.Errorf("partitioner: bound %d: %w", i, err)
		}
	}
	return bounds, nil
}

// Range returns a partitioner that gives each partition one range of keys, in their natural order.
// key must be ordered. A shuffle refuses it beside another key serializer, or a comparison of its own.
func Range[K any](key codec.Serializer[K], bounds Bounds) (Partitioner[K], error) {
	if _, err := decodeBounds(key, bounds); err != nil {
		return nil, err
	}
	if !key.Ordered() {
		return nil, fmt.Errorf("partitioner: %q is not ordered; use RangeFunc", key.Name())
	}
	if err := checkAscending(bounds.Keys, bytes.Compare); err != nil {
		return nil, err
	}
	bounds = bounds.clone()
	r := &byteRanges{bounds: bounds.Keys}
	for _, bound := range r.bounds {
		r.prefixes = append(r.prefixes, prefix.Of(bound))
	}
	r.index = newPrefixIndex(r.prefixes)
	return &naturalRanges[K]{byEncoding[K]{bounds.identify("range"), r.partition}, ranges{bounds}}, nil
}

// RangeFunc is like [Range], but in the order of compare, which must be safe for concurrent use. The name stands
// for compare in the fingerprint.
func RangeFunc[K any](name string, key codec.Serializer[K], bounds Bounds, compare func(a, b K) int) (Partitioner[K], error) {
	if compare == nil {
		return nil, errNoCompare
	}
	keys, err := decodeBounds(key, bounds)
	if err != nil {
		return nil, err
	}
	if err := checkAscending(keys, compare); err != nil {
		return nil, err
	}
	return &funcRanges[K]{bounds.identify(fmt.Sprintf("range %q", name)), ranges{bounds.clone()}, keys, compare}, nil
}

func decodeBounds[K any](key codec.Serializer[K], bounds Bounds) ([]K, error) {
	if bounds.Partitions <= len(bounds.Keys) {
		return nil, fmt.Errorf("partitioner: %d bounds do not fit %d partitions", len(bounds.Keys), bounds.Partitions)
	}
	return decodeKeys(key, bounds.Serializer, bounds.Keys)
}

// decodeKeys decodes keys that the named serializer encoded.
func decodeKeys[K any](key codec.Serializer[K], serializer string, encoded [][]byte) ([]K, error) {
	key, err := key.Key()
	if err != nil {
		return nil, err
	}
	if len(encoded) > 0 && serializer != key.Name() {
		return nil, fmt.Errorf("partitioner: the keys were encoded by %q, not by %q", serializer, key.Name())
	}
	keys := make([]K, len(encoded))
	for i := range encoded {
		if keys[i], err = key.Decode(encoded[i]); err != nil {
			return nil, fmt.Errorf("partitioner: key %d: %w", i, err)
		}
	}
	return keys, nil
}

func checkAscending[K any](bounds []K, compare func(a, b K) int) error {
	for i := 1; i < len(bounds); i++ {
		if compare(bounds[i-1], bounds[i]) >= 0 {
			return fmt.Errorf("partitioner: bounds must ascend, but bound %d does not come after bound %d", i, i-1)
		}
	}
	return nil
}

// identify returns the identity of a partitioner of the given kind that uses b.
func (b Bounds) identify(kind string) identity {
	var keys []byte
	for _, key := range b.Keys {
		keys = append(binary.AppendUvarint(keys, uint64(len(key))), key...)
	}
	return identity{b.Partitions, fmt.Sprintf("%s(%x, %d)", kind, sha256.Sum256(keys), b.Partitions)}
}

func (b Bounds) clone() Bounds {
	b.Keys = slices.Clone(b.Keys)
	for i, key := range b.Keys {
		b.Keys[i] = bytes.Clone(key)
	}
	return b
}

// ranges lets a shuffle check a partitioner's bounds against its own serializer and order.
type ranges struct{ given Bounds }

func (r ranges) Bounds() Bounds { return r.given }

type naturalRanges[K any] struct {
	byEncoding[K]
	ranges
}

type funcRanges[K any] struct {
	identity
	ranges
	bounds  []K
	compare func(a, b K) int
}

func (r *funcRanges[K]) Partition(key K, _ []byte) int {
	return sort.Search(len(r.bounds), func(i int) bool { return r.compare(r.bounds[i], key) > 0 })
}

// byteRanges looks only at the encoding. So a group's leading fields, which sort just before all its keys,
// stand for the whole group.
type byteRanges struct {
	bounds   [][]byte
	prefixes []uint64 // of the bounds
	index    prefixIndex
}

func (r *byteRanges) partition(encoded []byte) int {
	p := prefix.Of(encoded)
	end := r.index.countUpTo(p)
	if end == 0 || r.prefixes[end-1] != p {
		return end
	}
	start, _ := slices.BinarySearch(r.prefixes[:end], p)
	i, found := slices.BinarySearchFunc(r.bounds[start:end], encoded, bytes.Compare)
	if found {
		i++
	}
	return start + i
}
