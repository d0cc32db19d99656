package shuffle

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/sortshuffle/sortshuffle/internal/record"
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
// It joins small partitions. Where a large one is mostly one key, which it reads a sample to find, it divides that key's
// records by their map IDs: those of the left side, or those of the right if the left has at most one.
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
func (p JoinPart[K, L, R]) split(ctx context.Context, onLeft bool, target int64) (parts []JoinPart[K, L, R], err error) {
	var hot []byte
	var pieces []mapRange
	if onLeft {
		hot, pieces, err = p.Left.hotKey(ctx, p.From, target)
	} else if hot, pieces, err = p.Right.hotKey(ctx, p.From, target); len(pieces) > 1 {
		if several, err := p.Left.hasSeveral(ctx, p.From, hot); several || err != nil {
			return []JoinPart[K, L, R]{p}, err
		}
	}
	if len(pieces) < 2 {
		return []JoinPart[K, L, R]{p}, err
	}
	order := merge.Order{Hashed: p.Left.handle.keys.order.hashed}
	narrowed := func(sign int) JoinPart[K, L, R] {
		part := p
		part.Left.keep = func(key []byte) bool { return order.Compare(key, hot) == sign }
		part.Right.keep = part.Left.keep
		return part
	}
	parts = append(parts, narrowed(-1))
	for _, maps := range pieces {
		part := narrowed(0)
		if onLeft {
			part.Left.maps = maps
		} else {
			part.Right.maps = maps
		}
		parts = append(parts, part)
	}
	return append(parts, narrowed(1)), nil
}

// hotKey returns a key that much of a partition's sample has, if there is one, and ranges of maps of about target bytes.
// Each range has a record of the key, so that an outer join does not take the other side's for unmatched.
func (side Side[K, V]) hotKey(ctx context.Context, partition int, target int64) (hot []byte, pieces []mapRange, err error) {
	if hot, err = side.commonestKey(ctx, partition); hot == nil {
		return nil, nil, err
	}
	var piece mapRange
	var size int64 // since the piece's first output that has the key
	for i, status := range side.statuses {
		found := false
		if size == 0 || size >= target {
			err = side.eachKey(ctx, side.statuses[i:i+1], partition, func(key []byte) bool {
				found = bytes.Equal(key, hot)
				return !found
			})
		}
		if err != nil {
			return nil, nil, err
		}
		if found && size > 0 {
			pieces, piece, size = append(pieces, mapRange{piece.from, status.Map}), mapRange{from: status.Map}, 0
		}
		if found || size > 0 {
			size += status.Sizes.Of(partition)
		}
	}
	return hot, append(pieces, piece), nil
}

// commonestKey samples the start of each output's segment. It returns nil unless a key has a quarter of the sample.
func (side Side[K, V]) commonestKey(ctx context.Context, partition int) (commonest []byte, _ error) {
	const sampled = 64 // records of each output
	weights := map[uint64]int64{}
	var total, most int64
	for i, status := range side.statuses {
		weight, left := status.Sizes.Of(partition), sampled
		err := side.eachKey(ctx, side.statuses[i:i+1], partition, func(key []byte) bool {
			hash := merge.Hash(key)
			total += weight
			weights[hash] += weight
			if weights[hash] > most {
				commonest, most = append([]byte{}, key...), weights[hash]
			}
			left--
			return left > 0
		})
		if err != nil {
			return nil, err
		}
	}
	if most < total/4 {
		return nil, nil
	}
	return commonest, nil
}

func (side Side[K, V]) hasSeveral(ctx context.Context, partition int, wanted []byte) (bool, error) {
	count := 0
	err := side.eachKey(ctx, side.statuses, partition, func(key []byte) bool {
		if bytes.Equal(key, wanted) {
			count++
		}
		return count < 2
	})
	return count >= 2, err
}

// eachKey lends f the encoded keys that some outputs have in a partition, until it returns false.
func (side Side[K, V]) eachKey(ctx context.Context, statuses []MapStatus, partition int, f func(key []byte) bool) error {
	r, err := side.handle.open(ctx, statuses, partition, partition+1, false, keyOrder[K]{})
	if err != nil {
		return err
	}
	defer r.Close()
	r.wantRaw()
	for {
		key, _, err := r.task.Next()
		if err != nil || !f(key) {
			return record.Ended(err)
		}
	}
}
