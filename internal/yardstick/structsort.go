package main

import (
	"context"
	"fmt"
	"slices"
	"unsafe"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/pipeline"
)

// A lineSort sorts a stream of lines by ship date and part, and gives them to one consumer.
type lineSort func(ctx context.Context, m *shuffle.Manager, emit func(keyed[line]) error) error

// compareStructSort sorts whole lines with extsort and then with a pipeline.
func compareStructSort(dir string) (row, error) {
	t, err := loadTPCH()
	if err != nil {
		return row{}, err
	}
	lines := codec.Struct[keyed[line]]() // extsort has no serializer, so it gets ours
	peer := extsortOf[keyed[line]]{
		decode:  lines.Decode,
		encode:  func(l keyed[line]) ([]byte, error) { return lines.Append(make([]byte, 0, 192), l) },
		compare: func(a, b keyed[line]) int { return shipKeyOf(a).compare(shipKeyOf(b)) },
		size:    int(unsafe.Sizeof(t.lines[0])), // its strings are the input's
	}
	theirs, err := timeLineSort(dir, func(_ context.Context, _ *shuffle.Manager, emit func(keyed[line]) error) error {
		return peer.sort(slices.Values(t.lines), dir, structSortMiB<<20, emit)
	})
	if err != nil {
		return row{}, fmt.Errorf("extsort: %w", err)
	}
	stream := pipeline.FromSeq(func(yield func(keyed[line], error) bool) {
		for _, l := range t.lines {
			if !yield(l, nil) {
				return
			}
		}
	})
	ours, err := profiled(func() (result, error) {
		return timeLineSort(dir, func(ctx context.Context, m *shuffle.Manager, emit func(keyed[line]) error) error {
			return pipeline.Each(ctx, m, pipeline.SortBy(stream, shipKeyOf), emit)
		})
	})
	if err == nil && ours.answer != theirs.answer {
		err = fmt.Errorf("the answer is %+v, and extsort's %+v", ours.answer, theirs.answer)
	}
	return jobRow(structSortName, "extsort", phaseSort, theirs.Write, ours.Write, structSortGoal), err
}

func timeLineSort(dir string, sort lineSort) (result, error) {
	return repeat(dir, structSortMiB, func(m *shuffle.Manager, _ int) (res result, err error) {
		var last shipKey
		res.Write, err = timeJob(func(ctx context.Context) error {
			return sort(ctx, m, func(l keyed[line]) error {
				if shipKeyOf(l).compare(last) < 0 {
					return errDisorder
				}
				last = shipKeyOf(l)
				res.add(l.Row.Price)
				return nil
			})
		})
		return res, err
	})
}
