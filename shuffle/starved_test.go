package shuffle_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

func TestTasksBesideAnIdleOneThatHoldsTheBudgetSpillInLargePieces(t *testing.T) {
	const limit = 48 << 20
	m := newManager(t, shuffle.Config{MemoryLimit: limit})
	hoard := pairs(1)
	hoard.Compression = codec.None
	idle, value := openWriter(t, register(t, m, hoard), 0, nil), strings.Repeat("x", 10_000)
	for m.Stats().MemoryReserved < limit*8/10 {
		require.NoError(t, idle.Write("key", value))
	}

	records := numbered(strings.Repeat("v", 100), 10_000, 10_000) // about 1 MiB
	combining, sorted := pairs(200), pairs(200)
	combining.Combine, sorted.Sorted = concat, true
	for i, d := range []shuffle.Dependency[string, string]{pairs(200), pairs(2000), combining, sorted} {
		d.ID, d.Compression = 1+i, codec.None
		h := register(t, m, d)
		before := m.Stats().Spills
		assert.Len(t, readAll(t, h, writeMap(t, h, 0, records)), len(records))
		spills := m.Stats().Spills - before
		assert.Positive(t, spills, "shuffle %d", d.ID)
		assert.Less(t, spills, int64(30), "shuffle %d", d.ID)
	}
}

func TestLargeRecordIsForgottenOnceItHasPassed(t *testing.T) {
	const limit = 8 << 20
	records := append([]pair{{Key: "large", Value: strings.Repeat("x", limit)}}, noise(1, 60_000, 60_000, 100)...)
	forEachWriterRecipe(t, func(t *testing.T, recipe writerRecipe) {
		c, d := recipe.apply(shuffle.Config{MemoryLimit: limit}, 1)
		d.Sorted = true
		m := newManager(t, c)
		h := register(t, m, d)
		status := writeMap(t, h, 0, records)
		written := m.Stats().Spills
		assert.Less(t, written, int64(8), "spills of the writer")
		readAll(t, h, status)
		assert.Less(t, m.Stats().Spills-written, int64(8), "spills of the reader")
	})
}
