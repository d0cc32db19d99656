package shuffle_test

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/internal/faultfs"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

func TestStatedLimitsAreRefusedAtOnceByName(t *testing.T) {
	assert.Equal(t, []int64{512 << 20, 1 << 26, 1 << 20}, []int64{shuffle.MaxRecordSize, shuffle.MaxPartitions, shuffle.MinMemoryLimit})
	disk := faultfs.New()
	for _, limit := range []int64{shuffle.MinMemoryLimit - 1, -1} {
		_, err := managerOn(disk, shuffle.Config{MemoryLimit: limit})
		assert.ErrorContains(t, err, "at least 1048576")
	}
	assert.Empty(t, disk.Files(rigRoot))

	r := newRig(t, shuffle.Config{}, pairs(shuffle.MaxPartitions))
	require.NoError(t, r.Remove())
	_, err := shuffle.Register(r.manager, pairs(shuffle.MaxPartitions+1))
	assert.ErrorContains(t, err, "67108864")
	r.close()
}

func TestRecordAboveTheBudgetRoundTrips(t *testing.T) {
	records := slices.Concat(noise(1, 3, 3, 10), noise(2, 2, 2, 1500<<10), noise(3, 3, 3, 10))
	forEachWriterRecipe(t, func(t *testing.T, w writerRecipe) {
		c, d := w.apply(shuffle.Config{}, 2)
		d.Sorted = true
		r := newRig(t, c, d)
		r.requireAnswer(writeMaps(t, r, records), records)
		r.close()
	})
}

func (r *rig) diskBytes() (total int64) {
	for _, path := range r.filesNamed("") {
		total += int64(len(r.disk.Content(path)))
	}
	return total
}

func TestQuotaIsNeverPassedAndFailsTheTaskCleanly(t *testing.T) {
	for _, s := range sampled(mapScenarios()...) {
		t.Run(s.name, func(t *testing.T) {
			failures := 0
			s.config.Job = "" // whose schema would not fit the least quota
			for quota, err := int64(100), shuffle.ErrQuota; err != nil; quota += quota / 4 {
				s.config.DiskQuota = quota
				r := newRig(t, s.config, s.dependency)
				r.disk.Intercept(func(op faultfs.Op) error {
					if op.Kind == faultfs.Remove || op.Kind == faultfs.Rename { // usage peaks before one
						assert.LessOrEqual(t, r.diskBytes(), quota)
					}
					return nil
				})
				var status shuffle.MapStatus
				if status, err = attemptMap(t.Context(), r.stringHandle, 0, s.records); err != nil {
					failures++
					require.ErrorIs(t, err, shuffle.ErrQuota)
					require.Zero(t, r.diskBytes())
				}
				require.Equal(t, r.diskBytes(), r.manager.Stats().DiskBytes)
				if err == nil {
					require.NoError(t, r.Discard(status))
					require.Zero(t, r.manager.Stats().DiskBytes)
				}
				r.close()
			}
			assert.Positive(t, failures)
		})
	}
}

func TestQuotaFailsOnlyTheTaskThatPassesIt(t *testing.T) {
	d, records := pairs(2), noise(1, 30, 30, 1000)
	d.Sorted = true
	r := newRig(t, shuffle.Config{DiskQuota: 80_000, SpillRecords: 30}, d)
	innocent := openWriter(t, r, 0, records)
	_, err := attemptMap(t.Context(), r.stringHandle, 1, noise(2, 100, 100, 1000))
	require.ErrorIs(t, err, shuffle.ErrQuota)
	first, err := innocent.Commit()
	require.NoError(t, err)

	second := writeMap(t, r, 1, records)
	_, err = tryRead(t.Context(), r, []shuffle.MapStatus{first, second}, 0, 2)
	require.ErrorIs(t, err, shuffle.ErrQuota, "a sorted read's spills count too")
	require.NoError(t, r.Discard(second))
	r.requireAnswer([]shuffle.MapStatus{first}, records)
	r.close()
}

// FuzzStatus gives a handle any JSON for a status. A read is then refused, or gives that output's records.
func FuzzStatus(f *testing.F) {
	r, records := newRig(f, shuffle.Config{}, pairs(40)), numbered("v", 5, 5)
	sound := writeMap(f, r, 0, records)
	for _, sizes := range []shuffle.Sizes{sound.Sizes, nil, {1, 255, 0, 7}, {2, 255, 255, 255, 255, 255, 0}} {
		status := sound
		status.Sizes = sizes
		text, err := json.Marshal(status)
		require.NoError(f, err)
		f.Add(text)
	}
	f.Add([]byte(`{"map":-1,"attempt":"00"}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		statuses := make([]shuffle.MapStatus, 1)
		if json.Unmarshal(text, &statuses[0]) != nil {
			return
		}
		for partition, size := range statuses[0].Sizes.All() {
			require.Positive(t, size)
			statuses[0].Sizes.Of(partition)
		}
		parts, _ := r.PlanSplit(statuses, 10)
		require.LessOrEqual(t, len(parts), r.Partitions())
		got, err := tryRead(t.Context(), r, statuses, 0, r.Partitions())
		require.NotErrorIs(t, err, shuffle.ErrCorrupt, "a sound output is blamed")
		if err == nil {
			require.ElementsMatch(t, records, got)
		}
	})
}
