package pipeline

import (
	"bytes"
	"slices"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
)

// ranges partition a sort by bounds that are chosen after its shuffle is registered, as a Job needs. Reads use no bounds.
type ranges[K any] struct {
	keys       codec.Serializer[K]
	compare    func(a, b K) int                // nil for the order of encodings
	decode     func(encoded []byte) (K, error) // beside compare
	partitions int

	byCompare  partitioner.Partitioner[K]
	byEncoding partitioner.Partitioner[[]byte]
	hot        []int // partitions that have one key, which is common
}

func (r *ranges[K]) partitioner(partitions int) partitioner.Partitioner[K] {
	r.partitions = partitions
	if r.compare != nil {
		return r
	}
	return encodedRanges[K]{r}
}

func (r *ranges[K]) Partitions() int                     { return r.partitions }
func (*ranges[K]) Fingerprint() string                   { return "sampled ranges" }
func (r *ranges[K]) Partition(key K, encoded []byte) int { return r.byCompare.Partition(key, encoded) }

type encodedRanges[K any] struct{ *ranges[K] }

func (r encodedRanges[K]) Partition(_ K, encoded []byte) int { return r.partition(encoded) }
func (r encodedRanges[K]) ByEncoding() func([]byte) int      { return r.partition }
func (r encodedRanges[K]) partition(encoded []byte) int      { return r.byEncoding.Partition(nil, encoded) }

// of returns the partition of an encoded key.
func (r *ranges[K]) of(encoded []byte) (int, error) {
	if r.compare == nil {
		return r.byEncoding.Partition(nil, encoded), nil
	}
	key, err := r.decode(encoded)
	if err != nil {
		return 0, err
	}
	return r.Partition(key, encoded), nil
}

// bounds are what a sample tells of the keys. They are plain data.
type bounds struct {
	partitioner.Bounds
	Hot [][]byte // common keys, which have a partition each
}

func (r *ranges[K]) choose(keys []partitioner.SampledKey) (b bounds, err error) {
	sample := partitioner.Sample{Serializer: r.keys.Name(), Size: mostSamples, Keys: keys}
	if r.compare == nil {
		return r.chooseByEncoding(sample)
	}
	b.Bounds, err = partitioner.ChooseBoundsFunc(r.keys, r.compare, r.partitions, sample)
	return b, err
}

// chooseByEncoding gives each common key a partition to itself, which ends at the least bytes that follow the key's.
func (r *ranges[K]) chooseByEncoding(sample partitioner.Sample) (b bounds, err error) {
	counts := map[string]int{}
	for _, k := range sample.Keys {
		counts[string(k.Encoded)]++
		if counts[string(k.Encoded)] == 4*len(sample.Keys)/r.partitions+2 {
			b.Hot = append(b.Hot, k.Encoded)
		}
	}
	if b.Bounds, err = partitioner.ChooseBounds(r.partitions-2*len(b.Hot), sample); err != nil {
		return b, err
	}
	for _, key := range b.Hot {
		b.Keys = append(b.Keys, key, append(bytes.Clone(key), 0))
	}
	slices.SortFunc(b.Keys, bytes.Compare)
	b.Keys, b.Serializer, b.Partitions = slices.CompactFunc(b.Keys, bytes.Equal), codec.Bytes.Name(), r.partitions
	return b, nil
}

// use sets the bounds. Later calls do nothing, since tasks may be running by then.
func (r *ranges[K]) use(b bounds) (err error) {
	switch {
	case r.byCompare != nil || r.byEncoding != nil:
		return nil
	case r.compare != nil:
		r.byCompare, err = partitioner.RangeFunc("", r.keys, b.Bounds, r.compare)
		return err
	}
	if r.byEncoding, err = partitioner.Range(codec.Bytes, b.Bounds); err != nil {
		return err
	}
	for _, key := range b.Hot {
		r.hot = append(r.hot, r.byEncoding.Partition(nil, key))
	}
	return nil
}

// splitHot divides by output each section that has one key and nothing else. Its records are in order as they are.
func (r *ranges[K]) splitHot(sections []section) (split []section) {
	for _, whole := range sections {
		if slices.ContainsFunc(r.hot, whole.hasOnly) {
			split = append(split, byOutput(whole.statuses, whole.from, whole.to)...)
		} else {
			split = append(split, whole)
		}
	}
	return split
}

// hasOnly reports whether all of a section's bytes are one partition's.
func (s section) hasOnly(partition int) bool {
	if partition < s.from || partition >= s.to {
		return false
	}
	rest := s.bytes
	for _, status := range s.statuses {
		rest -= status.Sizes.Of(partition)
	}
	return rest == 0
}
