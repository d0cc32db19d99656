package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"unsafe"

	"github.com/lanrat/extsort"

	"github.com/sortshuffle/sortshuffle/sorter"
)

// A tera record's sizes.
const teraKey, teraRecord = 10, 100

// A sortFunc sorts generated tera records by key within a memory limit, and lends each to emit.
type sortFunc func(input []byte, dir string, memory int, emit func(key, value []byte) error) error

// compareSorter runs one external sort on extsort and then on this library.
func compareSorter(dir string) (row, error) {
	input := tera.generate(*seed, scaled(sorterRecords))
	theirs, err := timeSort(sortWithExtsort, input, dir)
	if err != nil {
		return row{}, fmt.Errorf("extsort: %w", err)
	}
	ours, err := profiled(func() (float64, error) { return timeSort(sortWithLibrary, input, dir) })
	if err != nil {
		return row{}, err
	}
	return jobRow(sorterName, "extsort", phaseSort, theirs, ours, sorterGoal), nil
}

// timeSort returns the median seconds from the first record in to the last one out. The warm-ups check the output.
func timeSort(sort sortFunc, input []byte, dir string) (float64, error) {
	for range warmups {
		if err := verifySort(sort, input, dir, sorterMemory); err != nil {
			return 0, err
		}
	}
	samples := make([]float64, *runs)
	for i := range samples {
		seconds, err := timeJob(func(context.Context) error {
			return sort(input, dir, sorterMemory, func(_, _ []byte) error { return nil })
		})
		if err != nil {
			return 0, err
		}
		samples[i] = seconds
	}
	return median(samples), nil
}

func verifySort(sort sortFunc, input []byte, dir string, memory int) error {
	books := newLedger(input, false)
	var order ascending
	err := sort(input, dir, memory, func(key, value []byte) error {
		books.subtract(key, value)
		return order.check(key)
	})
	if err != nil {
		return err
	}
	return books.check()
}

func sortWithLibrary(input []byte, dir string, memory int, emit func(key, value []byte) error) (err error) {
	s, err := sorter.New(context.Background(), sorter.Config{Dirs: []string{dir}, MemoryLimit: int64(memory)})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	for len(input) > 0 {
		var key, value []byte
		key, value, input = cut(input)
		if err := s.Add(key, value); err != nil {
			return err
		}
	}
	return s.Sort(emit)
}

// sortWithExtsort gives extsort the least work: a record is a view of the input, and is its own encoding.
func sortWithExtsort(input []byte, dir string, memory int, emit func(key, value []byte) error) error {
	records := func(yield func([]byte) bool) {
		for len(input) > 0 {
			var key []byte
			if key, _, input = cut(input); !yield(key[:teraRecord]) { // the value follows the key
				return
			}
		}
	}
	same := func(record []byte) ([]byte, error) { return record, nil }
	byKey := func(a, b []byte) int { return bytes.Compare(a[:teraKey], b[:teraKey]) }
	return extsortOf[[]byte]{same, same, byKey, teraRecord + int(unsafe.Sizeof(input))}.sort(records, dir, memory, func(record []byte) error {
		return emit(record[:teraKey], record[teraKey:])
	})
}

// extsortOf is what extsort needs to know of a type.
type extsortOf[T any] struct {
	decode  func([]byte) (T, error)
	encode  func(T) ([]byte, error)
	compare func(a, b T) int
	size    int // of an item in a chunk
}

// sort divides the memory among the chunks that are always in use: one filling, one per worker, and one being saved.
// extsort limits the records in a chunk rather than bytes. Chunks that queue to be saved, the merge's buffers and garbage are not charged.
func (e extsortOf[T]) sort(items iter.Seq[T], dir string, memory int, emit func(T) error) error {
	const chunks, channelSize = threads + 2, 4096
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	input := make(chan T, channelSize)
	s, sorted, failed := extsort.Generic(input, e.decode, e.encode, e.compare, &extsort.Config{
		ChunkSize:          memory / chunks / e.size,
		NumWorkers:         threads,
		SortedChanBuffSize: channelSize,
		TempFilesDir:       dir,
	})
	go s.Sort(ctx)
	for item := range items {
		select {
		case input <- item: // as in extsort itself, one channel operation while there is room
			continue
		default:
		}
		select {
		case input <- item:
		case err := <-failed:
			return err
		}
	}
	close(input)
	for item := range sorted {
		if err := emit(item); err != nil {
			return err
		}
	}
	return <-failed
}
