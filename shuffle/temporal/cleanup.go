package temporal

import (
	"errors"
	"maps"
	"slices"
	"time"

	"go.temporal.io/api/serviceerror"
	sdk "go.temporal.io/sdk/temporal"

	"github.com/sortshuffle/sortshuffle/shuffle"
)

// A heldOutput lies on this worker. No activity can be sent to a chosen worker, so each deletes its own:
// when it learns that they are spent, and when it sees the job end.
type heldOutput struct {
	stage, generation int
	status            shuffle.MapStatus
}

func (s *session) hold(output heldOutput) {
	output.status.Sizes, output.status.RawSizes = nil, nil
	s.worker.location.Store(&output.status.Location)
	s.mu.Lock()
	s.held = append(s.held, output)
	s.mu.Unlock()
	if s.ctx.Err() != nil {
		s.discard(func(held heldOutput) bool { return held.status.Ref() == output.status.Ref() })
	}
}

// discard deletes the outputs that match.
func (s *session) discard(match func(heldOutput) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held = slices.DeleteFunc(s.held, func(output heldOutput) bool {
		if !match(output) {
			return false
		}
		s.warn(s.graph.Stages[output.stage].Shuffle.Discard(output.status))
		return true
	})
}

func (s *session) discardSpent(generations []int) {
	s.discard(func(output heldOutput) bool { return output.generation < generations[output.stage] })
}

func (s *session) warn(err error) {
	if err != nil && !errors.Is(err, shuffle.ErrClosed) {
		s.logger.Warn("A job's outputs may stay on this worker", "Error", err)
	}
}

// askWhileIdle asks the workflow now and then, since a worker that gets no task would not hear that its outputs are spent.
func (s *session) askWhileIdle(every time.Duration) {
	for sleep(s.ctx, every) {
		if !s.mayHoldSpent(every) {
			continue
		}
		if generations, err := query[[]int](s.ctx, s.worker.service, s.workflowID, generationsQuery, s.jobID); err == nil {
			s.discardSpent(generations)
		}
	}
}

// mayHoldSpent reports whether the worker has been idle for so long, with an output that can be removed before the job ends.
func (s *session) mayHoldSpent(idle time.Duration) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.held) == 0 || s.running > 0 || time.Since(s.lastRun) < idle {
		return false
	}
	lastReaders := s.graph.LastReaders()
	return slices.ContainsFunc(s.held, func(output heldOutput) bool {
		return output.generation == 0 && lastReaders[output.stage] < len(lastReaders)-1
	})
}

// endWithJob waits for the workflow's last run to close, in whatever way, and then deletes all that the job has left here.
func (s *session) endWithJob(runID string) {
	for {
		err := s.worker.service.GetWorkflow(s.ctx, s.workflowID, runID).Get(s.ctx, nil)
		_, failed := errors.AsType[*sdk.WorkflowExecutionError](err)
		_, deleted := errors.AsType[*serviceerror.NotFound](err)
		switch {
		case s.ctx.Err() != nil:
			return
		case err == nil || failed || deleted:
			s.end()
			s.discard(func(heldOutput) bool { return true })
			s.closeGraph()
			return
		case !passing(err):
			s.warn(err)
			return
		}
		sleep(s.ctx, time.Second)
	}
}

// end cancels the session's activities.
func (s *session) end() {
	s.worker.mu.Lock()
	defer s.worker.mu.Unlock()
	delete(s.worker.sessions, s.jobID)
	s.cancel()
}

func (s *session) closeGraph() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.graph != nil {
		s.warn(closeGraph(s.graph))
	}
}

// leaveJobs ends the sessions of a worker that has stopped. It keeps the files of a manager's Job, which another process may serve.
func (a *activities) leaveJobs() {
	a.mu.Lock()
	sessions := slices.Collect(maps.Values(a.sessions))
	a.mu.Unlock()
	for _, s := range sessions {
		s.end()
		if a.config.Manager.Job() == "" {
			s.closeGraph()
		}
	}
}
