package temporal

import (
	"context"
	"errors"
	"fmt"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/dag"
	"github.com/sortshuffle/sortshuffle/shuffle/remote"
)

// assigned is an assignment on the worker that has taken it.
type assigned struct {
	assignment
	session *session
	stage   *dag.Stage
	brief   *brief
	inputs  dag.Statuses
}

// inStage returns an activity that does some work in a stage.
// It reports a loss as its outcome, since that is no failure of the task and uses up none of its attempts.
func (a *activities) inStage(work func(*assigned, context.Context) (outcome, error)) func(context.Context, assignment) (outcome, error) {
	return func(ctx context.Context, given assignment) (outcome, error) {
		s := a.sessionOf(ctx, given.JobID)
		s.countRunning(1)
		defer s.countRunning(-1)
		ctx, cancel := context.WithCancel(remote.WithPatience(ctx, activity.GetInfo(ctx).HeartbeatTimeout))
		defer cancel()
		defer context.AfterFunc(s.ctx, cancel)()

		if isTask := given.From < given.To; isTask {
			l := s.knownLoss(given)
			if l == nil {
				l = a.silentPredecessor(ctx)
			}
			if l != nil {
				return outcome{Again: true, Loss: l}, nil
			}
		}
		b, err := s.brief(ctx, given)
		if _, expired := errors.AsType[*serviceerror.NotFound](err); expired {
			return outcome{Again: true, Expired: true}, nil
		}
		if err != nil {
			return outcome{}, err
		}
		t := &assigned{assignment: given, session: s, stage: &s.graph.Stages[given.Stage], brief: b, inputs: dag.Statuses{}}
		for input, statuses := range b.Inputs {
			t.inputs[input] = statuses.statuses(b.Locations)
		}
		result, err := work(t, ctx)
		if result.Loss = t.lossIn(err); result.Loss != nil {
			s.noteLoss(given, result.Loss)
		}
		if err != nil && (result.Loss != nil || result.Done > 0) { // the next part gets attempts of its own
			result.Again, err = true, nil
		}
		return result, err
	}
}

// lossIn returns the input that an error shows to be lost, if any. A task may read other shuffles too.
func (t *assigned) lossIn(err error) *loss {
	failed, ok := errors.AsType[*shuffle.FetchError](err)
	if !ok || !index.Unsound(failed) {
		return nil
	}
	stage, status, found := t.findInput(failed.Status.Ref())
	if !found {
		return nil
	}
	status.RawSizes = nil
	return &loss{
		Stage: stage, Status: status, Cause: fmt.Sprintf("%.300s", failed),
		Corrupt: errors.Is(failed, shuffle.ErrCorrupt), Unreachable: errors.Is(failed, remote.ErrUnreachable),
	}
}

func (t *assigned) findInput(ref index.Ref) (stage int, _ shuffle.MapStatus, found bool) {
	for stage, statuses := range t.inputs {
		for _, status := range statuses {
			if status.Ref() == ref {
				return stage, status, true
			}
		}
	}
	return 0, shuffle.MapStatus{}, false
}

// plan gives each status the mean sizes of its shuffle, since their own would not fit a payload.
func (t *assigned) plan(ctx context.Context) (outcome, error) {
	for input, statuses := range t.inputs {
		mean := new(t.brief.Inputs[input]).meanSizes()
		for i := range statuses {
			statuses[i].RawSizes = mean
		}
	}
	plan, err := t.stage.Plan(ctx, t.inputs)
	if err != nil {
		return outcome{}, err
	}
	if err := plan.Check(t.stage.Inputs); err != nil {
		return outcome{}, fatal(ErrorInvalid, "stage %q: %v", t.stage.Name, err)
	}
	return outcome{Plan: &plan}, nil
}

func (t *assigned) run(ctx context.Context) (outcome, error) {
	task := dag.Task{From: t.From, To: t.To, Data: t.brief.Data, Inputs: t.inputs}
	if t.stage.Shuffle == nil {
		return t.runSink(ctx, task)
	}
	if err := t.makeWay(ctx); err != nil {
		return outcome{}, err
	}
	result, err := outcomeOf(t.stage.Run(ctx, task))
	switch {
	case err != nil:
	case result.Foreign || t.session.worker.config.Store == nil:
		t.session.hold(heldOutput{t.Stage, t.Generation, *result.Output})
	default:
		result, err = t.publish(ctx, *result.Output)
	}
	if err != nil {
		return outcome{}, err
	}
	result.Output.Sizes = nil
	if t.Generation > 0 || t.stage.Shuffle.Partitions() > dag.MaxPlannedPartitions { // no plan will need them
		result.Output.RawSizes = nil
	}
	return result, nil
}

// runSink runs one part after another, so that those which are done need not run again if a later one fails.
func (t *assigned) runSink(ctx context.Context, task dag.Task) (result outcome, _ error) {
	for part := t.From; part < t.To; part++ {
		if err := ctx.Err(); err != nil {
			return result, err
		}
		task.From, task.To = part, part+1
		if _, err := t.stage.Run(ctx, task); err != nil {
			return result, err
		}
		result.Done++
	}
	return result, nil
}

// makeWay discards what would win over a new attempt: the lost output in the store, and any
// on this worker, which may be one that was found corrupt several reruns ago, or an earlier job's.
func (t *assigned) makeWay(ctx context.Context) error {
	if store := t.session.worker.config.Store; t.Lost != nil && store != nil {
		if err := store.Discard(ctx, *t.Lost); err != nil {
			return err
		}
	}
	earlier, err := t.stage.Shuffle.Find(t.From)
	switch {
	case err == nil:
		return t.stage.Shuffle.Discard(earlier)
	case index.Unsound(err): // a commit replaces it
		return nil
	}
	return err
}

// publish moves an output from the worker to the store.
func (t *assigned) publish(ctx context.Context, local shuffle.MapStatus) (outcome, error) {
	config := &t.session.worker.config
	result, err := outcomeOf(config.Store.Publish(ctx, config.Manager.Store(), local))
	result.Foreign = result.Foreign || result.Output.Digest != local.Digest // a Store need not compare them
	result.Output.RawSizes = local.RawSizes
	return result, errors.Join(err, t.stage.Shuffle.Discard(local))
}

// outcomeOf leaves it to the workflow to replace a foreign output. Only the workflow knows
// that this attempt still counts, and one that does not must not discard the job's outputs.
func outcomeOf(status shuffle.MapStatus, err error) (outcome, error) {
	if errors.Is(err, shuffle.ErrChanged) && status.Attempt != (index.Attempt{}) {
		return outcome{Output: &status, Foreign: true}, nil
	}
	return outcome{Output: &status}, err
}
