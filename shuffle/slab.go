package shuffle

import (
	"bytes"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/memory"
)

// A slabDecoder decodes lent bytes into values that the caller may keep. Its strings and byte slices share slabs.
type slabDecoder[T any] struct {
	codec.Serializer[T]
	view func([]byte) T
	slab slab
}

func newSlabDecoder[T any](s codec.Serializer[T]) slabDecoder[T] {
	return slabDecoder[T]{Serializer: s, view: s.View()}
}

func (d *slabDecoder[T]) decode(src []byte) (T, error) {
	if d.view == nil {
		return d.Decode(src)
	}
	return d.view(d.slab.keep(src)), nil
}

// A slab is one allocation for several short texts. It is sized by the text that starts it, and never used again.
type slab struct {
	free  []byte
	texts int // that it was made for, which start few for the sake of short reads
}

// maxShared is the longest text that shares a slab.
const maxShared = 1 << 10

// keep returns a copy of a text.
func (s *slab) keep(text []byte) []byte {
	n := len(text)
	if n > maxShared {
		return bytes.Clone(text)
	}
	if n > len(s.free) {
		s.texts = min(max(2*s.texts, 4), memory.SlabTexts)
		s.free = memory.Uncleared(min(n*s.texts, memory.SlabBytes))
	}
	kept := s.free[:n:n]
	s.free = s.free[n:]
	copy(kept, text)
	return kept
}
