package temporal

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/dag"
	"github.com/sortshuffle/sortshuffle/shuffle/pipeline"
)

type (
	sale struct{ Customer, Cents int }
	// reportParams has a field that is not exported, which must reach the workers too.
	reportParams struct {
		Dir   string
		sales int
	}
	total = pipeline.Pair[string, int]
)

const reportSplits, reportCustomers = 6, 5000

func saleAt(i int) sale          { return sale{i * i % (reportCustomers + 7), i%97 + 1} }
func cityOf(customer int) string { return fmt.Sprint("city ", customer%3001, strings.Repeat(".", 200)) }

// The stages of report.
const (
	salesStage = iota
	customersStage
	sumStage
	unsortedStage
	sampleStage
	sortStage
	sinkStage
	reportStages
)

// report joins sales to customers, sums them by city, and ranks the cities.
var report = NewPipeline("report", func(_ context.Context, p reportParams) (dag.Builder, error) {
	numbers := func(n int) pipeline.Dataset[int] {
		return pipeline.FromSplits(reportSplits, func(_ context.Context, split int, emit func(int) error) (err error) {
			for i := split; i < n && err == nil; i += reportSplits {
				err = emit(i)
			}
			return err
		})
	}
	joined := pipeline.Join(pipeline.Map(numbers(p.sales), saleAt), numbers(reportCustomers),
		func(s sale) int { return s.Customer }, func(customer int) int { return customer },
		func(s sale, customer int) total { return total{Key: cityOf(customer), Value: s.Cents} })
	sums := pipeline.ReduceBy(joined, func(t total) (string, int) { return t.Key, t.Value }, func(a, b int) int { return a + b })
	ranked := pipeline.SortBy(sums, func(t total) pipeline.Pair[int, string] {
		return pipeline.Pair[int, string]{Key: t.Value, Value: t.Key}
	})
	return Files(ranked, p.Dir, printAll[total]), nil
})

func printAll[T any](w io.Writer, items iter.Seq[T]) error {
	for item := range items {
		if _, err := fmt.Fprintln(w, item); err != nil {
			return err
		}
	}
	return nil
}

func newReport(t *testing.T, sales int) (Job, reportParams) {
	t.Helper()
	p := reportParams{filepath.Join(t.TempDir(), "out"), sales}
	job, err := report.Job(p)
	require.NoError(t, err)
	job.Tasks = reportSplits
	return job, p
}

// requireReport compares a report's files with what plain Go makes of its input.
func requireReport(t *testing.T, p reportParams) {
	t.Helper()
	sums := map[string]int{}
	for i := range p.sales {
		if s := saleAt(i); s.Customer < reportCustomers {
			sums[cityOf(s.Customer)] += s.Cents
		}
	}
	var want, got strings.Builder
	for _, city := range slices.SortedFunc(maps.Keys(sums), func(a, b string) int { return cmp.Or(sums[a]-sums[b], strings.Compare(a, b)) }) {
		fmt.Fprintln(&want, total{Key: city, Value: sums[city]})
	}
	files := filesIn(t, p.Dir)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		got.WriteString(files[name])
	}
	require.True(t, want.String() == got.String(), "the report is wrong") //nolint:testifylint // Equal would print both
}

func newPoolCluster(t *testing.T, store Store, pipelines ...Program) *cluster {
	t.Helper()
	c := new(cluster)
	for i := range c.machines {
		c.machines[i] = newMachine(t, shuffle.Config{Job: []string{"served", "", ""}[i]}) // as under an external service
	}
	find, err := pool(pipelines)
	require.NoError(t, err)
	c.start(t, store, func(int) finder { return find })
	return c
}

// once calls f before the first task of a stage.
func (c *cluster) once(stage int, f func()) {
	f = sync.OnceFunc(f)
	c.onTask = func(given assignment, _ int) {
		if given.Stage == stage {
			f()
		}
	}
}

func (c *cluster) progress(t *testing.T) []StageProgress {
	stages, err := query[[]StageProgress](t.Context(), c, "", progressQuery)
	assert.NoError(t, err)
	return stages
}

// reran returns the first parts of a stage's tasks that ran more than once.
func (c *cluster) reran(stage int) (parts []int) {
	for w, attempts := range c.runs {
		if w.stage == stage && attempts > 1 {
			parts = append(parts, w.task)
		}
	}
	slices.Sort(parts)
	return parts
}

func TestAPipelineIsRightWhicheverStageAWorkerDiesIn(t *testing.T) {
	for stage := range reportStages {
		t.Run(fmt.Sprint(stage), func(t *testing.T) {
			c := newPoolCluster(t, nil, report)
			c.once(stage, func() { _ = c.kill(1) })
			job, p := newReport(t, 60_000)
			_, err := c.run(job)
			require.NoError(t, err)
			requireReport(t, p)
			requireClean(t, c.machines[:]...)
			eventually(t, "shuffles are removed", func() bool { return c.machines[0].manager.Stats().Shuffles == 0 })
		})
	}
}

func TestPublishedStagesOutliveTheirWorkerAndGoOnceTheyAreRead(t *testing.T) {
	store := newDepot(t)
	c := newPoolCluster(t, store, report)
	c.once(sinkStage, func() {
		_ = c.kill(1)
		eventually(t, "only the last shuffle is left", func() bool { return len(shufflesOf(store.outputs(t))) == 1 })
	})
	job, p := newReport(t, 60_000)
	summary, err := c.run(job)
	require.NoError(t, err)
	requireReport(t, p)
	assert.Zero(t, summary.Reruns)
	assert.Empty(t, store.outputs(t))
}

func shufflesOf(outputs []index.ID) []index.ID {
	return slices.CompactFunc(outputs, func(a, b index.ID) bool { return a.Shuffle == b.Shuffle })
}

func TestWorkersDeleteSpentShufflesEvenIfTheyGetNoFurtherTask(t *testing.T) {
	c := newPoolCluster(t, nil, report)
	c.once(sinkStage, func() {
		for _, m := range c.machines {
			eventually(t, "only the last shuffle is left", func() bool { return len(shufflesOf(m.outputs(t))) <= 1 })
		}
	})
	job, p := newReport(t, 60_000)
	job.HeartbeatTimeout = 2 * time.Second
	_, err := c.run(job)
	require.NoError(t, err)
	requireReport(t, p)
}

func TestOnlyWhatALostOutputWasMadeFromIsMadeAgain(t *testing.T) {
	// The shared source is stored, and each task of Distinct reads one of its outputs. All are removed by the time of the loss.
	copied := NewPipeline("copied", func(_ context.Context, dir string) (dag.Builder, error) {
		shared := pipeline.FromSplits(6, func(_ context.Context, split int, emit func(int) error) error { return emit(split) })
		return Files(pipeline.Distinct(pipeline.Concat(shared, shared)), dir, printAll[int]), nil
	})
	c, dir := newPoolCluster(t, nil, copied), t.TempDir()
	c.once(2, func() { _ = c.kill(1) })
	job, err := copied.Job(dir)
	require.NoError(t, err)
	_, err = c.run(job)
	require.NoError(t, err)
	assert.ElementsMatch(t, strings.Fields("0 1 2 3 4 5"), strings.Fields(filesIn(t, dir)["part-00000"]))
	assert.Equal(t, []int{1, 4}, c.reran(0))
	assert.Equal(t, []int{1, 4, 7, 10}, c.reran(1))
}

func TestALossInAJoinLeavesTheOtherOutputsOfBothSides(t *testing.T) {
	c := newPoolCluster(t, nil, report)
	c.once(sumStage, func() { _ = c.kill(1) })
	job, _ := newReport(t, 60_000)
	summary, err := c.run(job)
	require.NoError(t, err)
	assert.Equal(t, [][]int{{1, 4}, {1, 4}}, [][]int{c.reran(salesStage), c.reran(customersStage)})
	assert.Equal(t, 4, summary.Reruns)
}

func TestWithKeptShufflesALateLossRunsOnlyTheDeadWorkersTasksAgain(t *testing.T) {
	c := newPoolCluster(t, nil, report)
	c.once(sinkStage, func() { _ = c.kill(0) })
	job, p := newReport(t, 60_000)
	job.KeepShuffles = true
	_, err := c.run(job)
	require.NoError(t, err)
	requireReport(t, p)
	assert.Equal(t, [][]int{{0, 3}, {0, 3}}, [][]int{c.reran(salesStage), c.reran(customersStage)})
	assert.Empty(t, c.reran(sampleStage))
}

func TestAShuffleThatWasMadeAgainIsKeptForTheNextLoss(t *testing.T) {
	c := newPoolCluster(t, nil, report)
	c.onTask = func(given assignment, attempt int) {
		if victim, dies := map[int]int{unsortedStage: 0, sinkStage: 1}[given.Stage]; dies && given.From == 0 && attempt == 1 {
			_ = c.kill(victim)
		}
	}
	job, p := newReport(t, 60_000)
	job.Parallelism = 1
	_, err := c.run(job)
	require.NoError(t, err)
	requireReport(t, p)
	assert.Equal(t, []int{3, 2}, []int{c.runs[work{salesStage, 1}], c.runs[work{salesStage, 2}]}, "on the second victim, and on the survivor")
}

func TestProgressShowsEachStage(t *testing.T) {
	c := newPoolCluster(t, nil, report)
	var got []StageProgress
	c.once(customersStage, func() { got = c.progress(t) })
	job, _ := newReport(t, 1000)
	_, err := c.run(job)
	require.NoError(t, err)
	require.Len(t, got, reportStages)
	assert.Contains(t, got[salesStage].Name, "Join at pipeline_test.go")
	assert.Contains(t, got[sinkStage].Name, "Files in")
	assert.Equal(t, []StageProgress{{got[0].Name, 6, 6, 0}, {got[1].Name, 0, 6, 0}, {got[2].Name, 0, 0, 0}}, got[:3])
}

func TestAJobThatCannotRunIsRefusedBeforeAnyTask(t *testing.T) {
	streamed := NewPipeline("streamed", func(context.Context, int) (dag.Builder, error) {
		return pipeline.Stages(pipeline.FromSeq(func(func(int, error) bool) {}), nil), nil
	})
	c := newPoolCluster(t, nil, report, streamed)
	used, p := newReport(t, 10)
	require.NoError(t, os.MkdirAll(filepath.Join(p.Dir, "part-00007"), 0o700))
	for text, job := range map[string]Job{
		"cannot be read again on another machine": must(streamed.Job(0)),
		`the pool has ["report" "streamed"]`:      {},
		"parameters are not the":                  must(Pipeline[int]{"report", streamed.plan}.Job(0)),
		`has "part-00007" already`:                used,
	} {
		_, err := c.run(job)
		requireFailure(t, err, ErrorInvalid, text)
	}
	assert.Empty(t, c.runs)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestFilesCommitsNoPartWhoseItemsFailed(t *testing.T) {
	dir := t.TempDir()
	failing := pipeline.FromSplits(1, func(_ context.Context, _ int, emit func(int) error) error { return cmp.Or(emit(1), assert.AnError) })
	err := dag.Run(t.Context(), newMachine(t, shuffle.Config{}).manager, Files(failing, dir, printAll[int]))
	require.ErrorIs(t, err, assert.AnError)
	assert.Empty(t, filesIn(t, dir))
}

func TestFilesAcceptsAnotherAttemptsPartOnlyWithTheSameBytes(t *testing.T) {
	for first, want := range map[string]error{"1\n": nil, "2\n": shuffle.ErrChanged} {
		dir := t.TempDir()
		overtaken := pipeline.FromSplits(1, func(_ context.Context, _ int, emit func(int) error) error {
			return cmp.Or(os.WriteFile(filepath.Join(dir, "part-00000"), []byte(first), 0o600), emit(1))
		})
		assert.ErrorIs(t, dag.Run(t.Context(), newMachine(t, shuffle.Config{}).manager, Files(overtaken, dir, printAll[int])), want)
		assert.Equal(t, map[string]string{"part-00000": first}, filesIn(t, dir))
	}
}
