package shuffle

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/merge"
)

// A Part is what one reduce task reads: a range of partitions, of the outputs in a range of map IDs.
// It is plain data. The ranges include their starts and exclude their ends. A ToMap of zero sets no end.
type Part struct {
	From, To       int
	FromMap, ToMap int
	// Filter, which only PlanJoin sets, narrows the part to some of its keys.
	Filter string `json:",omitempty"`
	// Bytes estimates the part's stored size, and RawBytes its size once it is decoded.
	Bytes, RawBytes int64
}

// ReadPart is Read for a part of a plan. It takes all the statuses, and picks the part's.
func (h *reduceSide[K, V]) ReadPart(ctx context.Context, statuses []MapStatus, part Part, f func(key K, value V) error) error {
	r, err := h.OpenPart(ctx, statuses, part)
	if err != nil {
		return err
	}
	ended, found := h.ended.Get().(*decoders[K, V])
	if !found {
		ended = new(decoders[K, V])
	}
	r.key.reuse(&ended.key)
	r.value.reuse(&ended.value)
	err = r.each(f)
	ended.key, ended.value = r.key.forget(), r.value.forget()
	h.ended.Put(ended)
	return err
}

// OpenPart returns a reader of what ReadPart would give. It must be closed.
func (h *reduceSide[K, V]) OpenPart(ctx context.Context, statuses []MapStatus, part Part) (*Reader[K, V], error) {
	return h.openPart(ctx, statuses, part, false, h.keys.order)
}

func (h *reduceSide[K, V]) openPart(ctx context.Context, statuses []MapStatus, part Part, grouped bool, order keyOrder[K]) (*Reader[K, V], error) {
	wanted, err := h.selectPart(statuses, part)
	if err != nil {
		return nil, annotate(h.s.id, err)
	}
	return h.open(ctx, wanted, grouped, order)
}

// A selection is the records that a read gives.
type selection struct {
	statuses []MapStatus // checked, and in map ID order
	from, to int
	keep     func(key []byte) bool // if set, picks the records, and sees each once
}

// estimateRecords returns about how many records the partitions have, by their part of each output's bytes.
func (s *selection) estimateRecords() int64 {
	var records float64
	for i := range s.statuses {
		status := &s.statuses[i]
		for partition, size := range status.Sizes.All() {
			if partition >= s.from && partition < s.to {
				records += float64(status.Records) * float64(size) / float64(max(status.Bytes, 1))
			}
		}
	}
	return int64(records)
}

func (h *reduceSide[K, V]) selectPart(statuses []MapStatus, part Part) (s selection, err error) {
	maps := interval{part.FromMap, part.ToMap}
	switch {
	case part.FromMap < 0 || part.ToMap != 0 && part.FromMap >= part.ToMap:
		err = fmt.Errorf("maps %d to %d are not a part's", part.FromMap, part.ToMap)
	case part.Filter != "" && !h.filterable():
		err = errUnsplittable
	case part.Filter != "":
		s.keep, err = parseFilter(part.Filter)
	case maps != interval{}:
		err = h.splittable()
	}
	if err != nil {
		return s, err
	}
	s.from, s.to = part.From, part.To
	s.statuses, err = h.s.checkStatuses(statuses)
	if err == nil && maps != (interval{}) {
		s.statuses, err = selectMaps(s.statuses, maps)
	}
	return s, err
}

func selectMaps(statuses []MapStatus, maps interval) ([]MapStatus, error) {
	for _, status := range statuses {
		merged := interval{status.Map + 1, status.lastMap() + 1}
		if merged.has(maps.From) || merged.has(maps.To) {
			return nil, fmt.Errorf("maps %d to %d share one output, which a part cannot divide", status.Map, status.lastMap())
		}
	}
	return slices.DeleteFunc(statuses, func(status MapStatus) bool { return !maps.has(status.Map) }), nil
}

var errUnsplittable = errors.New("a partition cannot be split, since the shuffle combines, sorts or groups")

// filterable reports whether a join's plan may divide a partition. Unlike PlanSplit's parts, its own need not be in one order.
func (h *reduceSide[K, V]) filterable() bool { return !h.folds && h.keys.leading == nil }

func (h *reduceSide[K, V]) splittable() error {
	if !h.filterable() || h.s.sorted {
		return errUnsplittable
	}
	return nil
}

// An interval is the numbers from one up to another. An end of zero sets none.
type interval struct{ From, To int }

func (r interval) has(n int) bool { return n >= r.From && (r.To == 0 || n < r.To) }

// A keyFilter picks the records that have a range of keys, and among those the ones at some places. Part.Filter is its JSON.
type keyFilter struct {
	Hashed   bool      `json:",omitzero"` // the range is in the order of the keys' hashes
	From, To *keyBound `json:",omitzero"`
	Places   interval  `json:",omitzero"`
}

// A keyBound lies just before an encoded key, or just after it.
type keyBound struct {
	Key   []byte
	After bool `json:",omitzero"`
}

func (b *keyBound) precedes(key []byte, order merge.Order) bool {
	sign := order.Compare(b.Key, key)
	return sign < 0 || sign == 0 && !b.After
}

func (f keyFilter) String() string {
	text, _ := json.Marshal(f) // never fails
	return string(text)
}

func parseFilter(text string) (keep func(key []byte) bool, _ error) {
	var f keyFilter
	if err := json.Unmarshal([]byte(text), &f); err != nil {
		return nil, fmt.Errorf("Part.Filter does not come from PlanJoin: %w", err)
	}
	order, place := merge.Order{Hashed: f.Hashed}, -1
	return func(key []byte) bool {
		if f.From != nil && !f.From.precedes(key, order) || f.To != nil && f.To.precedes(key, order) {
			return false
		}
		place++
		return f.Places.has(place)
	}, nil
}

// filtered is a cursor of the records that keep picks.
type filtered struct {
	ctx  context.Context
	in   record.Cursor
	keep func(key []byte) bool
	kept record.Batch
}

func (f *filtered) Next() (*record.Batch, error) {
	for f.ctx.Err() == nil {
		batch, err := f.in.Next()
		if err != nil {
			return nil, err
		}
		f.kept.Bytes = batch.Bytes
		f.kept.Spans = slices.DeleteFunc(batch.Spans, func(s record.Span) bool { return !f.keep(batch.Key(&s)) })
		if len(f.kept.Spans) > 0 {
			return &f.kept, nil
		}
	}
	return nil, f.ctx.Err()
}
