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
		statuses = slices.DeleteFunc(statuses, func(s MapStatus) bool { return s.Map < part.FromMap || part.ToMap != 0 && s.Map >= part.ToMap })
	}
	if err != nil {
		return annotate(h.s.id, err)
	}
	r, err := h.open(ctx, statuses, part.From, part.To, false, h.keys.compare)
	if err != nil {
		return err
	}
	return r.each(f)
}

func (s *shuffle) plan(statuses []MapStatus, target int64, split bool) ([]Part, error) {
	if target < 1 {
		return nil, fmt.Errorf("the target size is %d, and must be positive", target)
	}
	statuses, err := s.checkStatuses(statuses)
	if err != nil {
		return nil, err
	}
	sizes := make([]int64, s.schema.Partitions)
	for _, status := range statuses {
		if status.Bytes > 0 && status.Sizes.entries() == 0 {
			return nil, fmt.Errorf("the status of map %d has no Sizes to plan by", status.Map)
		}
		for partition, size := range status.Sizes.All() {
			if partition >= len(sizes) {
				return nil, fmt.Errorf("the status of map %d has a size for partition %d, of %d", status.Map, partition, len(sizes))
			}
			sizes[partition] += size
		}
	}
	var parts []Part
	joinable := false
	for partition, size := range sizes {
		switch last := len(parts) - 1; {
		case split && size > target:
			parts, joinable = appendSplit(parts, statuses, partition, target), false
		case joinable && (size == 0 || parts[last].Bytes == 0 || parts[last].Bytes+size <= target):
			parts[last].To++
			parts[last].Bytes += size
		default:
			parts, joinable = append(parts, Part{partition, partition + 1, 0, 0, size}), true
		}
	}
	return parts, nil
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
