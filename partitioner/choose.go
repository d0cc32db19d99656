package partitioner

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/sortshuffle/sortshuffle/codec"
)

// ChooseBounds returns bounds for [Range] that share the sampled keys evenly among n partitions.
// Equal keys cannot be parted, so a very common key counts as one partition's share, and the other keys share the
// rest. With fewer than n distinct keys, the last partitions stay empty.
func ChooseBounds(n int, samples ...Sample) (Bounds, error) {
	bounds, err := sampledKeys(n, samples)
	if err != nil {
		return Bounds{}, err
	}
	bounds.Keys = choose(n, bounds.Keys, bounds.Keys, bytes.Compare)
	return bounds, nil
}

// ChooseBoundsFunc is like [ChooseBounds], but for [RangeFunc].
func ChooseBoundsFunc[K any](key codec.Serializer[K], compare func(a, b K) int, n int, samples ...Sample) (Bounds, error) {
	if compare == nil {
		return Bounds{}, errNoCompare
	}
	bounds, err := sampledKeys(n, samples)
	if err != nil {
		return Bounds{}, err
	}
	keys, err := decodeKeys(key, bounds.Serializer, bounds.Keys)
	if err != nil {
		return Bounds{}, err
	}
	bounds.Keys = choose(n, bounds.Keys, keys, compare)
	return bounds, nil
}

// sampledKeys returns Bounds that hold every key of the merged samples, for choose to thin out.
func sampledKeys(n int, samples []Sample) (Bounds, error) {
	if n < 1 {
		return Bounds{}, fmt.Errorf("partitioner: the number of partitions must be positive, not %d", n)
	}
	sample, err := Merge(samples...)
	bounds := Bounds{Serializer: sample.Serializer, Partitions: n}
	for _, key := range sample.Keys {
		bounds.Keys = append(bounds.Keys, key.Encoded)
	}
	return bounds, err
}

// choose returns the encodings of the keys that start each of up to n partitions but the first.
//
// It lays the distinct keys along a line of n equal shares, each as long as it is common but no longer than one
// share. A key belongs to the share that holds its middle.
func choose[K any](n int, encoded [][]byte, keys []K, compare func(a, b K) int) (bounds [][]byte) {
	firsts, counts := distinct(keys, compare)
	rare, shares := fairShare(counts, min(n, len(counts)))
	var position, partition int64 // in 1/shares of a key, so that one share is exactly rare long
	for i, count := range counts {
		length := min(count*shares, rare)
		if p := (position + length/2) / rare; p > partition {
			bounds, partition = append(bounds, encoded[firsts[i]]), p
		}
		position += length
	}
	return bounds
}

// distinct returns, for each distinct key in ascending order, one index at which it occurs and its count.
func distinct[K any](keys []K, compare func(a, b K) int) (firsts []int, counts []int64) {
	order := make([]int, len(keys))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return compare(keys[a], keys[b]) })
	for i, k := range order {
		if i == 0 || compare(keys[order[i-1]], keys[k]) != 0 {
			firsts, counts = append(firsts, k), append(counts, 0)
		}
		counts[len(counts)-1]++
	}
	return firsts, counts
}

// fairShare sets one of n partitions aside for each key that would overfill it, and returns the total count of the
// other keys and the number of partitions left for them.
func fairShare(counts []int64, n int) (rare, shares int64) {
	shares = int64(n)
	for _, count := range counts {
		rare += count
	}
	for _, count := range slices.Backward(slices.Sorted(slices.Values(counts))) {
		if count*shares <= rare {
			break
		}
		rare, shares = rare-count, shares-1
	}
	return rare, shares
}
