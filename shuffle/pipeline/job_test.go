package pipeline_test

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/pipeline"
)

// A life is one process of a job. It counts the items that its steps see, and one of them may fail.
type life struct {
	failing string
	mu      sync.Mutex
	seen    map[string]int
}

func (l *life) step(name string, d pipeline.Dataset[int]) pipeline.Dataset[int] {
	return pipeline.FlatMap(d, func(n int, emit func(int) error) error {
		l.mu.Lock()
		l.seen[name]++
		l.mu.Unlock()
		if name == l.failing && n == 500 {
			return errInjected
		}
		return emit(n)
	})
}

// live runs a function in a new manager of the job in a directory.
func live(t *testing.T, dir, failing string, cores int, run func(*life, *shuffle.Manager) error) (seen map[string]int) {
	useCores(t, cores)
	l, m := &life{failing: failing, seen: map[string]int{}}, newManager(t, shuffle.Config{Dirs: []string{dir}, Job: "job"})
	if err := run(l, m); failing == "" {
		require.NoError(t, err)
	} else {
		require.ErrorIs(t, err, errInjected)
	}
	require.NoError(t, m.Close())
	return l.seen
}

func threeStages(t *testing.T) func(*life, *shuffle.Manager) error {
	return func(l *life, m *shuffle.Manager) error {
		distinct := pipeline.Distinct(l.step("read", pipeline.FromSlice(upTo(1000))))
		doubled := pipeline.Join(l.step("left", distinct), l.step("right", distinct), identity, identity, func(n, _ int) int { return n })
		got, err := pipeline.Collect(t.Context(), m, l.step("sink", pipeline.SortBy(l.step("joined", doubled), identity)))
		if err == nil {
			requireSame(t, upTo(1000), got)
		}
		return err
	}
}

func TestRestartRedoesOnlyTheStagesThatItLacks(t *testing.T) {
	steps := []string{"read", "left", "right", "joined", "sink"}
	for i, failing := range steps {
		dir := t.TempDir()
		live(t, dir, failing, 3, threeStages(t))
		live(t, dir, failing, 1, threeStages(t))
		want := map[string]int{}
		for _, name := range steps[i:] {
			want[name] = 1000
		}
		assert.Equal(t, want, live(t, dir, "", 2, threeStages(t)), failing)
		assert.Empty(t, filesIn(t, dir))
	}
}

func TestRestartRedoesAStageThatIsDamaged(t *testing.T) {
	for _, damage := range []func(path string) error{
		os.Remove,
		func(path string) error { return os.Truncate(path, 3) },
	} {
		dir := t.TempDir()
		live(t, dir, "sink", 2, threeStages(t))
		for _, path := range filesIn(t, dir) {
			if info, err := os.Stat(path); err == nil && filepath.Ext(path) == ".data" && info.Size() > 500 {
				require.NoError(t, damage(path))
			}
		}
		assert.Equal(t, 1000, live(t, dir, "", 2, threeStages(t))["read"])
	}
}

func TestRestartNeverTakesTheOutputOfAStageThatLooksAlike(t *testing.T) {
	shifted := func(l *life, by int) pipeline.Dataset[int] {
		return pipeline.SortBy(pipeline.Map(l.step("read", pipeline.FromSlice(upTo(3))), func(n int) int { return n + by }), identity)
	}
	rounds := func(l *life, m *shuffle.Manager) error {
		for _, by := range []int{0, 100, 500} { // the last can fail
			got, err := pipeline.Collect(t.Context(), m, l.step("sink", pipeline.Concat(shifted(l, by), shifted(l, by+3))))
			if err != nil {
				return err
			}
			assert.Equal(t, []int{by, by + 1, by + 2, by + 3, by + 4, by + 5}, got)
		}
		return nil
	}
	dir := t.TempDir()
	live(t, dir, "sink", 2, rounds)
	live(t, dir, "", 2, rounds)
}

func TestRestartOnAnotherSliceOrFileGivesItsAnswer(t *testing.T) {
	dir, path := t.TempDir(), filepath.Join(t.TempDir(), "input")
	sorting := func(numbers []int, text string, want ...int) func(*life, *shuffle.Manager) error {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return func(l *life, m *shuffle.Manager) error {
			lengths := pipeline.Map(pipeline.Lines(path), func(line string) int { return len(line) })
			got, err := pipeline.Collect(t.Context(), m, l.step("sink", pipeline.Concat(pipeline.Distinct(pipeline.FromSlice(numbers)), pipeline.Distinct(lengths))))
			assert.Equal(t, want, got)
			return err
		}
	}
	live(t, dir, "sink", 2, sorting([]int{500}, "a"))
	live(t, dir, "", 2, sorting([]int{7}, "abc", 7, 3))
}

func TestKeptFilesOutliveARunAndAreNeverResumed(t *testing.T) {
	c := shuffle.Config{Dirs: []string{t.TempDir()}, Job: "kept", KeepFiles: true}
	m, last := newManager(t, c), 0
	counting := pipeline.Distinct(pipeline.FromSplits(1, func(_ context.Context, _ int, emit func(int) error) error {
		last++
		return emit(last)
	}))
	assert.Equal(t, []int{1}, collect(t, m, counting))
	assert.Equal(t, []int{2}, collect(t, m, counting))
	require.NoError(t, m.Close())

	store, err := index.Open(filepath.Join(c.Dirs[0], c.Job))
	require.NoError(t, err)
	defer store.Close()
	outputs, err := store.List()
	require.NoError(t, err)
	assert.NotEmpty(t, outputs)

	_, err = shuffle.NewManager(c)
	assert.ErrorContains(t, err, "has outputs already")
	_, err = shuffle.NewManager(shuffle.Config{KeepFiles: true})
	assert.ErrorContains(t, err, "needs a Job")
}
