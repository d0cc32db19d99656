package shuffle

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/deep"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/merge"
)

// A keyOrder is the order in which a read gives keys. The zero keyOrder is that of their encodings.
type keyOrder[K any] struct {
	hashed  bool
	compare func(a, b K) int
}

// A comparison is a user's, as a merge.Comparison.
type comparison[K any] struct {
	serializer codec.Serializer[K]
	compare    func(a, b K) int
	// strict tells apart, by their bytes, keys that the comparison does not, so that equal keys are neighbours.
	strict    bool
	estimator deep.Estimator[K]
}

// merging returns the order for the sorter and the merger.
func (o keyOrder[K]) merging(serializer codec.Serializer[K], strict bool) merge.Order {
	if o.compare == nil {
		return merge.Order{Hashed: o.hashed}
	}
	return merge.Order{Comparison: &comparison[K]{serializer, o.compare, strict, deep.Estimator[K]{Decode: serializer.Decode}}}
}

// Weight counts a key's heap memory twice, since decoding it again to check and return it leaves as much garbage.
func (o *comparison[K]) Weight(key []byte) int64 {
	return memory.SizeOf[K](1) + memory.SizeOf[[]byte](1) + 2*int64(o.estimator.Estimate(nil, key).Bytes)
}

func (o *comparison[K]) NewKeys(n int) merge.Keys {
	keys := &orderedKeys[K]{comparison: o, decoder: newSlabDecoder(o.serializer), decoded: make([]K, n)}
	if o.strict {
		keys.encoded = make([][]byte, n)
	}
	return keys
}

type orderedKeys[K any] struct {
	*comparison[K]
	decoder slabDecoder[K]
	decoded []K
	encoded [][]byte
}

func (k *orderedKeys[K]) Set(slot int, encoded []byte) (err error) {
	if k.strict {
		k.encoded[slot] = encoded
	}
	if k.decoded[slot], err = k.decoder.decode(encoded); err != nil {
		return fmt.Errorf("decoding a key: %w", err)
	}
	return nil
}

func (k *orderedKeys[K]) Compare(a, b int) int {
	order := k.compare(k.decoded[a], k.decoded[b])
	if order == 0 && k.strict {
		return bytes.Compare(k.encoded[a], k.encoded[b])
	}
	return order
}

var errDisorder = errors.New("Dependency.Compare finds the keys that it has sorted out of order: " +
	"it is not a consistent three-way comparison, or it keeps state that several tasks use at once")

// An orderCheck is a cursor that holds a user's comparison to the order that it has made.
type orderCheck[K any] struct {
	in       record.Cursor
	decoder  slabDecoder[K]
	compare  func(a, b K) int
	previous K
	started  bool
}

func (c *orderCheck[K]) Next() (*record.Batch, error) {
	batch, err := c.in.Next()
	if err != nil {
		return nil, err
	}
	for i := range batch.Spans {
		key, err := c.decoder.decode(batch.Key(&batch.Spans[i]))
		if err != nil {
			return nil, fmt.Errorf("decoding a key: %w", err)
		}
		if c.started && c.falls(c.previous, key) {
			return nil, errDisorder
		}
		c.previous, c.started = key, true
	}
	return batch, nil
}

// falls asks both ways, since a comparison that never returns zero gives equal keys the same answer in each.
func (c *orderCheck[K]) falls(from, to K) bool {
	forward := cmp.Compare(c.compare(from, to), 0)
	return forward >= 0 && cmp.Compare(c.compare(to, from), 0) < forward
}
