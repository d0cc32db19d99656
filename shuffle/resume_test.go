package shuffle_test

import (
	"context"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/shuffle"
)

func writing(text string) pairTasks {
	return pairTasks{
		Map: func(_ context.Context, _ int, w *shuffle.Writer[string, string]) error {
			return writeRecords(w, spelled(text))
		},
		Reduce: reduceNothing,
	}
}

func TestMapStageThatHasSucceededCannotRunAgainOnItsHandle(t *testing.T) {
	h := register(t, newManager(t, shuffle.Config{}), withMaps(1, pairs(1)))
	failing := pairTasks{Map: func(context.Context, int, *shuffle.Writer[string, string]) error { return assert.AnError }}
	_, err := h.RunMaps(t.Context(), failing)
	require.ErrorIs(t, err, assert.AnError)
	statuses, err := h.RunMaps(t.Context(), writing("a1"))
	require.NoError(t, err)

	_, err = h.RunMaps(t.Context(), writing("a2"))
	assert.ErrorContains(t, err, "RunMaps has run")
	assert.ErrorContains(t, h.Run(t.Context(), writing("a2")), "RunMaps has run")
	assert.Equal(t, spelled("a1"), readAll(t, h, statuses...))

	require.NoError(t, h.Discard(statuses[0]))
	statuses, err = h.RunMaps(t.Context(), writing("a3"))
	require.NoError(t, err, "making a discarded output again")
	assert.Equal(t, spelled("a3"), readAll(t, h, statuses...))
}

func TestFailedRunOfAJobCanBeTriedAgainOnItsHandle(t *testing.T) {
	h, tasks := register(t, newManager(t, jobConfig(t)), withMaps(2, pairs(1))), writing("a1")
	tasks.Reduce = func(context.Context, []shuffle.MapStatus, int) error { return assert.AnError }
	require.ErrorIs(t, h.Run(t.Context(), tasks), assert.AnError)
	assert.NoError(t, h.Run(t.Context(), writing("a1")))
}

// loopOverTwoIDs runs rounds in a new manager, as an iterative job does, and stops without removing the last two.
// It returns what each round read, and which rounds' map tasks ran.
func loopOverTwoIDs(t *testing.T, c shuffle.Config, rounds int, dependency func(round int) stringDependency) (got []pair, ran []int) {
	t.Helper()
	m := newManager(t, c)
	var previous *stringHandle
	for round := range rounds {
		d := withMaps(1, dependency(round))
		d.ID = round % 2
		h := register(t, m, d)
		statuses, err := h.RunMaps(t.Context(), pairTasks{Map: func(_ context.Context, _ int, w *shuffle.Writer[string, string]) error {
			ran = append(ran, round)
			return w.Write("r", strconv.Itoa(round))
		}})
		require.NoError(t, err)
		got = append(got, readAll(t, h, statuses...)...)
		if previous != nil && round < rounds-1 {
			require.NoError(t, previous.Remove())
		}
		previous = h
	}
	require.NoError(t, m.Close())
	return got, ran
}

func TestRestartedLoopResumesOnlyTheSameUseOfAnID(t *testing.T) {
	for name, dependency := range map[string]func(int) stringDependency{
		"one dependency":     func(int) stringDependency { return pairs(1) },
		"one for each round": func(round int) stringDependency { return pairs(round + 1) },
	} {
		c := jobConfig(t)
		loopOverTwoIDs(t, c, 8, dependency)
		got, ran := loopOverTwoIDs(t, c, 2, dependency)
		assert.Equal(t, spelled("r0 r1"), got, name)
		assert.Equal(t, []int{0, 1}, ran, name)

		got, ran = loopOverTwoIDs(t, c, 4, dependency)
		assert.Equal(t, spelled("r0 r1 r2 r3"), got, name)
		assert.Equal(t, []int{2, 3}, ran, name)
	}
}

func TestOutputOfALaterUseIsKeptAndCanBeReadByItsStatus(t *testing.T) {
	c := jobConfig(t)
	m := newManager(t, c)
	require.NoError(t, register(t, m, pairs(1)).Remove())
	status := writeMap(t, register(t, m, pairs(1)), 0, spelled("a1"))

	joined := register(t, newManager(t, c), pairs(1))
	_, err := joined.Find(0)
	assert.ErrorIs(t, err, shuffle.ErrMissing)
	assert.ErrorContains(t, err, "from use 2 of the shuffle's ID")
	assert.Equal(t, spelled("a1"), readAll(t, joined, status))

	d := pairs(1)
	d.ReadFrom = []string{filepath.Join(c.Dirs[1], c.Job), filepath.Join(c.Dirs[0], c.Job)}
	found, err := register(t, newManager(t, shuffle.Config{}), d).Find(0)
	require.NoError(t, err)
	assert.Equal(t, status, found)
}
