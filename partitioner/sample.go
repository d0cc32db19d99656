package partitioner

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/sortshuffle/sortshuffle/codec"
)

// A Sample is a random choice of keys, from which to choose [Bounds]. It is plain data that survives encoding/json.
//
// Every key that is seen draws a ticket, and a sample holds those with the lowest. So the lowest tickets of several
// samples are a fair sample of all their keys, however many each one saw.
type Sample struct {
	Serializer string       `json:"serializer"` // the name of the keys' serializer
	Size       int          `json:"size"`       // the most keys it may hold
	Keys       []SampledKey `json:"keys"`
}

// A SampledKey is one key of a [Sample].
type SampledKey struct {
	Ticket  uint64 `json:"ticket"`
	Encoded []byte `json:"encoded"`
}

// ticketLimit keeps tickets exact for whatever reads JSON numbers as floats.
const ticketLimit = 1 << 53

// trim drops all but the Size lowest tickets, which it sorts.
func (s *Sample) trim() {
	slices.SortFunc(s.Keys, func(a, b SampledKey) int {
		if a.Ticket != b.Ticket {
			return cmp.Compare(a.Ticket, b.Ticket)
		}
		return bytes.Compare(a.Encoded, b.Encoded)
	})
	s.Keys = slices.Delete(s.Keys, min(s.Size, len(s.Keys)), len(s.Keys))
}

// Merge returns one sample of all the keys that the given samples saw, of the least of their sizes.
// Their order does not matter, and a zero Sample is ignored.
func Merge(samples ...Sample) (Sample, error) {
	var merged Sample
	for _, s := range samples {
		switch {
		case s.Size == 0 && len(s.Keys) == 0:
			continue
		case s.Size < max(1, len(s.Keys)):
			return Sample{}, fmt.Errorf("partitioner: a sample of size %d holds %d keys", s.Size, len(s.Keys))
		case merged.Size == 0:
			merged.Serializer, merged.Size = s.Serializer, s.Size
		case s.Serializer != merged.Serializer:
			return Sample{}, fmt.Errorf("partitioner: cannot merge samples of %q and %q", merged.Serializer, s.Serializer)
		}
		merged.Size = min(merged.Size, s.Size)
		merged.Keys = append(merged.Keys, s.Keys...)
	}
	merged.trim()
	merged.Keys = slices.Clone(merged.Keys)
	return merged, nil
}

// A Sampler takes a [Sample] of one task's keys. It is for one goroutine, and holds at most twice its size in keys.
type Sampler[K any] struct {
	key    codec.Serializer[K]
	seed   uint64
	random rand.PCG
	cutoff uint64 // tickets from here up cannot be among the lowest
	sample Sample
}

// NewSampler returns a sampler that keeps up to size keys. With 100 keys per partition, partitions typically differ
// from their mean size by a tenth. The same seed and keys give the same sample; give each task its own seed,
// such as its map ID.
func NewSampler[K any](key codec.Serializer[K], size int, seed uint64) (*Sampler[K], error) {
	key, err := key.Key()
	if err != nil {
		return nil, err
	}
	if size < 1 {
		return nil, fmt.Errorf("partitioner: a sample's size must be positive, not %d", size)
	}
	return &Sampler[K]{key: key, seed: seed, cutoff: ticketLimit, sample: Sample{Serializer: key.Name(), Size: size}}, nil
}

// Add offers a key. It is encoded only if it may be kept, which soon becomes rare.
func (s *Sampler[K]) Add(key K) error {
	ticket := s.random.Uint64() % ticketLimit
	if ticket >= s.cutoff {
		return nil
	}
	encoded, err := s.key.Append(nil, key)
	if err != nil {
		return err
	}
	if len(s.sample.Keys) == 0 { // With the first key in the seed, tasks that share one still draw apart.
		s.random.Seed(s.seed, xxh3.HashSeed(encoded, s.seed))
		ticket = s.random.Uint64() % ticketLimit
	}
	s.sample.Keys = append(s.sample.Keys, SampledKey{ticket, encoded})
	if len(s.sample.Keys)/2 >= s.sample.Size {
		s.sample.trim()
		s.cutoff = s.sample.Keys[s.sample.Size-1].Ticket
	}
	return nil
}

// Sample returns the sample of the keys added so far.
func (s *Sampler[K]) Sample() Sample {
	s.sample.trim()
	sample := s.sample
	sample.Keys = slices.Clone(sample.Keys)
	return sample
}
