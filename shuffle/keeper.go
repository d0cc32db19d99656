package shuffle

import "github.com/sortshuffle/sortshuffle/codec"

// A keeper decodes lent bytes into values that the caller may keep.
//
// Allocating costs more than all else that a short string or byte slice meets on its way. So several
// share a small slab, which is never used again, and which stays in memory while any of them is kept.
type keeper[T any] struct {
	codec.Serializer[T]
	view  func([]byte) T
	slab  []byte
	items int // in the last slab, which start small for the sake of short reads
}

const (
	// A slab is at most this many times the item that starts it, which bounds what keeping one item can pin.
	slabItems = 64
	maxSlab   = 16 << 10
	maxShared = 1 << 10
)

func newKeeper[T any](s codec.Serializer[T]) keeper[T] {
	return keeper[T]{Serializer: s, view: s.View()}
}

func (k *keeper[T]) decode(src []byte) (T, error) {
	n := len(src)
	if k.view == nil || n == 0 || n > maxShared {
		return k.Decode(src)
	}
	if n > len(k.slab) {
		k.items = min(max(2*k.items, 4), slabItems)
		k.slab = make([]byte, min(n*k.items, maxSlab))
	}
	kept := k.slab[:n:n]
	k.slab = k.slab[n:]
	copy(kept, src)
	return k.view(kept), nil
}
