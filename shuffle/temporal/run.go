package temporal

import (
	"fmt"

	"go.temporal.io/sdk/workflow"
)

// A run is one execution of the workflow. It turns the tasks that are left into activities, and their results into progress.
type run struct {
	*progress
	ctx    workflow.Context
	cancel workflow.CancelFunc
	err    error // the first

	results   workflow.Selector
	pending   int   // activities in results
	allowance int   // how many more tasks this run's history takes
	unstarted []int // map tasks
	unready   int   // map tasks that are unstarted or pending
}

func newRun(ctx workflow.Context, p *progress) *run {
	// A run ends by waiting for its last task, so it is made long enough to keep the workers busy for the most part.
	r := &run{progress: p, results: workflow.NewSelector(ctx), allowance: max(1500, 4*p.Job.Parallelism)}
	r.ctx, r.cancel = workflow.WithCancel(ctx)
	for id := range p.Table.Rows {
		if !p.Table.Rows[id].Ready {
			r.needMap(id)
		}
	}
	return r
}

// work returns once no activity is pending and none may start. The first error cancels the others.
func (r *run) work() error {
	for {
		open := r.ctx.Err() == nil && r.allowance > 0 && r.pending < r.Job.Parallelism
		switch {
		case open && len(r.unstarted) > 0:
			r.startMap()
		case open && r.unready == 0 && r.partitionsLeft():
			r.startReduce()
		case r.pending > 0:
			r.results.Select(r.ctx)
		default:
			return r.err
		}
	}
}

// start schedules an activity, whose result goes to then.
func start[Task, Result any](r *run, activity string, task Task, then func(Result) error) {
	r.allowance--
	r.pending++
	r.results.AddFuture(workflow.ExecuteActivity(r.ctx, activity, task), func(f workflow.Future) {
		r.pending--
		if r.ctx.Err() != nil {
			return
		}
		var result Result
		if r.err = f.Get(r.ctx, &result); r.err == nil {
			r.err = then(result)
		}
		if r.err != nil {
			r.cancel()
		}
	})
}

func (r *run) needMap(id int) {
	r.unstarted = append(r.unstarted, id)
	r.unready++
}

func (r *run) startMap() {
	task := mapTask{Shape: r.Shape, Map: r.unstarted[0]}
	r.unstarted = r.unstarted[1:]
	if r.Table.Rows[task.Map].Losses > 0 {
		task.Lost = new(r.Table.status(task.Map))
	}
	r.runMap(task, r.Job.Reruns)
}

// runMap runs a task, and runs it again in place of each foreign output that it meets, up to that many times.
func (r *run) runMap(task mapTask, reruns int) {
	start(r, mapActivity, task, func(result mapResult) error {
		switch {
		case !result.Foreign:
			r.unready--
			return r.Table.record(result.MapStatus)
		case reruns == 0:
			return fatal(ErrorChanged, "other attempts keep committing other records for map %d; is another job running on these workers?", task.Map)
		}
		task.Lost = &result.MapStatus
		r.runMap(task, reruns-1)
		return nil
	})
}

func (r *run) startReduce() {
	task := reduceTask{Partition: r.takePartition(), Version: r.Table.Version}
	start(r, reduceActivity, task, func(l *loss) error {
		if l == nil {
			return nil
		}
		r.Again = append(r.Again, task.Partition)
		return r.assess(l, task.Partition)
	})
}

// assess marks for a rerun the output that a reducer has reported, and those that have gone with it. One survey
// finds all that a dead worker held, where reducers would find them one failure at a time.
func (r *run) assess(l *loss, partition int) error {
	if current := r.Table.Rows[l.Status.Map]; !current.Ready || current.Attempt != l.Status.Attempt {
		return nil // another reducer was first
	}
	lost := []int{l.Status.Map}
	if !l.Corrupt {
		var others []int
		task := surveyTask{reduceTask{partition, r.Table.Version}, l.Status.Location}
		r.allowance--
		// The table stands still during this wait, so the answer is about its current attempts.
		if err := workflow.ExecuteActivity(r.ctx, surveyActivity, task).Get(r.ctx, &others); err != nil {
			return err
		}
		lost = append(lost, others...)
	}
	workflow.GetLogger(r.ctx).Warn("Map output is lost", "Cause", l.Cause)
	for _, id := range lost {
		if err := r.lose(id); err != nil {
			return fatal(ErrorLost, "%v: %s", err, l.Cause)
		}
	}
	return nil
}

func (r *run) lose(id int) error {
	output := &r.Table.Rows[id]
	if !output.Ready {
		return nil
	}
	if int(output.Losses) == r.Job.Reruns {
		return fmt.Errorf("the output of map %d is lost again after %d reruns", id, output.Losses)
	}
	output.Ready = false
	output.Losses++
	r.needMap(id)
	return nil
}
