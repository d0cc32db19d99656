package shuffle

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/merge"
)

// A PartPair is what one task of a join reads of each side. It is plain data.
type PartPair struct{ Left, Right Part }

// A JoinType tells a plan on which sides a task emits records that it finds no match for. Those never come in two parts.
type JoinType int

// The types of join. Plan a semi join or an anti join as LeftOuter.
const (
	Inner JoinType = iota
	LeftOuter
	RightOuter
	FullOuter
)

// PlanJoin divides a join into pairs of parts, of about target decoded bytes together.
// Give each pair to JoinPart or OuterJoinPart, or to a join of your own through each handle's OpenPart.
//
// It joins small partitions, and divides one of over four times the median into ranges of keys, for which it reads a sample.
// A hot key's records on one side are divided further, by map ID, and each piece meets all of that key's on the other.
//
// A plan for Inner is right for OuterJoinPart too, in which equal keys always match. Under HashOrder
// and partitioner.Hash, its pairs one after another give just what one join of all partitions would.
func PlanJoin[K, L, R any](ctx context.Context, left Side[K, L], right Side[K, R], kind JoinType, target int64) (pairs []PartPair, _ error) {
	if err := checkSides(left, right); err != nil {
		return nil, err
	}
	if kind < Inner || kind > FullOuter {
		return nil, fmt.Errorf("shuffle: %d is not a JoinType", kind)
	}
	leftStatuses, leftVolumes, leftErr := left.handle.s.volumes(left.statuses, target)
	rightStatuses, rightVolumes, rightErr := right.handle.s.volumes(right.statuses, target)
	if err := cmp.Or(annotate(left.handle.s.id, leftErr), annotate(right.handle.s.id, rightErr)); err != nil {
		return nil, err
	}
	left.statuses, right.statuses = leftStatuses, rightStatuses
	both := slices.Clone(leftVolumes)
	for partition, v := range rightVolumes {
		both[partition] = both[partition].plus(v)
	}
	skewed := max(target, skewFactor*both.median())
	for _, partitions := range coalesce(both, target, true) {
		whole := PartPair{leftVolumes.part(partitions), rightVolumes.part(partitions)}
		if whole.rawBytes() <= skewed || !left.handle.filterable() || !right.handle.filterable() {
			pairs = append(pairs, whole)
			continue
		}
		s := skewSplitter[K, L, R]{ctx, left, right, kind, target, partitions.From, merge.Order{Hashed: left.handle.s.hashOrder}}
		split, err := s.split(whole)
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, split...)
	}
	return pairs, nil
}

const (
	// skewFactor is how many times the median a partition must take to be worth a look.
	skewFactor = 4
	// keyRanges is about the most ranges of keys in a partition, since the task of each reads all of it.
	keyRanges = 8
)

func (v volumes) median() int64 {
	sorted := slices.SortedFunc(slices.Values(v), func(a, b volume) int { return cmp.Compare(a.raw, b.raw) })
	return sorted[(len(v)-1)/2].raw
}

func (p *PartPair) rawBytes() int64 { return p.Left.RawBytes + p.Right.RawBytes }

// A skewSplitter divides one partition of a join.
type skewSplitter[K, L, R any] struct {
	ctx       context.Context
	left      Side[K, L]
	right     Side[K, R]
	kind      JoinType
	target    int64
	partition int
	order     merge.Order
}

// A keyRange is some of the partition's keys, and about how much each side has of them.
type keyRange struct {
	from, to    *keyBound
	left, right volume
}

func (r *keyRange) rawBytes() int64 { return r.left.raw + r.right.raw }

func (s *skewSplitter[K, L, R]) split(whole PartPair) (pairs []PartPair, _ error) {
	sample, err := s.sample()
	if err != nil {
		return nil, err
	}
	most := max(s.target, whole.rawBytes()/keyRanges)
	var open keyRange
	for _, key := range sample {
		if open.rawBytes()+key.rawBytes() > most {
			open.to = key.from
			pairs, open = append(pairs, s.pair(open, interval{})), keyRange{from: key.from}
		}
		if key.rawBytes() <= most {
			open.left, open.right = open.left.plus(key.left), open.right.plus(key.right)
			continue
		}
		pieces, err := s.splitHot(key)
		if err != nil {
			return nil, err
		}
		pairs, open = append(pairs, pieces...), keyRange{from: key.to}
	}
	return append(pairs, s.pair(open, interval{})), nil
}

// sample returns some of the partition's keys in order, each as a range that stands for its part of the records.
func (s *skewSplitter[K, L, R]) sample() (keys []keyRange, _ error) {
	left, leftErr := s.left.sampleKeys(s.ctx, s.partition)
	right, rightErr := s.right.sampleKeys(s.ctx, s.partition)
	add := func(key string) {
		keys = append(keys, keyRange{&keyBound{Key: []byte(key)}, &keyBound{[]byte(key), true}, left[key], right[key]})
	}
	for key := range left {
		add(key)
	}
	for key := range right {
		if _, added := left[key]; !added {
			add(key)
		}
	}
	slices.SortFunc(keys, func(a, b keyRange) int { return s.order.Compare(a.from.Key, b.from.Key) })
	return keys, cmp.Or(leftErr, rightErr)
}

// pair returns the parts that have a range of keys. The left one has only the records at some places among those.
func (s *skewSplitter[K, L, R]) pair(keys keyRange, leftPlaces interval) PartPair {
	part := func(places interval, v volume) Part {
		filter := keyFilter{s.order.Hashed, keys.from, keys.to, places}
		return Part{From: s.partition, To: s.partition + 1, Filter: filter.String(), Bytes: v.stored, RawBytes: v.raw}
	}
	return PartPair{part(leftPlaces, keys.left), part(interval{}, keys.right)}
}

// splitHot divides one key's pairs. It prefers the left side, whose pieces keep them in their order.
func (s *skewSplitter[K, L, R]) splitHot(key keyRange) (pairs []PartPair, _ error) {
	whole := s.pair(key, interval{})
	switch leftIsLarge := 2*key.left.raw >= key.right.raw; {
	case leftIsLarge && (s.kind == Inner || s.kind == LeftOuter):
		pieces, err := s.left.splitByMap(s.ctx, whole.Left, key.from.Key, s.target)
		for _, piece := range pieces {
			pairs = append(pairs, PartPair{piece, whole.Right})
		}
		return pairs, err
	case s.kind == Inner && s.order.Hashed:
		return s.splitRightInOrder(key)
	case s.kind == Inner || s.kind == RightOuter:
		return s.splitRight(whole, key.from.Key)
	}
	return []PartPair{whole}, nil
}

func (s *skewSplitter[K, L, R]) splitRight(whole PartPair, key []byte) (pairs []PartPair, _ error) {
	pieces, err := s.right.splitByMap(s.ctx, whole.Right, key, s.target)
	for _, piece := range pieces {
		pairs = append(pairs, PartPair{whole.Left, piece})
	}
	return pairs, err
}

// splitRightInOrder divides one key's pairs, which come left record by left record. So only a part that has a single left record
// can take a piece of the right ones. Each share of the left reads all of those again, so there is at most one for each core.
func (s *skewSplitter[K, L, R]) splitRightInOrder(key keyRange) (pairs []PartPair, _ error) {
	leftRecords, err := s.left.count(s.ctx, s.partition, key.from.Key)
	pieces := []PartPair{s.pair(key, interval{})}
	cores := memory.Parallelism(s.left.handle.s.manager.memoryLimit())
	if err == nil && leftRecords <= cores {
		pieces, err = s.splitRight(pieces[0], key.from.Key)
	}
	shares := min(max(leftRecords, 1), cores)
	start := func(share int) int { return int(int64(leftRecords) * int64(share) / int64(shares)) }
	for share := range shares {
		left := s.pair(key, interval{start(share), start(share + 1)}).Left
		for _, piece := range pieces {
			pairs = append(pairs, PartPair{left, piece.Right})
		}
	}
	return pairs, err
}
