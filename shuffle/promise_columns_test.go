package shuffle_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/internal/faultfs"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// attemptColumns writes a batch so many times, and commits.
func attemptColumns(ctx context.Context, h *shuffle.ColumnHandle, mapID int, batch []shuffle.Column, times int) (shuffle.MapStatus, error) {
	w, err := h.NewWriter(ctx, mapID)
	if err != nil {
		return shuffle.MapStatus{}, err
	}
	defer w.Abort()
	for range times {
		if err := w.Write(batch); err != nil {
			return shuffle.MapStatus{}, err
		}
	}
	return w.Commit()
}

// The task keeps compressed blocks, spills, and merges.
func TestFaultAtEveryStepOfATaskOfColumnsIsReportedAndLeavesNothing(t *testing.T) {
	const rows, times = 700, 6
	rng := rand.New(rand.NewPCG(1, 2))
	batch := []shuffle.Column{columnShape{shuffle.NumberColumn, 0.1, 2}.draw(rng, rows), columnShape{shuffle.BytesColumn, 0, 3}.draw(rng, rows)}
	want := slices.Repeat(spellRows(batch, rows), times)
	for _, m := range faults {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			everyStep(t, m, func(t *testing.T, x *trial) {
				r := x.open(t, faultfs.New(rigRoot), shuffle.Config{MemoryLimit: 8 << 20, SpillRecords: 2500}, pairs(1))
				h := registerColumns(t, r.manager, shuffle.ColumnDependency{
					ID: 1, Partitions: 1, RoundRobin: true, Values: shuffle.ColumnTypes{Kinds: numberAndBytes}, Compression: probedCompression{x.callback},
				})
				x.requireReported(t, x.run(r.disk, func(ctx context.Context) error {
					_, err := attemptColumns(ctx, h, 0, batch, times)
					return err
				}))
				r.requireIdle()
				if !x.closedManager() {
					status, err := attemptColumns(t.Context(), h, 0, batch, times)
					require.NoError(t, err)
					require.True(t, slices.Equal(want, readColumns(t, h, []shuffle.MapStatus{status}, shuffle.Part{To: 1}, len(batch), 1000)))
				}
				r.close()
			})
		})
	}
}
