package pipeline

import (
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
type sample[T any] struct {
	encodeKey func(dst []byte, item T) ([]byte, error)
	mostBytes int64
	cutoff    atomic.Uint64 // of the tickets that are kept

	mu    sync.Mutex
	keys  []partitioner.SampledKey
	bytes int64
}

func newSample[T any](memory int64, encodeKey func([]byte, T) ([]byte, error)) *sample[T] {
	s := &sample[T]{encodeKey: encodeKey, mostBytes: memory / 32}
	s.cutoff.Store(math.MaxUint64 / sampleEvery)
	return s
}

// offer adds an item with the chance that all those in the sample have had.
func (s *sample[T]) offer(item T) error {
	if rand.Uint64() > s.cutoff.Load() {
		return nil
	}
	return s.add(item)
}

func (s *sample[T]) add(item T) error {
	key, err := s.encodeKey(nil, item)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keys = append(s.keys, partitioner.SampledKey{Ticket: rand.Uint64N(s.cutoff.Load() + 1), Encoded: key})
	s.bytes += int64(len(key))
	for len(s.keys) > mostSamples || s.bytes > s.mostBytes && len(s.keys) > 1 {
		s.halve()
	}
	return err
}

func (s *sample[T]) halve() {
	cutoff := s.cutoff.Load() / 2
	s.cutoff.Store(cutoff)
	s.keys = slices.DeleteFunc(s.keys, func(k partitioner.SampledKey) bool { return k.Ticket >= cutoff })
	s.bytes = 0
	for _, k := range s.keys {
		s.bytes += int64(len(k.Encoded))
	}
}
