package temporal

import (
	"slices"

	"go.temporal.io/sdk/workflow"
)

// A scheduler is one run of the stages' workflow. It starts the activities that the current stage needs,
// and turns their outcomes into the job's state.
type scheduler struct {
	*state
	ctx    workflow.Context
	cancel workflow.CancelFunc
	err    error // the first

	results workflow.Selector
	pending []*pendingWork
	busy    map[work]bool // what is pending; never ranged over, as a replay would differ
	started int           // activities in this run
}

// A work is a task of a stage, or something else that is done for the stage.
type work struct{ stage, task int }

const (
	planning = -1 - iota
	removing
	briefing
)

type pendingWork struct {
	work
	cancel    workflow.CancelFunc
	cancelled bool
}

func newScheduler(ctx workflow.Context, s *state) *scheduler {
	sc := &scheduler{state: s, results: workflow.NewSelector(ctx), busy: map[work]bool{}}
	sc.ctx, sc.cancel = workflow.WithCancel(ctx)
	return sc
}

// run returns once no activity is pending, and the job is done, has failed, or should go on in a new history.
func (sc *scheduler) run() error {
	// A run ends by waiting for its last task, which costs nothing between two stages.
	const enoughActivities = 500
	for sc.ctx.Err() == nil && sc.Current < len(sc.Stages) {
		sc.removeSpent()
		whole := newDemand(sc).meetCurrent()
		switch {
		case whole && !slices.ContainsFunc(sc.pending, (*pendingWork).isTask):
			sc.Current++
			if sc.started >= enoughActivities {
				return sc.drain()
			}
		case len(sc.pending) == 0: // the history is full, or the job has failed
			return sc.err
		default:
			sc.await()
		}
	}
	return sc.drain()
}

func (a *pendingWork) isTask() bool { return a.task >= 0 }

// await takes in all the outcomes that have come, and at least one.
func (sc *scheduler) await() {
	sc.results.Select(sc.ctx)
	for sc.results.HasPending() {
		sc.results.Select(sc.ctx)
	}
}

func (sc *scheduler) drain() error {
	for len(sc.pending) > 0 {
		sc.await()
	}
	return sc.err
}

// mayStart reports whether the job and this run's history have room for another activity.
func (sc *scheduler) mayStart() bool {
	return len(sc.pending) < sc.Job.Parallelism && sc.started < max(1500, 3*sc.Job.Parallelism)
}

// fail keeps the first error, which may be nil, and cancels all that is pending.
func (sc *scheduler) fail(err error) {
	if err != nil && sc.err == nil {
		sc.err = err
		sc.cancel()
	}
}

// track begins some work, and calls then when it has ended, unless it has been called back or the job has failed.
func (sc *scheduler) track(w work, begin func(workflow.Context) workflow.Future, then func(workflow.Future) error) {
	ctx, cancel := workflow.WithCancel(sc.ctx)
	own := &pendingWork{work: w, cancel: cancel}
	sc.pending, sc.busy[w] = append(sc.pending, own), true
	sc.started++
	sc.results.AddFuture(begin(ctx), func(done workflow.Future) {
		sc.pending = slices.DeleteFunc(sc.pending, func(a *pendingWork) bool { return a == own })
		delete(sc.busy, w)
		cancel()
		if calledBack := own.cancelled && done.Get(sc.ctx, nil) != nil; !calledBack && sc.ctx.Err() == nil {
			sc.fail(then(done))
		}
	})
}

// start schedules an activity of so many parts, whose outcome goes to then.
func start[Input any](sc *scheduler, w work, activity string, parts int, input Input, then func(outcome) error) {
	begin := func(ctx workflow.Context) workflow.Future {
		return workflow.ExecuteActivity(sc.Job.forParts(ctx, parts), activity, input)
	}
	given := sc.assignment(w.stage)
	sc.track(w, begin, func(done workflow.Future) error {
		var result outcome
		if err := done.Get(sc.ctx, &result); err != nil {
			return err
		}
		if stage := &sc.Stages[w.stage]; result.Expired && stage.Brief == given.Brief {
			stage.Brief = ""
		}
		if err := then(result); err != nil || result.Loss == nil {
			return err
		}
		return sc.assess(result.Loss, given)
	})
}

func (sc *scheduler) assignment(index int) assignment {
	stage := &sc.Stages[index]
	return assignment{JobID: sc.JobID, Stage: index, Brief: stage.Brief, Version: stage.BriefVersion, Generation: stage.Generation}
}

func (sc *scheduler) startPlan(stage int) {
	start(sc, work{stage, planning}, planActivity, 1, sc.assignment(stage), func(result outcome) error {
		if !result.Again {
			sc.setPlan(&sc.Stages[stage], result.Plan)
		}
		return nil
	})
}

func (sc *scheduler) startTask(w work) {
	t, given := &sc.Stages[w.stage].Table, sc.assignment(w.stage)
	given.From, given.To = t.parts(w.task)
	given.From += t.Rows[w.task].Done
	if t.Rows[w.task].Losses > 0 {
		given.Lost = new(t.status(w.task, sc.Locations))
	}
	sc.runTask(w, given, sc.Job.Reruns)
}

// runTask runs a task, and runs it again in place of each foreign output that it meets, up to so many times.
func (sc *scheduler) runTask(w work, given assignment, reruns int) {
	stage := &sc.Stages[w.stage]
	start(sc, w, runActivity, given.To-given.From, given, func(result outcome) error {
		switch {
		case stage.Shape.Sink:
			r := &stage.Table.Rows[w.task]
			r.Done, r.Ready = r.Done+result.Done, given.From+result.Done == given.To
			return nil
		case result.Again:
			return nil
		case !result.Foreign:
			return sc.record(stage, w.task, result.Output)
		case reruns == 0:
			return fatal(ErrorChanged, "other attempts keep committing other records for map %d; is another job running on these workers?", given.From)
		}
		given.Lost = result.Output
		sc.runTask(w, given, reruns-1)
		return nil
	})
}

// removeSpent gives up the outputs that no stage will read. Workers learn of that from their next briefs.
func (sc *scheduler) removeSpent() {
	for i := range sc.Stages[:sc.Current] {
		if stage := &sc.Stages[i]; sc.spent(stage) {
			stage.forgetOutputs()
			if sc.Published {
				sc.startRemoval(i)
			}
		}
	}
}

func (sc *scheduler) startRemoval(stage int) {
	start(sc, work{stage, removing}, removeActivity, 1, []int{sc.Stages[stage].Shape.Shuffle}, func(result outcome) error {
		if result.Again {
			sc.startRemoval(stage)
		}
		return nil
	})
}
