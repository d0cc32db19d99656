package shuffle

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// A Part is what one reduce task reads: a range of partitions, of the outputs in a range of map IDs.
// It is plain data. The ranges include their starts and exclude their ends. A ToMap of zero sets no end.
type Part struct {
	From, To       int
	FromMap, ToMap int
	// Bytes estimates the part's stored size.
	Bytes int64
}

// An interval is the numbers from one up to another. An end of zero sets none.
type interval struct{ from, to int }

func (r interval) has(n int) bool { return n >= r.from && (r.to == 0 || n < r.to) }

// pick drops the statuses that have other map IDs, in place.
func (r interval) pick(statuses []MapStatus) []MapStatus {
	return slices.DeleteFunc(statuses, func(s MapStatus) bool { return !r.has(s.Map) })
}

// Plan joins neighbouring partitions into parts of up to about target stored bytes. Each part has
// its partitions whole, so any read can take its From and To.
func (h *reduceSide[K, V]) Plan(statuses []MapStatus, target int64) ([]Part, error) {
	parts, err := h.s.plan(statuses, target, false)
	return parts, annotate(h.s.id, err)
}

// PlanSplit is Plan that also divides a partition above the target by map ID. The records of
// one key may then be in several parts, which only ReadPart reads. A shuffle that combines, sorts or groups refuses it.
func (h *reduceSide[K, V]) PlanSplit(statuses []MapStatus, target int64) ([]Part, error) {
	if err := h.splittable(); err != nil {
		return nil, annotate(h.s.id, err)
	}
	parts, err := h.s.plan(statuses, target, true)
	return parts, annotate(h.s.id, err)
}

func (h *reduceSide[K, V]) splittable() error {
	if h.folds || h.s.sorted || h.keys.leading != nil {
		return errors.New("a partition cannot be split, since the shuffle combines, sorts or groups")
	}
	return nil
}

// ReadPart is Read for a part of a plan. It takes all the statuses, and picks the part's.
func (h *reduceSide[K, V]) ReadPart(ctx context.Context, statuses []MapStatus, part Part, f func(key K, value V) error) error {
	statuses, err := h.s.checkStatuses(statuses)
	if err == nil && (part.FromMap < 0 || part.ToMap != 0 && part.FromMap >= part.ToMap) {
		err = fmt.Errorf("maps %d to %d are not a part's", part.FromMap, part.ToMap)
	}
	if err == nil && (part.FromMap != 0 || part.ToMap != 0) {
		err = h.splittable()
		statuses = interval{part.FromMap, part.ToMap}.pick(statuses)
	}
	if err != nil {
		return annotate(h.s.id, err)
	}
	r, err := h.open(ctx, statuses, part.From, part.To, false, h.keys.order)
	if err != nil {
		return err
	}
	return r.each(f)
}

func (s *shuffle) plan(statuses []MapStatus, target int64, split bool) ([]Part, error) {
	statuses, sizes, err := s.sizes(statuses, target)
	if err != nil {
		return nil, err
	}
	var parts []Part
	for _, part := range coalesce(sizes, target, split) {
		if split && part.Bytes > target {
			parts = appendSplit(parts, statuses, part.From, target)
		} else {
			parts = append(parts, part)
		}
	}
	return parts, nil
}

// sizes checks what a plan is asked for. It returns the statuses in order, and the stored bytes of each partition.
func (s *shuffle) sizes(statuses []MapStatus, target int64) ([]MapStatus, []int64, error) {
	if target < 1 {
		return nil, nil, fmt.Errorf("the target size is %d, and must be positive", target)
	}
	statuses, err := s.checkStatuses(statuses)
	if err != nil {
		return nil, nil, err
	}
	sizes := make([]int64, s.schema.Partitions)
	for _, status := range statuses {
		if status.Bytes > 0 && status.Sizes.entries() == 0 {
			return nil, nil, fmt.Errorf("the status of map %d has no Sizes to plan by", status.Map)
		}
		for partition, size := range status.Sizes.All() {
			if partition >= len(sizes) {
				return nil, nil, fmt.Errorf("the status of map %d has a size for partition %d, of %d", status.Map, partition, len(sizes))
			}
			sizes[partition] += size
		}
	}
	return statuses, sizes, nil
}

// coalesce joins neighbouring partitions up to a target. With isolate, one that is above it is joined not even by empty ones.
func coalesce(sizes []int64, target int64, isolate bool) (parts []Part) {
	joinable := false
	for partition, size := range sizes {
		alone, last := isolate && size > target, len(parts)-1
		if joinable && !alone && (size == 0 || parts[last].Bytes == 0 || parts[last].Bytes+size <= target) {
			parts[last].To++
			parts[last].Bytes += size
		} else {
			parts, joinable = append(parts, Part{From: partition, To: partition + 1, Bytes: size}), !alone
		}
	}
	return parts
}

// appendSplit divides one partition among runs of map IDs.
func appendSplit(parts []Part, statuses []MapStatus, partition int, target int64) []Part {
	part := Part{From: partition, To: partition + 1}
	for _, status := range statuses {
		size := status.Sizes.Of(partition)
		if size > 0 && part.Bytes > 0 && part.Bytes+size > target {
			part.ToMap = status.Map
			parts = append(parts, part)
			part.FromMap, part.ToMap, part.Bytes = status.Map, 0, 0
		}
		part.Bytes += size
	}
	return append(parts, part)
}
