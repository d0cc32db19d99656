package partitioner

import (
	"fmt"
	"math"
)

// Keyless is a [Partitioner] that does not go by keys, so that equal keys may lie in different partitions.
// Its Partition returns -1. Co-grouping and joins refuse it.
type Keyless interface {
	// Sequence returns what gives the partition of each of a map task's records in turn, or nil if the task chooses them.
	Sequence(mapID int) func() int
}

type keyless[K any] struct{ identity }

func (*keyless[K]) Partition(K, []byte) int { return -1 }

// Manual returns a partitioner that leaves each record's partition, from 0 to n-1, to the task that writes it.
func Manual[K any](n int) Partitioner[K] {
	return &manual[K]{keyless[K]{identity{n, fmt.Sprintf("manual(%d)", n)}}}
}

type manual[K any] struct{ keyless[K] }

func (*manual[K]) Sequence(int) func() int { return nil }

// RoundRobin returns a partitioner that deals each map task's records to n partitions in turn. Where a task starts depends
// on its ID alone, so that many small tasks fill the partitions evenly, and a retry with the same input gives the same output.
func RoundRobin[K any](n int) Partitioner[K] {
	stride := int(math.Round(float64(n) / math.Phi))
	for n > 0 && gcd(stride, n) != 1 {
		stride++
	}
	return &roundRobin[K]{keyless[K]{identity{n, fmt.Sprintf("round-robin(%d)", n)}}, stride}
}

type roundRobin[K any] struct {
	keyless[K]
	// stride is the distance between the starts of neighbouring tasks. As the golden section of the partitions,
	// it spreads any number of starts evenly. As it has no factor in common with them, n tasks have n starts.
	stride int
}

func (r *roundRobin[K]) Sequence(mapID int) func() int {
	n := r.partitions
	turn := int64(mapID%n) + int64(mapID/n%n) // the second term parts IDs that are multiples of n
	next := int(turn * int64(r.stride) % int64(n))
	return func() int {
		partition := next
		next++
		if next == n {
			next = 0
		}
		return partition
	}
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
