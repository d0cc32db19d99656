package main

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/sortshuffle/sortshuffle/shuffle"
)

const (
	skewedPartitions = 3 // by stored size, and as many by raw size
	keysPerPartition = 3

	// A partition is read whole up to keySample stored bytes. Of a larger one, that much is read, in about keyPicks pieces.
	keySample = 32 << 20
	keyPicks  = 32
)

// A frequentKey is one of the keys that have the most records in a partition.
type frequentKey struct {
	Partition int     `json:"partition"`
	Key       string  `json:"key"` // its JSON, shortened
	Records   int64   `json:"records"`
	Share     float64 `json:"share"` // of the partition's records
	Estimated bool    `json:"estimated"`
}

// frequentKeys returns the most frequent keys of the largest partitions.
func (s *source) frequentKeys(ctx context.Context, outputs []*output, sum *summary) (keys []frequentKey, _ error) {
	keyType := s.storedType(sum.Key)
	if keyType == emptyType {
		return nil, nil
	}
	partitions, err := skewed(outputs, sum.PartitionBytes)
	if err != nil {
		return nil, err
	}
	for _, partition := range partitions {
		size := sum.PartitionBytes[partition]
		counts, err := s.countKeys(ctx, outputs, partition, size)
		if err != nil {
			return nil, err
		}
		for _, c := range counts.top(keysPerPartition) {
			text, err := keyType.appendJSON(nil, []byte(c.key))
			if err != nil {
				text = appendBytes(nil, []byte(c.key))
			}
			keys = append(keys, frequentKey{
				Partition: partition, Key: shorten(string(text), shownName), Records: int64(math.Round(c.count)),
				Share: c.count / counts.total, Estimated: size > keySample || c.missed > 0,
			})
		}
	}
	return keys, nil
}

// skewed returns the partitions that are the largest as stored, and then any others that are as raw records.
// One key's records compress so well that the first kind may lack its partition.
func skewed(outputs []*output, stored []int64) ([]int, error) {
	raw := make([]int64, len(stored))
	for _, o := range outputs {
		sizes, err := o.RawSizes()
		if err != nil {
			return nil, err
		}
		for partition, size := range shuffle.Sizes(sizes).All() {
			if partition < len(raw) {
				raw[partition] += size
			}
		}
	}
	partitions := largest(stored)
	for _, partition := range largest(raw) {
		if !slices.Contains(partitions, partition) {
			partitions = append(partitions, partition)
		}
	}
	return partitions, nil
}

// largest returns the partitions that have the greatest sizes above zero, the greatest first.
func largest(sizes []int64) (partitions []int) {
	for partition, size := range sizes {
		if size > 0 {
			partitions = append(partitions, partition)
			slices.SortStableFunc(partitions, func(a, b int) int { return cmp.Compare(sizes[b], sizes[a]) })
			partitions = partitions[:min(len(partitions), skewedPartitions)]
		}
	}
	return partitions
}

// countKeys counts the keys of a partition of that stored size. A sampled record also counts for those not read.
func (s *source) countKeys(ctx context.Context, outputs []*output, partition int, size int64) (*keyCounter, error) {
	sample := sampler{from: partition, to: partition + 1, total: size}
	fraction := 1.0
	if size > keySample {
		sample.step, fraction = size/keyPicks, keySample/float64(size)
	}
	counts := newKeyCounter()
	err := s.eachPick(ctx, outputs, sample, func(r *segmentReader, p pick) error {
		read := min(p.Length, int64(math.Ceil(fraction*float64(p.standsFor))))
		weight := float64(p.standsFor) / float64(read)
		return r.firstRecords(p.Segment, read, func(key, _ []byte) error {
			counts.add(key, weight)
			return nil
		})
	})
	return counts, err
}
