package pipeline_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/pipeline"
)

var errInjected = errors.New("injected")

// faultyPlans returns, by the name of the step, plans in which one function of that step calls strike.
func faultyPlans(strike func(n int)) map[string]pipeline.Dataset[int] {
	numbers := pipeline.Distinct(pipeline.FromSlice(upTo(3000)))
	probe := func(n int) int { strike(n); return n }
	value := func(p pipeline.Pair[int, int]) int { return p.Value }
	return map[string]pipeline.Dataset[int]{
		"Map":    pipeline.Map(numbers, probe),
		"Filter": pipeline.Filter(numbers, func(n int) bool { return probe(n) > 0 }),
		"FlatMap": pipeline.FlatMap(numbers, func(n int, emit func(int) error) error {
			defer strike(n)
			return emit(n)
		}),
		"FromSplits": pipeline.FromSplits(3000, func(_ context.Context, n int, emit func(int) error) error { return emit(probe(n)) }),
		"SortBy":     pipeline.SortBy(numbers, probe),
		"SortFunc":   pipeline.SortFunc(numbers, func(a, b int) int { return probe(a) - probe(b) }),
		"ReduceBy": pipeline.Map(pipeline.ReduceBy(numbers,
			func(n int) (int, int) { return n % 1500, n }, func(a, b int) int { return probe(a) + probe(b) }), value),
		"FoldBy":   pipeline.Map(pipeline.FoldBy(numbers, identity, func(_, n int) int { return probe(n) }), value),
		"GroupBy":  pipeline.GroupBy(numbers, identity, func(n int, _ iter.Seq[int], emit func(int) error) error { return emit(probe(n)) }),
		"Join":     pipeline.Join(numbers, numbers, identity, identity, func(a, _ int) int { return probe(a) }),
		"FullJoin": pipeline.FullJoin(numbers, numbers, identity, probe, func(a, _ *int) int { return *a }),
	}
}

func TestPanicEndsTheRunWithItsStepsNameAndLeavesNothing(t *testing.T) {
	plans := faultyPlans(func(n int) {
		if n == 2000 {
			panic(errInjected)
		}
	})
	for name, d := range plans {
		dir := t.TempDir()
		m := newManager(t, shuffle.Config{Dirs: []string{dir}, SpillRecords: 700})
		_, err := pipeline.Collect(t.Context(), m, pipeline.Distinct(d))
		require.ErrorIs(t, err, errInjected, name)
		assert.Regexp(t, `^pipeline: `+name+` at failure_test.go:\d+: panic: injected`, err.Error())
		requireIdle(t, m)
		assert.Empty(t, filesIn(t, dir))
	}
}

func TestCancellationAnywhereEndsTheRun(t *testing.T) {
	var cancel func()
	for name, d := range faultyPlans(func(int) { cancel() }) {
		ctx, stop := context.WithCancel(t.Context())
		cancel = stop
		_, err := pipeline.Collect(ctx, newManager(t, shuffle.Config{}), d)
		assert.ErrorIs(t, err, context.Canceled, name)
	}
}

func TestErrorHasItsStepsNameAndCannotBeSwallowed(t *testing.T) {
	careless := pipeline.FromSplits(4, func(_ context.Context, split int, emit func(int) error) error {
		_ = emit(split)
		_ = emit(split)
		return nil
	})
	failing := pipeline.FlatMap(careless, func(int, func(int) error) error { return io.EOF }).Named("parse")
	_, err := pipeline.Collect(t.Context(), newManager(t, shuffle.Config{}), pipeline.SortBy(failing, identity))
	assert.EqualError(t, err, `pipeline: FlatMap "parse": EOF`)
	assert.NotErrorIs(t, err, io.EOF)
}

func TestSinksErrorComesBackAsItIs(t *testing.T) {
	m, sorted := newManager(t, shuffle.Config{}), pipeline.SortBy(stream(upTo(100)), identity)
	assert.Same(t, errInjected, pipeline.Each(t.Context(), m, sorted, func(int) error { return errInjected }))
	assert.Same(t, errInjected, pipeline.EachPart(t.Context(), m, sorted, func(int, iter.Seq2[int, error]) error { return errInjected }))
	assert.ErrorContains(t, pipeline.Each(t.Context(), m, sorted, func(int) error { panic("oops") }), "Each at failure_test.go")
}

func TestPartThatFailsFailsTheRunThoughItsLoopIgnoresThat(t *testing.T) {
	failing := pipeline.FromSeq(func(yield func(int, error) bool) { _ = yield(1, nil) && yield(0, errInjected) })
	var last error
	err := pipeline.EachPart(t.Context(), newManager(t, shuffle.Config{}), failing, func(_ int, items iter.Seq2[int, error]) error {
		for _, last = range items {
		}
		return nil
	})
	assert.ErrorIs(t, last, errInjected)
	assert.ErrorIs(t, err, errInjected)
}

func TestLoopMayStopEarlyAndASecondOneFailsTheRun(t *testing.T) {
	m, numbers := newManager(t, shuffle.Config{}), pipeline.Take(pipeline.Distinct(stream(upTo(200))), 100)
	for loops, want := range map[int]string{1: "", 2: "take one loop"} {
		var last error
		partErr := pipeline.EachPart(t.Context(), m, numbers, func(_ int, items iter.Seq2[int, error]) error {
			for range loops {
				for _, last = range items {
					break
				}
			}
			return nil
		})
		_, groupErr := pipeline.Collect(t.Context(), m, pipeline.GroupBy(numbers, identity, func(_ int, items iter.Seq[int], _ func(int) error) error {
			for range loops {
				_ = slices.Collect(items)
			}
			return nil
		}))
		for _, err := range []error{last, partErr, groupErr} {
			assert.Equal(t, want == "", err == nil)
			assert.Contains(t, fmt.Sprint(err), want)
		}
	}
}

func TestShortGroupNeverReachesTheSink(t *testing.T) {
	fragile := codec.Funcs("fragile", codec.Int.Append, func(src []byte) (int, error) {
		n, err := codec.Int.Decode(src)
		if n == 50 {
			return 0, errInjected
		}
		return n, err
	})
	sizes := pipeline.GroupBy(pipeline.Using(stream(upTo(100)), fragile), func(int) string { return "all" },
		func(_ string, items iter.Seq[int], emit func(int) error) error {
			_ = emit(len(slices.Collect(items)))
			return nil
		})
	err := pipeline.Each(t.Context(), newManager(t, shuffle.Config{}), sizes, func(size int) error { return fmt.Errorf("a group of %d", size) })
	assert.ErrorIs(t, err, errInjected)
}

func TestBadPlanIsRefusedBeforeAnyWork(t *testing.T) {
	type event struct{ Payload fmt.Stringer }
	m := newManager(t, shuffle.Config{})
	numbers := pipeline.FromSplits(1, func(context.Context, int, func(int) error) error { return errors.New("work has begun") })
	events := pipeline.Map(pipeline.Distinct(numbers), func(int) event { return event{} })
	for want, d := range map[string]pipeline.Dataset[event]{
		`SortBy at .*cannot store a pipeline_test.event.*Payload.*pipeline.Using`: pipeline.SortBy(events, func(event) int { return 0 }),
		`Map at .*cannot store a pipeline_test.event`:                             pipeline.Concat(events, events),
		`\[\]int has no order: use SortFunc`:                                      pipeline.SortBy(events, func(event) []int { return nil }),
		`cannot be a key.*gob`:                                                    pipeline.Distinct(pipeline.Using(events, codec.Gob[event]())),
		`two serializers`:                                                         pipeline.Using(pipeline.Using(events, codec.Int), codec.Gob[int]()),
		`zero value`:                                                              pipeline.Concat(events, pipeline.Dataset[event]{}.Named("none")),
		`cannot take -1 items`:                                                    pipeline.Take(events, -1),
		`there are -1 splits`:                                                     pipeline.FromSplits[event](-1, nil),
	} {
		_, err := pipeline.Collect(t.Context(), m, d)
		assert.Regexp(t, want, fmt.Sprint(err))
	}
	_, err := pipeline.Collect(t.Context(), nil, events)
	assert.ErrorContains(t, err, "manager is nil")
}
