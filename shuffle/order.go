package shuffle

import (
	"bytes"
	"fmt"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/merge"
)

// An order is a user's comparison, for the sorter and the merger.
type order[K any] struct {
	serializer codec.Serializer[K]
	compare    func(a, b K) int
	// strict tells apart, by their bytes, keys that the comparison does not, so that equal keys are neighbours.
	strict bool
}

// newOrder returns nil, which is byte order, if there is no comparison.
func newOrder[K any](serializer codec.Serializer[K], compare func(a, b K) int, strict bool) merge.Order {
	if compare == nil {
		return nil
	}
	return &order[K]{serializer, compare, strict}
}

// Weight allows a decoded key to point to twice its encoding.
func (o *order[K]) Weight(n int) int64 {
	return memory.SizeOf[K](1) + memory.SizeOf[[]byte](1) + 2*int64(n)
}

func (o *order[K]) NewKeys(n int) merge.Keys {
	keys := &orderedKeys[K]{order: *o, keeper: newKeeper(o.serializer), decoded: make([]K, n)}
	if o.strict {
		keys.encoded = make([][]byte, n)
	}
	return keys
}

type orderedKeys[K any] struct {
	order[K]
	keeper  keeper[K]
	decoded []K
	encoded [][]byte
}

func (k *orderedKeys[K]) Set(slot int, encoded []byte) (err error) {
	if k.strict {
		k.encoded[slot] = encoded
	}
	if k.decoded[slot], err = k.keeper.decode(encoded); err != nil {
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
