package shuffle_test

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// sized returns a shuffle whose maps each have a record of about the given kilobytes in each partition.
func sized(t *testing.T, kilobytes ...[]int) (*shuffle.Handle[string, string], []shuffle.MapStatus) {
	t.Helper()
	d := pairs(len(kilobytes[0]))
	d.Partitioner, d.Compression = byNumber(len(kilobytes[0])), codec.None
	h := register(t, newManager(t, shuffle.Config{}), d)
	var statuses []shuffle.MapStatus
	for i, row := range kilobytes {
		var records []pair
		for partition, n := range row {
			if n > 0 {
				records = append(records, pair{Key: strconv.Itoa(partition), Value: strconv.Itoa(i) + strings.Repeat(".", n*1000)})
			}
		}
		statuses = append(statuses, writeMap(t, h, 10*i, records))
	}
	return h, statuses
}

// partsHold spells what each part reads, as partition/map.
func partsHold(t *testing.T, h *shuffle.Handle[string, string], statuses []shuffle.MapStatus, parts []shuffle.Part) (spelled []string) {
	t.Helper()
	for _, part := range parts {
		var names []string
		size := 0
		require.NoError(t, h.ReadPart(t.Context(), statuses, part, func(key, value string) error {
			names, size = append(names, key+"/"+value[:1]), size+len(value)
			return nil
		}))
		if part.Bytes > 0 {
			assert.InEpsilon(t, size, part.Bytes, 0.15)
		}
		spelled = append(spelled, strings.Join(names, " "))
	}
	return spelled
}

func TestPlanJoinsSmallNeighboursAndKeepsPartitionsWhole(t *testing.T) {
	h, statuses := sized(t, []int{0, 2, 2, 0, 30, 0, 5, 5, 0}, []int{0, 2, 2, 0, 30, 0, 1, 1, 0})
	parts, err := h.Plan(statuses, 10_000)
	require.NoError(t, err)
	assert.Equal(t, []string{"1/0 2/0 1/1 2/1", "4/0 4/1", "6/0 6/1", "7/0 7/1"}, partsHold(t, h, statuses, parts))
	next := 0
	for _, part := range parts {
		assert.Equal(t, next, part.From)
		next = part.To
	}
	assert.Equal(t, 9, next)

	parts, err = h.Plan(nil, 1)
	require.NoError(t, err)
	require.Len(t, parts, 1, "nothing to read")
	assert.Equal(t, [2]int{0, 9}, [2]int{parts[0].From, parts[0].To})
}

func TestPlanSplitDividesAnOversizedPartitionByMap(t *testing.T) {
	h, statuses := sized(t, []int{1, 4, 1}, []int{0, 4, 0}, []int{0, 30, 0}, []int{1, 0, 0}, []int{0, 4, 1})
	slices.Reverse(statuses)
	parts, err := h.PlanSplit(statuses, 10_000)
	require.NoError(t, err)
	assert.Equal(t, []string{"0/0 0/3", "1/0 1/1", "1/2", "1/4", "2/0 2/4"}, partsHold(t, h, statuses, parts))
}

func TestPartsSurviveLooseJSON(t *testing.T) {
	h, statuses := sized(t, []int{1, 8}, []int{1, 8})
	parts, err := h.PlanSplit(statuses, 10_000)
	require.NoError(t, err)
	text, err := json.Marshal(parts)
	require.NoError(t, err)
	var loose []map[string]float64
	require.NoError(t, json.Unmarshal(text, &loose))
	text, err = json.Marshal(loose)
	require.NoError(t, err)
	var got []shuffle.Part
	require.NoError(t, json.Unmarshal(text, &got))
	assert.Equal(t, parts, got)
}

func TestPartWithNoMapRangeReadsAllMaps(t *testing.T) {
	h, statuses := sized(t, []int{1, 1}, []int{1, 1})
	assert.Equal(t, []string{"1/0 1/1"}, partsHold(t, h, statuses, []shuffle.Part{{From: 1, To: 2}}))
}

func assertNeverSplit[K, V any](t *testing.T, h interface {
	Plan([]shuffle.MapStatus, int64) ([]shuffle.Part, error)
	PlanSplit([]shuffle.MapStatus, int64) ([]shuffle.Part, error)
	ReadPart(context.Context, []shuffle.MapStatus, shuffle.Part, func(K, V) error) error
}) {
	t.Helper()
	ignore := func(K, V) error { return nil }
	_, err := h.PlanSplit(nil, 1)
	assert.ErrorContains(t, err, "cannot be split")
	assert.ErrorContains(t, h.ReadPart(t.Context(), nil, shuffle.Part{To: 1, ToMap: 1}, ignore), "cannot be split")
	parts, err := h.Plan(nil, 1)
	require.NoError(t, err)
	assert.NoError(t, h.ReadPart(t.Context(), nil, parts[0], ignore))
}

func TestPartitionIsNeverSplitUnderCombineSortOrGroup(t *testing.T) {
	m, combined, sorted, compared := newManager(t, shuffle.Config{}), pairs(1), pairs(1), pairs(1)
	combined.ID, combined.Combine = 1, concat
	sorted.ID, sorted.Sorted = 2, true
	compared.ID, compared.Compare = 3, strings.Compare
	aggregated, err := shuffle.RegisterAggregate(m, pairs(1), listing(false))
	require.NoError(t, err)
	assertNeverSplit(t, aggregated)
	assertNeverSplit(t, register(t, m, combined))
	assertNeverSplit(t, register(t, m, sorted))
	assertNeverSplit(t, register(t, m, compared))
	assertNeverSplit(t, register(t, m, clicks(4, 1)))
}

func TestPlanningRefusesNonsense(t *testing.T) {
	h, statuses := sized(t, []int{1, 1})
	_, err := h.Plan(statuses, 0)
	assert.ErrorContains(t, err, "must be positive")
	for _, part := range []shuffle.Part{{To: 1, FromMap: -1, ToMap: 1}, {To: 1, FromMap: 2, ToMap: 1}} {
		assert.ErrorContains(t, h.ReadPart(t.Context(), statuses, part, func(_, _ string) error { return nil }), "maps")
	}
	_, wider := sized(t, []int{1, 1, 1})
	statuses[0].Sizes = wider[0].Sizes
	_, err = h.Plan(statuses, 1)
	assert.ErrorContains(t, err, "a size for partition 2")
}

func TestPlanRefusesStatusesWithoutSizes(t *testing.T) {
	h := register(t, newManager(t, shuffle.Config{}), pairs(4))
	statuses := writeMaps(t, h, nil, numbered("v", 100, 100))
	_, err := h.Plan(statuses, 1)
	require.NoError(t, err, "an empty output needs none")
	statuses[1].Sizes, statuses[1].RawSizes = nil, nil
	_, err = h.Plan(statuses, 1)
	assert.ErrorContains(t, err, "map 1 has no Sizes")
	_, err = h.PlanSplit(statuses, 1)
	assert.ErrorContains(t, err, "map 1 has no Sizes")
}
