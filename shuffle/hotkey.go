package shuffle

import (
	"bytes"
	"context"
	"slices"

	"github.com/sortshuffle/sortshuffle/internal/record"
)

// A sample takes the first keys that a partition has in each of some outputs, up to these totals.
const (
	sampledOutputs  = 128
	sampledKeys     = 8 << 10
	sampledKeyBytes = 1 << 20
)

// sampleKeys returns some of a partition's keys, each with the part of the partition that it stands for.
func (side Side[K, V]) sampleKeys(ctx context.Context, partition int) (map[string]volume, error) {
	filled := slices.DeleteFunc(slices.Clone(side.statuses), func(s MapStatus) bool { return s.volume(partition).raw == 0 })
	sample, outputs := map[string]volume{}, min(len(filled), sampledOutputs)
	for i := range outputs {
		neighbours := filled[i*len(filled)/outputs : (i+1)*len(filled)/outputs]
		var keys []string
		keyBytes := 0
		err := side.eachKey(ctx, neighbours[:1], partition, func(key []byte) bool {
			keys = append(keys, string(key))
			keyBytes += len(key)
			return len(keys) < sampledKeys/outputs && keyBytes < sampledKeyBytes/outputs
		})
		if err != nil {
			return nil, err
		}
		var all volume
		for _, status := range neighbours {
			all = all.plus(status.volume(partition))
		}
		for _, key := range keys {
			sample[key] = sample[key].plus(all.divided(len(keys)))
		}
	}
	return sample, nil
}

func (v volume) divided(n int) volume { return volume{v.stored / int64(n), v.raw / int64(n)} }

// splitByMap divides a part that has one key among ranges of map IDs, of about target bytes.
// Each piece has a record of the key, so that an outer join does not take the other side's for unmatched.
func (side Side[K, V]) splitByMap(ctx context.Context, whole Part, key []byte, target int64) ([]Part, error) {
	pieces := []Part{whole}
	var size int64 // since the last piece's first output that has the key
	for i, status := range side.statuses {
		raw, found := status.volume(whole.From).raw, false
		if size == 0 || size+raw > target {
			err := side.eachKey(ctx, side.statuses[i:i+1], whole.From, func(other []byte) bool {
				found = bytes.Equal(other, key)
				return !found
			})
			if err != nil {
				return nil, err
			}
		}
		if found && size > 0 {
			pieces[len(pieces)-1].ToMap = status.Map
			whole.FromMap = status.Map
			pieces, size = append(pieces, whole), 0
		}
		if found || size > 0 {
			size += raw
		}
	}
	for i := range pieces {
		pieces[i].Bytes /= int64(len(pieces))
		pieces[i].RawBytes /= int64(len(pieces))
	}
	return pieces, nil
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
	r, err := side.handle.open(ctx, selection{statuses: statuses, from: partition, to: partition + 1}, false, keyOrder[K]{})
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
