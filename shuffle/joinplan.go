package shuffle

import (
	"cmp"
	"context"
	"slices"

	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/merge"
)

// A JoinPart holds the arguments for one task's Join or OuterJoin.
type JoinPart[K, L, R any] struct {
	Left     Side[K, L]
	Right    Side[K, R]
	From, To int
}

// PlanJoin divides a join into parts of about target stored bytes. Under HashOrder and partitioner.Hash,
// or under partitioner.Range, the parts one after another give just what one join of all partitions would.
//
// It joins small partitions. Where a large one is mostly one key, which it reads a sample to find,
// it divides that key's pairs among several parts.
func PlanJoin[K, L, R any](ctx context.Context, left Side[K, L], right Side[K, R], target int64) (parts []JoinPart[K, L, R], _ error) {
	if err := checkSides(left, right); err != nil {
		return nil, err
	}
	leftStatuses, leftSizes, leftErr := left.handle.s.sizes(left.statuses, target)
	rightStatuses, rightSizes, rightErr := right.handle.s.sizes(right.statuses, target)
	if err := cmp.Or(annotate(left.handle.s.id, leftErr), annotate(right.handle.s.id, rightErr)); err != nil {
		return nil, err
	}
	left.statuses, right.statuses = leftStatuses, rightStatuses
	sizes := slices.Clone(leftSizes)
	for partition, size := range rightSizes {
		sizes[partition] += size
	}
	skewed := max(target, skewFactor*slices.Sorted(slices.Values(sizes))[(len(sizes)-1)/2])
	splittable := cmp.Or(left.handle.splittable(), right.handle.splittable()) == nil
	for _, part := range coalesce(sizes, target, true) {
		whole := JoinPart[K, L, R]{left, right, part.From, part.To}
		if !splittable || part.Bytes <= skewed {
			parts = append(parts, whole)
			continue
		}
		split, err := whole.split(ctx, 2*leftSizes[part.From] >= rightSizes[part.From], target)
		if err != nil {
			return nil, err
		}
		parts = append(parts, split...)
	}
	return parts, nil
}

// skewFactor is how many times the median a partition must take to be worth a look.
const skewFactor = 4

// split returns the keys before a partition's hot one, that key in pieces, and the keys after it.
func (p JoinPart[K, L, R]) split(ctx context.Context, onLeft bool, target int64) ([]JoinPart[K, L, R], error) {
	findHot := p.Right.hotKey
	if onLeft {
		findHot = p.Left.hotKey
	}
	hot, pieces, err := findHot(ctx, p.From, target)
	if len(pieces) < 2 {
		return []JoinPart[K, L, R]{p}, err
	}
	parts, part := []JoinPart[K, L, R]{p.narrowed(hot, -1)}, p.narrowed(hot, 0)
	if onLeft {
		for _, part.Left.maps = range pieces {
			parts = append(parts, part)
		}
		return append(parts, p.narrowed(hot, 1)), nil
	}
	matches, err := p.Left.count(ctx, p.From, hot)
	if err != nil {
		return nil, err
	}
	parts = append(parts, part.splitHotRight(matches, pieces)...)
	return append(parts, p.narrowed(hot, 1)), nil
}

// narrowed returns the part that has only the keys whose comparison with one key gives that sign.
func (p JoinPart[K, L, R]) narrowed(key []byte, sign int) JoinPart[K, L, R] {
	order := merge.Order{Hashed: p.Left.handle.keys.order.hashed}
	p.Left.keep = func(other []byte) bool { return order.Compare(other, key) == sign }
	p.Right.keep = p.Left.keep
	return p
}

// splitHotRight divides one key's pairs, which come left record by left record. So only a part that has a single left record
// can take a piece of the right ones. Each share of the left reads all of those again, so there is at most one for each core.
func (p JoinPart[K, L, R]) splitHotRight(leftRecords int, rightPieces []interval) (parts []JoinPart[K, L, R]) {
	cores := memory.Parallelism(p.Left.handle.s.manager.memoryLimit())
	if leftRecords > cores {
		rightPieces = []interval{{}}
	}
	shares := min(max(leftRecords, 1), cores)
	start := func(share int) int { return int(int64(leftRecords) * int64(share) / int64(shares)) }
	for share := range shares {
		p.Left.places = interval{start(share), start(share + 1)}
		for _, p.Right.maps = range rightPieces {
			parts = append(parts, p)
		}
	}
	return parts
}
