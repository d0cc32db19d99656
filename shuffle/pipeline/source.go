package pipeline

import (
	"context"
	"fmt"
	"iter"
	"reflect"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// partsPerWorker is how finely a source divides its items, so that workers that end early can take over from the others.
const partsPerWorker = 16

// FromSlice returns a slice's items. It does not copy them, so they must not change during a run.
func FromSlice[T any](items []T) Dataset[T] {
	identify := func(r *run) string { return digestOf(serializerFor[T](r.graph), items) }
	return newDataset(step{kind: "FromSlice", rereads: true, identify: identify}, func(r *run, s *step) opener[T] {
		parts := min(len(items), partsPerWorker*r.parallelism)
		start := func(part int) int64 { return int64(len(items)) * int64(part) / int64(parts) }
		read := func(t *task, part int, emit func(T) error) error {
			return emitAll(t, items[start(part):start(part+1)], emit)
		}
		return ready(source[T]{parts: parts, read: read, bytes: memory.SizeOf[T](len(items)), slice: items})
	})
}

func emitAll[T any](t *task, items []T, emit func(T) error) error {
	for i := range items {
		if t.failed() || emit(items[i]) != nil {
			return t.err
		}
	}
	return nil
}

// digestOf tells slices apart by as much of their content as can be encoded.
func digestOf[T any](serializer codec.Serializer[T], items []T) string {
	var digest uint64
	var encoded []byte
	serializer = serializer.Stream()
	for _, item := range items {
		encoded, _ = serializer.Append(encoded[:0], item)
		digest = xxh3.HashSeed(encoded, digest)
	}
	return fmt.Sprint(len(items), digest)
}

// ready returns the opener of a source that is there already, and outlives the run.
func ready[T any](src source[T]) opener[T] {
	src.release = releaseNothing
	return func() (source[T], error) { return src, nil }
}

// FromSeq returns the items of one stream of unknown length, which a run ranges over once. Its first error ends the run.
// The steps up to the next shuffle get one core, and are done with each item before the stream goes on.
func FromSeq[T any](items iter.Seq2[T, error]) Dataset[T] {
	s := step{kind: "FromSeq", functions: []reflect.Value{reflect.ValueOf(items)}}
	plan := planSplits(1, func(_ context.Context, _ int, emit func(T) error) error {
		for item, err := range items {
			if err == nil {
				err = emit(item)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	return newDataset(s, func(r *run, s *step) opener[T] {
		r.refuseOnCluster(s, "use FromSplits, or Lines of files that every worker has")
		return plan(r, s)
	})
}

// FromSplits returns the items that read emits for each split from 0 to n-1, in that order. Several splits are read at once.
func FromSplits[T any](n int, read func(ctx context.Context, split int, emit func(T) error) error) Dataset[T] {
	identify := func(*run) string { return strconv.Itoa(n) }
	s := step{kind: "FromSplits", functions: []reflect.Value{reflect.ValueOf(read)}, identify: identify}
	return newDataset(s, planSplits(n, read))
}

func planSplits[T any](n int, read func(context.Context, int, func(T) error) error) func(*run, *step) opener[T] {
	return func(r *run, s *step) opener[T] {
		if n < 0 || n > shuffle.MaxMaps {
			r.refuse(s, fmt.Errorf("there are %d splits, and must be from 0 to %d", n, shuffle.MaxMaps))
		}
		return ready(splits(s, n, unknownSize, read))
	}
}

func splits[T any](s *step, n int, bytes int64, read func(context.Context, int, func(T) error) error) source[T] {
	return source[T]{parts: n, bytes: bytes, release: releaseNothing, read: func(t *task, part int, emit func(T) error) error {
		t.at = s
		return t.fail(s, read(t.ctx, part, guard(t, s, emit)))
	}}
}
