package shuffle

import (
	"bytes"
	"context"

	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/merge"
)

// hotKey returns a key that much of a partition's sample has, if there is one, and ranges of maps of about target bytes.
// Each range has a record of the key, so that an outer join does not take the other side's for unmatched.
func (side Side[K, V]) hotKey(ctx context.Context, partition int, target int64) (hot []byte, pieces []interval, err error) {
	if hot, err = side.commonestKey(ctx, partition); hot == nil {
		return nil, nil, err
	}
	var piece interval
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
			pieces, piece, size = append(pieces, interval{piece.from, status.Map}), interval{from: status.Map}, 0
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

// count returns how many of a partition's records have a key.
func (side Side[K, V]) count(ctx context.Context, partition int, wanted []byte) (n int, _ error) {
	err := side.eachKey(ctx, side.statuses, partition, func(key []byte) bool {
		if bytes.Equal(key, wanted) {
			n++
		}
		return true
	})
	return n, err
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
