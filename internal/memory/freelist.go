package memory

import (
	"math/bits"
)

const (
	smallest    = 512
	finelySized = 64 << 10
)

// Size returns what an allocation of n bytes takes. Sizes are few, so that buffers find a second use:
// powers of two, and from 64 KiB on eight to each doubling. From 4 KiB on they are whole pages, which releasePages needs.
func Size(n int) int {
	n = max(n, smallest)
	return SizeBelow(n + step(n) - 1)
}

// SizeBelow returns the largest allocation that takes at most n bytes, or zero.
func SizeBelow(n int) int {
	if n < smallest {
		return 0
	}
	return n &^ (step(n) - 1)
}

func step(n int) int {
	if n < finelySized {
		return 1 << (bits.Len(uint(n)) - 1)
	}
	return 1 << (bits.Len(uint(n)) - 4)
}

// A freeList keeps freed buffers, since a fresh one costs a page fault for every 4 KiB.
type freeList struct {
	bySize map[int]*shelf
	bytes  int64
	clock  uint64
}

type shelf struct {
	buffers  [][]byte
	lastUsed uint64
}

func (p *freeList) put(buffer []byte) {
	s := p.bySize[len(buffer)]
	if s == nil {
		if p.bySize == nil {
			p.bySize = map[int]*shelf{}
		}
		s = new(shelf)
		p.bySize[len(buffer)] = s
	}
	p.clock++
	s.buffers, s.lastUsed = append(s.buffers, buffer), p.clock
	p.bytes += int64(len(buffer))
}

// take returns the buffer of a size that was freed last, or nil.
func (p *freeList) take(size int) []byte {
	s := p.bySize[size]
	if s == nil || len(s.buffers) == 0 {
		return nil
	}
	last := len(s.buffers) - 1
	buffer := s.buffers[last]
	s.buffers[last], s.buffers = nil, s.buffers[:last]
	p.bytes -= int64(size)
	return buffer
}

// shrink drops buffers, of the sizes longest unused first, until at most limit bytes are left.
func (p *freeList) shrink(limit int64) {
	for p.bytes > max(limit, 0) {
		stalest := 0
		for size, s := range p.bySize {
			if len(s.buffers) > 0 && (stalest == 0 || s.lastUsed < p.bySize[stalest].lastUsed) {
				stalest = size
			}
		}
		releasePages(p.take(stalest))
	}
}
