package pipeline

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/sortshuffle/sortshuffle/partitioner"
)

const (
	sampleEvery         = 16 // items, at most
	samplesPerPartition = 20
	mostSamples         = 8192
)

// sampleKeys returns a fair choice among the keys of so many records. It is the same each time, so that it can be made again.
func sampleKeys(records source[rawRecord], count int64) source[[]byte] {
	cutoff := math.MaxUint64 / uint64(max(count/mostSamples, sampleEvery))
	return transformed(records, func(_ *task, emit func([]byte) error) func(rawRecord) error {
		var place uint64
		return func(record rawRecord) error {
			place++
			if xxh3.HashSeed(record.key, place) > cutoff {
				return nil
			}
			return emit(record.key)
		}
	})
}

// A sample is a random choice of a sort's encoded keys, within a number and a size.
type sample struct {
	mostBytes int64
	cutoff    uint64 // of the tickets that are kept
	keys      []partitioner.SampledKey
	bytes     int64
}

func (r *run) newSample() *sample {
	if r.cluster != nil { // where the bounds are part of a plan, which must stay small
		return &sample{mostBytes: 128 << 10, cutoff: math.MaxUint64}
	}
	return &sample{mostBytes: r.memory / 32, cutoff: math.MaxUint64}
}

// offer adds a copy of a key, with the chance that all those in the sample have had.
func (s *sample) offer(key []byte) {
	ticket := rand.Uint64()
	if ticket >= s.cutoff || int64(len(key)) > s.mostBytes {
		return
	}
	s.keys = append(s.keys, partitioner.SampledKey{Ticket: ticket, Encoded: bytes.Clone(key)})
	s.bytes += int64(len(key))
	for len(s.keys) > mostSamples || s.bytes > s.mostBytes {
		s.lowerCutoff()
	}
}

// lowerCutoff drops about an eighth of the keys.
func (s *sample) lowerCutoff() {
	s.cutoff -= s.cutoff / 8
	s.keys = slices.DeleteFunc(s.keys, func(k partitioner.SampledKey) bool { return k.Ticket >= s.cutoff })
	s.bytes = 0
	for _, k := range s.keys {
		s.bytes += int64(len(k.Encoded))
	}
}
