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
	pending []*pendingActivity
	busy    map[work]bool // what the pending activities do; never ranged over, as a replay would differ
	started int           // activities in this run
}

// A work is a task of a stage, or something else that is done for the stage.
type work struct{ stage, task int }

const (
	planning = -1 - iota
	removing
)

type pendingActivity struct {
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
		case whole && !slices.ContainsFunc(sc.pending, (*pendingActivity).isTask):
			sc.Current++
			if sc.started >= enoughActivities {
				return sc.drain()
			}
		case len(sc.pending) == 0:
			return sc.err
		default:
			sc.await()
		}
	}
	return sc.drain()
}

func (a *pendingActivity) isTask() bool { return a.task >= 0 }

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

// start schedules an activity of so many parts, whose outcome goes to then. The first error cancels all others.
func start[Input any](sc *scheduler, w work, activity string, parts int, input Input, then func(outcome) error) {
	ctx, cancel := workflow.WithCancel(sc.Job.forParts(sc.ctx, parts))
	own := &pendingActivity{work: w, cancel: cancel}
	sc.pending, sc.busy[w] = append(sc.pending, own), true
	sc.started++
	sc.results.AddFuture(workflow.ExecuteActivity(ctx, activity, input), func(f workflow.Future) {
		sc.pending = slices.DeleteFunc(sc.pending, func(a *pendingActivity) bool { return a == own })
		delete(sc.busy, w)
		var result outcome
		err := f.Get(sc.ctx, &result)
		cancel()
		if sc.ctx.Err() != nil || err != nil && own.cancelled {
			return
		}
		if err == nil {
			err = then(result)
		}
		if err == nil && result.Loss != nil {
			err = sc.assess(result.Loss, w.stage)
		}
		if sc.err = err; err != nil {
			sc.cancel()
		}
	})
}

func (sc *scheduler) assignment(stage int) assignment {
	return assignment{JobID: sc.JobID, Stage: stage, Version: sc.briefVersion(&sc.Stages[stage]), Generation: sc.Stages[stage].Generation}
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
