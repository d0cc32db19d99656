package shuffle

import "github.com/sortshuffle/sortshuffle/codec"

// A slabDecoder decodes lent bytes into values that the caller may keep.
//
// Allocating costs more than all else that a short string or byte slice meets on its way. So several
// share a small slab, which is never used again, and which stays in memory while any of them is kept.
type slabDecoder[T any] struct {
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

func newSlabDecoder[T any](s codec.Serializer[T]) slabDecoder[T] {
	return slabDecoder[T]{Serializer: s, view: s.View()}
}

func (d *slabDecoder[T]) decode(src []byte) (T, error) {
	n := len(src)
	if d.view == nil || n == 0 || n > maxShared {
		return d.Decode(src)
	}
	if n > len(d.slab) {
		d.items = min(max(2*d.items, 4), slabItems)
		d.slab = make([]byte, min(n*d.items, maxSlab))
	}
	kept := d.slab[:n:n]
	d.slab = d.slab[n:]
	copy(kept, src)
	return d.view(kept), nil
}
