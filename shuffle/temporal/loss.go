package temporal

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/sortshuffle/sortshuffle/index"
)

// assess notes the loss that a reader has reported, and those that have come with it.
// So one report finds all that a worker held, where tasks would find them one failure at a time.
func (sc *scheduler) assess(l *loss, reader assignment) error {
	lost, err := sc.lostWith(l, reader)
	if err != nil || len(lost) == 0 {
		return err
	}
	workflow.GetLogger(sc.ctx).Warn("Map output is lost", "Cause", l.Cause)
	for _, w := range lost {
		if err := sc.lose(&sc.Stages[w.stage], w.task); err != nil {
			return fatal(ErrorLost, "%v: %s", err, l.Cause)
		}
	}
	if l.Unreachable {
		sc.cancelReaders()
	}
	return nil
}

// lostWith returns the tasks whose outputs a loss has taken. There are none if another report was first.
func (sc *scheduler) lostWith(l *loss, reader assignment) (lost []work, _ error) {
	if l.Stage == noStage {
		return sc.outputsAt(l.Status.Location), nil
	}
	t := &sc.Stages[l.Stage].Table
	missing := []index.Ref{l.Status.Ref()}
	switch {
	case !t.has(l.Status.Ref()):
		return nil, nil
	case l.Unreachable:
		return sc.outputsAt(l.Status.Location), nil
	case !l.Corrupt:
		reader.Lost = &l.Status
		sc.started++
		survey, err := call(sc.Job.forParts(sc.ctx, 1), surveyActivity, reader)
		if err != nil {
			return nil, err
		}
		missing = append(missing, survey.Missing...)
	}
	for _, output := range missing {
		if t.has(output) {
			lost = append(lost, work{l.Stage, t.taskOf(output.Map)})
		}
	}
	return lost, nil
}

// outputsAt returns the tasks, of all stages, whose outputs are ready at a location.
func (s *state) outputsAt(location string) (tasks []work) {
	for i := range s.Stages {
		for task, r := range s.Stages[i].Table.Rows {
			if r.Ready && len(r.Attempt) > 0 && s.Locations[r.Location] == location {
				tasks = append(tasks, work{i, task})
			}
		}
	}
	return tasks
}

// cancelReaders calls back the activities that need a lost output, since each would wait for its silent worker in turn.
func (sc *scheduler) cancelReaders() {
	hasLoss := func(outputs outputRange) bool {
		return slices.ContainsFunc(sc.Stages[outputs.stage].Table.Rows[outputs.first:outputs.end], func(r row) bool { return !r.Ready })
	}
	for _, a := range sc.pending {
		if !a.cancelled && slices.ContainsFunc(sc.inputsOf(a.work), hasLoss) {
			a.cancelled = true
			a.cancel()
		}
	}
}
