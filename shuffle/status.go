package shuffle

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/sortshuffle/sortshuffle/index"
)

// A MapStatus describes one attempt's committed output. It is plain data, and survives encoding/json.
type MapStatus struct {
	Shuffle int           `json:"shuffle"`
	Map     int           `json:"map"`
	Attempt index.Attempt `json:"attempt"`
	// Merged counts the map tasks after Map that wrote to the same output, and that the status stands for too.
	// A scheduler sets it if it runs neighbouring tasks on one writer, so that reducers have fewer outputs to fetch.
	Merged int `json:"merged,omitempty"`
	// Location is the writing manager's Config.Location, or where the output was copied to since.
	Location string `json:"location,omitempty"`
	// Fingerprint stands for the partitioner, serializers and compression, and KeyID for the encryption key.
	Fingerprint string `json:"fingerprint"`
	KeyID       string `json:"keyID,omitempty"`
	// Plain says that the output has a Format's plain index. Find can then tell only Bytes of the totals.
	Plain bool `json:"plain,omitempty"`

	// Version is the format version that the output was written in. It is zero for version 1.
	Version uint8 `json:"version,omitempty"`

	// Totals are exact. Records are counted after any map-side combining, and digested before it.
	index.Totals
	// PartlyCombined says that the task may have left a key's values to the reducers: its keys rarely repeated, or are in HashOrder.
	// Its Records then depend on its memory.
	PartlyCombined bool `json:"partlyCombined,omitempty"`
	// Sizes are those of the stored bytes. Plans need them or RawSizes, and reads need neither.
	Sizes Sizes `json:"sizes,omitempty"`
	// RawSizes are those of the records once they are decoded. Format version 1 and a Format have none.
	RawSizes Sizes `json:"rawSizes,omitempty"`
	// SizesCheck lets a read trust the Sizes, and skip the output where they show it to be empty.
	SizesCheck uint32 `json:"sizesCheck,omitempty"`
}

// Ref returns the name of the output in a store.
func (s *MapStatus) Ref() index.Ref {
	return index.Ref{ID: index.ID{Shuffle: s.Shuffle, Map: s.Map}, Attempt: s.Attempt, Plain: s.Plain}
}

// Differs reports whether two statuses of a map task show that its attempts wrote different records.
// Digests of different format versions show nothing, and nor does a status from Find that is Plain.
func (s *MapStatus) Differs(other MapStatus) bool {
	if !s.counted() || !other.counted() {
		return false
	}
	if s.Version == other.Version {
		return s.Digest != other.Digest
	}
	return s.Records != other.Records && !s.PartlyCombined && !other.PartlyCombined
}

// lastMap returns the last map task whose records the output holds.
func (s *MapStatus) lastMap() int { return s.Map + s.Merged }

// showsEmpty reports whether the status proves that a range of partitions has no records.
func (s *MapStatus) showsEmpty(from, to int) bool {
	const longest = 32 << 10 // checking longer sizes takes more time than a look at the index, whose pages are cached
	if s.SizesCheck == 0 || len(s.Sizes) > longest {
		return false
	}
	_, found := s.Sizes.first(from, to)
	return !found && s.SizesCheck == s.checkOfSizes()
}

// volume returns about how large one partition is. Without RawSizes, it takes all of the output to compress alike.
func (s *MapStatus) volume(partition int) volume {
	stored := s.Sizes.Of(partition)
	if len(s.RawSizes) > 0 {
		return volume{stored, s.RawSizes.Of(partition)}
	}
	return volume{stored, int64(float64(stored) * max(float64(s.RawBytes)/float64(max(s.Bytes, 1)), 1))}
}

// checkOfSizes is never zero. It ties the sizes to their attempt.
func (s *MapStatus) checkOfSizes() uint32 {
	return uint32(xxh3.Hash(s.Sizes)^xxh3.Hash(s.Attempt[:])) | 1
}

func (s *MapStatus) counted() bool { return s.Records > 0 || s.Bytes == 0 }

func (s *shuffle) status(info *index.Info, sizes, rawSizes Sizes) MapStatus {
	status := MapStatus{
		Shuffle: s.id, Map: info.Map, Attempt: info.Attempt, Plain: info.Plain, Version: info.Version, Totals: info.Totals, Sizes: sizes,
		Location: s.manager.config.Location, Fingerprint: s.fingerprint(info.Version), KeyID: s.schema.KeyID,
		RawSizes: rawSizes, PartlyCombined: info.PartlyCombined,
	}
	if info.Version >= 2 || info.Plain { // so that Find gives the statuses that were stored with version 1
		status.SizesCheck = status.checkOfSizes()
	}
	return status
}

// fingerprint returns what the statuses of a format version say of the shuffle's schema.
func (s *shuffle) fingerprint(version uint8) string {
	if version < 2 {
		return s.fingerprints[0]
	}
	return s.fingerprints[1]
}

func (s *shuffle) statusOf(o *index.Output) (MapStatus, error) {
	sizes := sizesBuilder{partitions: o.Partitions}
	err := o.Each(func(segment index.Segment) error {
		sizes.add(segment.Partition, segment.Length)
		return nil
	})
	if err != nil {
		return MapStatus{}, err
	}
	rawSizes, err := o.RawSizes()
	if err != nil {
		return MapStatus{}, err
	}
	return s.status(&o.Info, sizes.Sizes, rawSizes), nil
}

func (s *shuffle) checkMapID(id int) error {
	if id < 0 {
		return fmt.Errorf("map ID %d is negative", id)
	}
	if s.maps > 0 && id >= s.maps {
		return fmt.Errorf("map ID %d is not below Dependency.Maps, which is %d", id, s.maps)
	}
	return nil
}

func (s *shuffle) checkStatus(status *MapStatus) error {
	switch {
	case status.Attempt == index.Attempt{}:
		return errors.New("a status is empty")
	case status.Shuffle != s.id:
		return fmt.Errorf("the status of map %d is from shuffle %d", status.Map, status.Shuffle)
	case status.KeyID != s.schema.KeyID:
		return fmt.Errorf("output of map %d: %w", status.Map, ErrKey)
	case status.Fingerprint != s.fingerprint(status.Version) || status.Plain != (s.foreign != nil):
		return fmt.Errorf("map %d was written with another partitioner, serializer, compression or combine", status.Map)
	case status.Merged < 0:
		return fmt.Errorf("the status of map %d has a negative Merged", status.Map)
	}
	return cmp.Or(s.checkMapID(status.Map), s.checkMapID(status.lastMap()))
}

// checkStatuses returns a copy of the statuses in map ID order, if they are fit to be read together.
// The caller's slice may be shared with other tasks, or change while a Reader is open.
func (s *shuffle) checkStatuses(statuses []MapStatus) ([]MapStatus, error) {
	statuses = slices.Clone(statuses)
	rising := true
	for i := range statuses {
		if err := s.checkStatus(&statuses[i]); err != nil {
			return nil, err
		}
		rising = rising && (i == 0 || statuses[i-1].Map < statuses[i].Map)
	}
	if !rising {
		slices.SortFunc(statuses, func(a, b MapStatus) int { return cmp.Compare(a.Map, b.Map) })
	}
	last := -1 // of the maps that the statuses so far stand for
	for i := range statuses {
		if statuses[i].Map <= last {
			return nil, fmt.Errorf("the status of map %d is repeated", statuses[i].Map)
		}
		if s.maps > 0 && statuses[i].Map > last+1 {
			break
		}
		last = statuses[i].lastMap()
	}
	if last < s.maps-1 {
		return nil, fmt.Errorf("the status of map %d is lacking, of %d maps", last+1, s.maps)
	}
	return statuses, nil
}
