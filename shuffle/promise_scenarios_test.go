package shuffle_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/merge"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// A writerRecipe leads Register to one of the writers.
type writerRecipe struct {
	name     string
	kind     shuffle.WriterKind
	gob      bool
	combines bool
}

var writerRecipes = []writerRecipe{
	{name: "bypass", kind: shuffle.Bypass},
	{name: "serialized", kind: shuffle.Serialized},
	{name: "base", kind: shuffle.Base, gob: true},
	{name: "combining", kind: shuffle.Base, combines: true},
}

func (w writerRecipe) apply(c shuffle.Config, partitions int) (shuffle.Config, stringDependency) {
	d := pairs(partitions)
	if c.BypassThreshold = -1; w.kind == shuffle.Bypass {
		c.BypassThreshold = partitions
	}
	if w.gob {
		d.Value = codec.Gob[string]()
	}
	if w.combines {
		d.Combine = concat
	}
	return c, d
}

// forEachWriterRecipe tries them all. Under -short each test tries one, and tests differ in which.
func forEachWriterRecipe(t *testing.T, test func(t *testing.T, w writerRecipe)) {
	for i, w := range writerRecipes {
		if !testing.Short() || i == len(t.Name())%len(writerRecipes) {
			t.Run(w.name, func(t *testing.T) { test(t, w) })
		}
	}
}

// A mapScenario is one way through a map task.
type mapScenario struct {
	name       string
	strategy   merge.Strategy
	config     shuffle.Config
	partitions int
	records    []pair
	dependency stringDependency
	kind       shuffle.WriterKind
}

// mapScenarios crosses the writers with the merge strategies.
func mapScenarios() (all []mapScenario) {
	few := noise(1, 12, 8, 80)
	for _, w := range writerRecipes {
		for _, s := range []mapScenario{
			{name: "empty", strategy: merge.Empty, partitions: 3},
			{name: "direct", strategy: merge.Direct, partitions: 3, records: few},
			{name: "rename", strategy: merge.Rename, partitions: 3, records: few, config: shuffle.Config{SpillRecords: 12}},
			{name: "buffered", strategy: merge.BufferedCopy, partitions: 3, records: few, config: shuffle.Config{SpillRecords: 5}},
			{name: "kernel", strategy: merge.KernelCopy, partitions: 1, records: noise(1, 4, 4, 33<<10), config: shuffle.Config{SpillRecords: 2}},
			{name: "recompress", strategy: merge.Recompress, partitions: 3, records: few, config: shuffle.Config{SpillRecords: 5, NoFastMerge: true}},
			{name: "encrypted-job", strategy: merge.BufferedCopy, partitions: 3, records: few, config: shuffle.Config{SpillRecords: 5, Job: "job", EncryptionKey: rigKey}},
			{name: "table-files", strategy: merge.BufferedCopy, partitions: 1000, records: noise(1, 40, 40, 2), config: shuffle.Config{SpillRecords: 36}},
			{name: "tiers", strategy: merge.Recompress, partitions: 3, records: noise(1, 32, 8, 2), config: shuffle.Config{SpillRecords: 1, NoFastMerge: true}},
		} {
			s.name, s.kind = w.name+"/"+s.name, w.kind
			s.config, s.dependency = w.apply(s.config, s.partitions)
			if w.combines && s.config.SpillRecords > 0 && s.strategy != merge.Rename {
				s.strategy = merge.ByKey
			}
			all = append(all, s)
		}
	}
	return all
}

func TestMapScenariosReachTheirWritersAndStrategies(t *testing.T) {
	for _, s := range mapScenarios() {
		t.Run(s.name, func(t *testing.T) {
			r := newRig(t, s.config, s.dependency)
			w := openWriter(t, r, 0, s.records)
			files, spills := len(r.temporaries()), w.Metrics().Spills
			assert.Equal(t, strings.HasSuffix(s.name, "table-files"), files > spills)
			assert.Equal(t, strings.HasSuffix(s.name, "tiers"), files < spills)
			status, err := w.Commit()
			require.NoError(t, err)
			assert.Equal(t, s.kind, r.Kind())
			assert.Equal(t, s.strategy, w.Metrics().Merge)
			r.requireAnswer([]shuffle.MapStatus{status}, s.records)
			r.close()
		})
	}
}

// A reduceScenario is one kind of read.
type reduceScenario struct {
	name   string
	config shuffle.Config
	adjust func(*stringDependency)
	read   func(ctx context.Context, h *stringHandle, statuses []shuffle.MapStatus, f func(key, value string) error) error
}

func reduceScenarios() []reduceScenario {
	spilling := shuffle.Config{SpillRecords: 7}
	plain, sorted := func(*stringDependency) {}, func(d *stringDependency) { d.Sorted = true }
	return []reduceScenario{
		{"typed", shuffle.Config{}, plain, readByCallback},
		{"raw", shuffle.Config{}, plain, readByLending},
		{"pulled", shuffle.Config{}, plain, readByPulling},
		{"gob", shuffle.Config{}, func(d *stringDependency) { d.Value = codec.Gob[string]() }, readByCallback},
		{"sorted", shuffle.Config{}, sorted, readByCallback},
		{"sorted-spilling-encrypted", shuffle.Config{SpillRecords: 7, EncryptionKey: rigKey}, sorted, readByLending},
		{"sorted-two-passes", shuffle.Config{SpillRecords: 1}, sorted, readByPulling},
		{"compared", spilling, func(d *stringDependency) { d.Compare = func(a, b string) int { return strings.Compare(b, a) } }, readByCallback},
		{"combined", spilling, func(d *stringDependency) { d.Combine = concat }, readByCallback},
		{"grouped", spilling, sorted, readByGroups},
		{"co-grouped", spilling, sorted, readByCoGroup},
	}
}

func readByCallback(ctx context.Context, h *stringHandle, statuses []shuffle.MapStatus, f func(key, value string) error) error {
	return h.Read(ctx, statuses, 0, h.Partitions(), f)
}

func readByLending(ctx context.Context, h *stringHandle, statuses []shuffle.MapStatus, f func(key, value string) error) error {
	return h.ReadRaw(ctx, statuses, 0, h.Partitions(), func(key, value []byte) error { return f(string(key), string(value)) })
}

func readByPulling(ctx context.Context, h *stringHandle, statuses []shuffle.MapStatus, f func(key, value string) error) error {
	r, err := h.Open(ctx, statuses, 0, h.Partitions())
	if err != nil {
		return err
	}
	defer r.Close()
	for err == nil {
		var key, value string
		if key, value, err = r.Next(); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = f(key, value)
		}
	}
	return err
}

func drainGroup(key string, group shuffle.Group[string, string], f func(key, value string) error) error {
	for value, err := range group.Values() {
		if err == nil {
			err = f(key, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func readByGroups(ctx context.Context, h *stringHandle, statuses []shuffle.MapStatus, f func(key, value string) error) error {
	return h.ReadGroups(ctx, statuses, 0, h.Partitions(), func(key string, group shuffle.Group[string, string]) error {
		_ = drainGroup(key, group, f) // the read must fail even for a careless caller
		return nil
	})
}

// readByCoGroup takes the first output as the left side, and the others as the right.
func readByCoGroup(ctx context.Context, h *stringHandle, statuses []shuffle.MapStatus, f func(key, value string) error) error {
	return shuffle.CoGroup(ctx, h.Side(statuses[:1]), h.Side(statuses[1:]), 0, h.Partitions(), func(key string, left, right shuffle.Group[string, string]) error {
		if err := drainGroup(key, left, f); err != nil {
			return err
		}
		return drainGroup(key, right, f)
	})
}
