package shuffle_test

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

func TestRecordsComeByMapThenPartitionThenAsWritten(t *testing.T) {
	forEachWriter(t, shuffle.Config{}, byNumber(4), func(t *testing.T, h *shuffle.Handle[string, string]) {
		statuses := []shuffle.MapStatus{
			writeMap(t, h, math.MaxInt, []pair{{Key: "1", Value: "e"}, {Key: "0", Value: "-"}}),
			writeMap(t, h, 2, []pair{{Key: "2", Value: "c"}, {Key: "1", Value: "a"}, {Key: "3", Value: "-"}, {Key: "01", Value: "b"}}),
			writeMap(t, h, 10, []pair{{Key: "1", Value: "d"}}),
		}
		given, values := slices.Clone(statuses), ""
		require.NoError(t, h.Read(t.Context(), statuses, 1, 3, func(_, value string) error {
			values += value
			return nil
		}))
		assert.Equal(t, "abcde", values)
		assert.Equal(t, given, statuses, "the caller's list keeps its order")
	})
}

func TestReadChecksItsRange(t *testing.T) {
	h := register(t, newManager(t, shuffle.Config{}), pairs(3))
	statuses := writeMaps(t, h, numbered("v", 20, 20))
	for _, bad := range [][2]int{{-1, 1}, {2, 1}, {0, 4}, {4, 4}} {
		_, err := tryRead(t.Context(), h, statuses, bad[0], bad[1])
		assert.ErrorContains(t, err, fmt.Sprintf("partitions %d to %d are not a range within 0 to 3", bad[0], bad[1]))
	}
	for at := range 4 {
		got, err := tryRead(t.Context(), h, statuses, at, at)
		assert.NoError(t, err)
		assert.Empty(t, got)
	}
	assert.Empty(t, readAll(t, h), "a shuffle may have no maps")
}

func TestCallbacksErrorEndsTheReadEvenIfItIsEOF(t *testing.T) {
	h := register(t, newManager(t, shuffle.Config{}), pairs(1))
	statuses, calls := writeMaps(t, h, numbered("v", 20, 20)), 0
	stop := func() error {
		calls++
		return io.EOF
	}
	assert.Equal(t, io.EOF, h.Read(t.Context(), statuses, 0, 1, func(_, _ string) error { return stop() }))
	assert.Equal(t, io.EOF, h.ReadRaw(t.Context(), statuses, 0, 1, func(_, _ []byte) error { return stop() }))
	assert.Equal(t, io.EOF, h.ReadGroups(t.Context(), statuses, 0, 1, func(string, shuffle.Group[string, string]) error { return stop() }))
	assert.Equal(t, 3, calls)
}

func TestReaderPullsTypedAndRawRecordsByTurnsUntilEOF(t *testing.T) {
	m := newManager(t, shuffle.Config{})
	h := register(t, m, pairs(1))
	r, err := h.Open(t.Context(), writeMaps(t, h, []pair{{Key: "a", Value: "1"}, {Key: "b", Value: "2"}}), 0, 1)
	require.NoError(t, err)
	key, value, err := r.Next()
	require.NoError(t, err)
	assert.Equal(t, "a=1", key+"="+value)
	rawKey, rawValue, err := r.NextRaw()
	require.NoError(t, err)
	assert.Equal(t, "b=2", string(rawKey)+"="+string(rawValue))

	for range 2 {
		_, _, err = r.Next()
		assert.Equal(t, io.EOF, err)
	}
	assert.Zero(t, m.Stats().MemoryReserved, "the end frees the reader's memory")
	assert.NoError(t, r.Close())
	assert.NoError(t, r.Close())
	_, _, err = r.Next()
	assert.ErrorIs(t, err, shuffle.ErrClosed)
	assert.EqualValues(t, 2, r.Metrics().Records)
}

func TestCallerMayReuseWhatItWroteAndKeepsWhatItRead(t *testing.T) {
	for name, change := range map[string]func(*shuffle.Dependency[[]byte, []byte]){
		"plain":   func(*shuffle.Dependency[[]byte, []byte]) {},
		"gob":     func(d *shuffle.Dependency[[]byte, []byte]) { d.Value = codec.Gob[[]byte]() },
		"compare": func(d *shuffle.Dependency[[]byte, []byte]) { d.Compare = bytes.Compare },
		"combine": func(d *shuffle.Dependency[[]byte, []byte]) {
			d.Combine = func(a, b []byte) []byte { return append(a, b...) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := shuffle.Dependency[[]byte, []byte]{Key: codec.Bytes, Value: codec.Bytes, Partitioner: partitioner.Hash[[]byte](1)}
			change(&d)
			m, want := newManager(t, shuffle.Config{MemoryLimit: 1 << 20, SpillRecords: 700}), numbered("v", 3000, 3000)
			h := register(t, m, d)
			w := openWriter(t, h, 0, nil)
			var key, value []byte
			for _, r := range want {
				key, value = append(key[:0], r.Key...), append(value[:0], r.Value...)
				require.NoError(t, w.Write(key, value))
			}
			status, err := w.Commit()
			require.NoError(t, err)

			kept := readAll(t, h, status)
			for _, r := range readAll(t, h, status) {
				clear(r.Key)
				clear(r.Value)
			}
			require.NoError(t, m.Close())
			var got []pair
			for _, r := range kept {
				_, _ = append(r.Key, "spoils no neighbour"...), append(r.Value, "spoils no neighbour"...)
				got = append(got, pair{Key: string(r.Key), Value: string(r.Value)})
			}
			assertSameSequence(t, want, got)
		})
	}
}

func TestAppendingToLentBytesSpoilsNoLaterRecord(t *testing.T) {
	for _, sorted := range []bool{false, true} {
		d := pairs(1)
		d.Sorted = sorted
		h, want := register(t, newManager(t, shuffle.Config{SpillRecords: 3000}), d), numbered("v", 8000, 8000)
		var got []pair
		require.NoError(t, h.ReadRaw(t.Context(), writeMaps(t, h, want), 0, 1, func(key, value []byte) error {
			_, _ = append(key, '!'), append(value, '!')
			got = append(got, pair{Key: string(key), Value: string(value)})
			return nil
		}))
		assertSameSequence(t, want, got)
	}
}

// countByKey returns the distinct keys as a sorted shuffle gives them, and how often each came.
func countByKey[K any](t *testing.T, key codec.Serializer[K], keys ...K) (distinct []K, counts []int) {
	t.Helper()
	h := register(t, newManager(t, shuffle.Config{}), shuffle.Dependency[K, int]{
		Key: key, Value: codec.Int, Partitioner: partitioner.Hash[K](16), Sorted: true, Combine: func(a, b int) int { return a + b },
	})
	var statuses []shuffle.MapStatus
	for id, key := range keys {
		statuses = append(statuses, writeMap(t, h, id, []shuffle.Record[K, int]{{Key: key, Value: 1}}))
	}
	for partition := range h.Partitions() {
		records, err := tryRead(t.Context(), h, statuses, partition, partition+1)
		require.NoError(t, err)
		counts = append(counts, make([]int, len(records))...)
	}
	all := readAll(t, h, statuses...)
	require.Len(t, all, len(counts), "equal keys share a partition")
	for i, r := range all {
		distinct, counts[i] = append(distinct, r.Key), r.Value
	}
	return distinct, counts
}

func TestKeysAreEqualAndOrderedAsInGo(t *testing.T) {
	integers, _ := countByKey(t, codec.Int64, 256, -1, math.MaxInt64, 0, math.MinInt64, -300, 1)
	assert.Equal(t, []int64{math.MinInt64, -300, -1, 0, 1, 256, math.MaxInt64}, integers)

	floats, counts := countByKey(t, codec.Float64, 1.5, math.Copysign(0, -1), math.NaN(), math.Inf(-1), 0, -math.NaN(), -2)
	assert.Equal(t, "[NaN -Inf -2 0 1.5]", fmt.Sprint(floats))
	assert.Equal(t, []int{2, 1, 1, 2, 1}, counts)

	noon := time.Date(2020, 1, 1, 12, 0, 0, 0, time.UTC)
	times, counts := countByKey(t, codec.Time, noon.In(time.FixedZone("", 3600)), noon.AddDate(-100, 0, 0), noon)
	assert.Equal(t, []time.Time{noon.AddDate(-100, 0, 0), noon}, times)
	assert.Equal(t, []int{1, 2}, counts)
}

func TestComparisonSortsKeysWhoseEncodingHasNoOrder(t *testing.T) {
	decimal := codec.Funcs("decimal",
		func(dst []byte, n int) ([]byte, error) { return strconv.AppendInt(dst, int64(n), 10), nil },
		func(src []byte) (int, error) { return strconv.Atoi(string(src)) })
	h := register(t, newManager(t, shuffle.Config{SpillRecords: 2}), shuffle.Dependency[int, struct{}]{
		Key: decimal.DeclareCanonical(), Value: codec.Empty, Partitioner: partitioner.Hash[int](3), Compare: cmp.Compare[int],
	})
	type number = shuffle.Record[int, struct{}]
	status := writeMap(t, h, 0, []number{{Key: 10}, {Key: -2}, {Key: 9}, {Key: 100}, {Key: -11}})
	assert.Equal(t, []number{{Key: -11}, {Key: -2}, {Key: 9}, {Key: 10}, {Key: 100}}, readAll(t, h, status))
}

func TestRangePartitionsReadInOrderAreSortedAndBalanced(t *testing.T) {
	const partitions = 8
	rng := rand.New(rand.NewPCG(3, 4))
	for name, c := range map[string]struct {
		key            func() string
		records, limit int // in each map, and in a partition
	}{
		"skewed":        {func() string { return fmt.Sprintf("%012.0f", math.Exp(rng.Float64()*25)) }, 2000, 1200},
		"few distinct":  {func() string { return oneOf(rng, "", "a", "b") }, 100, 150},
		"none whatever": {nil, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			inputs, samples := make([][]pair, 3), make([]partitioner.Sample, 3)
			for id := range inputs {
				sampler, err := partitioner.NewSampler(codec.String, 100*partitions, uint64(id))
				require.NoError(t, err)
				inputs[id] = numbered(strconv.Itoa(id), c.records, 1)
				for i := range inputs[id] {
					inputs[id][i].Key = c.key()
					require.NoError(t, sampler.Add(inputs[id][i].Key))
				}
				samples[id] = throughJSON(t, sampler.Sample())
			}
			bounds, err := partitioner.ChooseBounds(partitions, samples...)
			require.NoError(t, err)
			d := pairs(partitions)
			d.Partitioner, err = partitioner.Range(codec.String, throughJSON(t, bounds))
			require.NoError(t, err)
			d.Sorted = true
			h := register(t, newManager(t, shuffle.Config{}), d)
			statuses := writeMaps(t, h, inputs...)

			var got []pair
			for partition := range partitions {
				records, err := tryRead(t.Context(), h, statuses, partition, partition+1)
				require.NoError(t, err)
				assert.LessOrEqual(t, len(records), c.limit)
				got = append(got, records...)
			}
			assertSameSequence(t, sortedByKey(slices.Concat(inputs...)), got)
		})
	}
}

// pullToTheEnd returns the error that ends a pull loop.
func pullToTheEnd(t *testing.T, h *stringHandle, statuses []shuffle.MapStatus) error {
	t.Helper()
	r, err := h.Open(t.Context(), statuses, 0, h.Partitions())
	require.NoError(t, err)
	defer r.Close()
	for err == nil {
		_, _, err = r.Next()
	}
	return err
}

func TestDecodersEOFIsNotTheEnd(t *testing.T) {
	ending := codec.Funcs("ending", codec.String.Append, func([]byte) (string, error) { return "", io.EOF }).DeclareOrdered()
	for name, change := range map[string]func(*stringDependency){
		"key":      func(d *stringDependency) { d.Key = ending },
		"value":    func(d *stringDependency) { d.Value = ending },
		"sorted":   func(d *stringDependency) { d.Value, d.Sorted = ending, true },
		"compared": func(d *stringDependency) { d.Key, d.Compare = ending, strings.Compare },
	} {
		d := pairs(1)
		change(&d)
		h := register(t, newManager(t, shuffle.Config{}), d)
		err := pullToTheEnd(t, h, writeMaps(t, h, spelled("a1 b2")))
		assert.ErrorContains(t, err, "decoding", name)
		assert.NotErrorIs(t, err, io.EOF, name)
	}
}

func TestStatusesMayChangeWhileAReaderIsOpen(t *testing.T) {
	h := register(t, newManager(t, shuffle.Config{}), pairs(1))
	statuses := writeMaps(t, h, spelled("a1"), spelled("b2"))
	r, err := h.Open(t.Context(), statuses, 0, 1)
	require.NoError(t, err)
	defer r.Close()
	statuses[0] = statuses[1]
	key, _, err := r.Next()
	require.NoError(t, err)
	assert.Equal(t, "a", key)
}
