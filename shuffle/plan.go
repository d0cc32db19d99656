package shuffle

import "fmt"

// Plan joins neighbouring partitions into parts of up to about target bytes, as their records take once they are decoded.
// Each part has its partitions whole, so any read can take its From and To.
func (h *reduceSide[K, V]) Plan(statuses []MapStatus, target int64) ([]Part, error) {
	parts, err := h.s.plan(statuses, target, false)
	return parts, annotate(h.s.id, err)
}

// PlanSplit is Plan that also divides a partition above the target by map ID. The records of one key may then be
// in several parts, which only ReadPart and OpenPart read. A shuffle that combines, sorts or groups refuses it.
func (h *reduceSide[K, V]) PlanSplit(statuses []MapStatus, target int64) ([]Part, error) {
	if err := h.splittable(); err != nil {
		return nil, annotate(h.s.id, err)
	}
	parts, err := h.s.plan(statuses, target, true)
	return parts, annotate(h.s.id, err)
}

func (s *shuffle) plan(statuses []MapStatus, target int64, split bool) ([]Part, error) {
	statuses, volumes, err := s.volumes(statuses, target)
	if err != nil {
		return nil, err
	}
	var parts []Part
	for _, partitions := range coalesce(volumes, target, split) {
		part := volumes.part(partitions)
		if split && part.RawBytes > target {
			parts = appendSplit(parts, statuses, part.From, target)
		} else {
			parts = append(parts, part)
		}
	}
	return parts, nil
}

// A volume is the bytes of some records, as they are stored and once they are decoded.
type volume struct{ stored, raw int64 }

func (v volume) plus(more volume) volume { return volume{v.stored + more.stored, v.raw + more.raw} }

func (p *Part) add(v volume) {
	p.Bytes += v.stored
	p.RawBytes += v.raw
}

// volumes has one for each partition.
type volumes []volume

func (v volumes) part(partitions interval) Part {
	part := Part{From: partitions.From, To: partitions.To}
	for _, one := range v[part.From:part.To] {
		part.add(one)
	}
	return part
}

// volumes checks what a plan is asked for. It returns the statuses in order, and what they have in each partition.
func (s *shuffle) volumes(statuses []MapStatus, target int64) ([]MapStatus, volumes, error) {
	if target < 1 {
		return nil, nil, fmt.Errorf("the target size is %d, and must be positive", target)
	}
	statuses, err := s.checkStatuses(statuses)
	if err != nil {
		return nil, nil, err
	}
	sums := make(volumes, s.schema.Partitions)
	for _, status := range statuses {
		sizes := status.Sizes
		if sizes.entries() == 0 {
			sizes = status.RawSizes
		}
		if status.Bytes > 0 && sizes.entries() == 0 {
			return nil, nil, fmt.Errorf("the status of map %d has no Sizes to plan by", status.Map)
		}
		for partition := range sizes.All() {
			if partition >= len(sums) {
				return nil, nil, fmt.Errorf("the status of map %d has a size for partition %d, of %d", status.Map, partition, len(sums))
			}
			sums[partition] = sums[partition].plus(status.volume(partition))
		}
	}
	return statuses, sums, nil
}

// coalesce joins neighbouring partitions up to a target. With isolate, one that is above it is joined not even by empty ones.
func coalesce(partitions volumes, target int64, isolate bool) (ranges []interval) {
	var joinable bool
	var size int64 // of the last range
	for partition, v := range partitions {
		alone := isolate && v.raw > target
		if !joinable || alone || v.raw > 0 && size > 0 && size+v.raw > target {
			ranges = append(ranges, interval{From: partition})
			joinable, size = !alone, 0
		}
		ranges[len(ranges)-1].To = partition + 1
		size += v.raw
	}
	return ranges
}

// appendSplit divides one partition among runs of map IDs.
func appendSplit(parts []Part, statuses []MapStatus, partition int, target int64) []Part {
	part := Part{From: partition, To: partition + 1}
	for _, status := range statuses {
		v := status.volume(partition)
		if v.raw > 0 && part.RawBytes > 0 && part.RawBytes+v.raw > target {
			part.ToMap = status.Map
			parts = append(parts, part)
			part = Part{From: partition, To: partition + 1, FromMap: status.Map}
		}
		part.add(v)
	}
	return append(parts, part)
}
