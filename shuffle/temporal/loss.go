package temporal

import (
	"bytes"
	"slices"

	"go.temporal.io/sdk/workflow"
)

// assess notes the loss that a task of some stage has reported, and those that have come with it.
// So one report finds all that a worker held, where tasks would find them one failure at a time.
func (sc *scheduler) assess(l *loss, reader int) error {
	t := &sc.Stages[l.Stage].Table
	task := t.taskOf(l.Status.Map)
	if r := t.Rows[task]; !r.Ready || !bytes.Equal(r.Attempt, l.Status.Attempt[:]) {
		return nil // another task was first
	}
	workflow.GetLogger(sc.ctx).Warn("Map output is lost", "Stage", sc.Stages[l.Stage].Shape.Name, "Cause", l.Cause)
	lost := []work{{l.Stage, task}}
	switch {
	case l.Unreachable:
		lost = sc.outputsAt(t.Rows[task].Location)
	case !l.Corrupt:
		given := sc.assignment(reader)
		given.Lost = &l.Status
		sc.started++
		// The state stands still during this wait, so the answer is about its current attempts.
		survey, err := call(sc.Job.forParts(sc.ctx, 1), surveyActivity, given)
		if err != nil {
			return err
		}
		for _, mapID := range survey.Missing {
			lost = append(lost, work{l.Stage, t.taskOf(mapID)})
		}
	}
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

// outputsAt returns the tasks, of all stages, whose outputs were last at a location.
func (s *state) outputsAt(location int) (tasks []work) {
	for i := range s.Stages {
		for task, r := range s.Stages[i].Table.Rows {
			if len(r.Attempt) > 0 && r.Location == location {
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
