package pipeline

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sortshuffle/sortshuffle/partitioner"
)

const (
	sampleEvery         = 16 // items, at most
	samplesPerPartition = 20
	mostSamples         = 8192
)

// A sample is a random choice of a sort's encoded keys, within a number and a size. It is safe for concurrent use.
type sample struct {
	mostBytes int64
	cutoff    atomic.Uint64 // of the tickets that are kept

	mu    sync.Mutex
	keys  []partitioner.SampledKey
	bytes int64
}

func newSample(memory int64) *sample {
	s := &sample{mostBytes: memory / 32}
	s.cutoff.Store(math.MaxUint64 / sampleEvery)
	return s
}

// offer adds a copy of a key, with the chance that all those in the sample have had.
func (s *sample) offer(key []byte) {
	if rand.Uint64() <= s.cutoff.Load() {
		s.add(bytes.Clone(key))
	}
}

func (s *sample) add(key []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keys = append(s.keys, partitioner.SampledKey{Ticket: rand.Uint64N(s.cutoff.Load() + 1), Encoded: key})
	s.bytes += int64(len(key))
	for len(s.keys) > mostSamples || s.bytes > s.mostBytes && len(s.keys) > 1 {
		s.halve()
	}
}

func (s *sample) halve() {
	cutoff := s.cutoff.Load() / 2
	s.cutoff.Store(cutoff)
	s.keys = slices.DeleteFunc(s.keys, func(k partitioner.SampledKey) bool { return k.Ticket >= cutoff })
	s.bytes = 0
	for _, k := range s.keys {
		s.bytes += int64(len(k.Encoded))
	}
}
