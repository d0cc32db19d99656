package temporal

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/log"
	"golang.org/x/sync/semaphore"

	"github.com/sortshuffle/sortshuffle/shuffle/dag"
)

// A session is what a worker has of one job: its graph, its briefs and the outputs on this worker's disks.
// It begins with the worker's first activity for the job, and ends with the job or the worker.
type session struct {
	worker            *activities
	jobID, workflowID string
	logger            log.Logger
	ctx               context.Context // ends with the session
	cancel            context.CancelFunc

	asking *semaphore.Weighted // is held for briefs, so that one request serves all the worker's tasks
	briefs map[int]*brief      // the latest of each stage

	mu          sync.Mutex
	graph       *dag.Graph // is set once, before any brief
	held        []heldOutput
	running     int // activities
	lastRun     time.Time
	unreachable map[int]reportedLoss // by the stage whose task met it
}

// A reportedLoss is one that the workflow had not heard of when its state had some version.
type reportedLoss struct {
	*loss
	version int
}

// sessionOf returns the session of the calling activity's job.
func (a *activities) sessionOf(ctx context.Context, jobID string) *session {
	a.mu.Lock()
	defer a.mu.Unlock()
	if s := a.sessions[jobID]; s != nil {
		return s
	}
	info := activity.GetInfo(ctx)
	s := &session{
		worker: a, jobID: jobID, workflowID: info.WorkflowExecution.ID, logger: activity.GetLogger(ctx),
		asking: semaphore.NewWeighted(1), briefs: map[int]*brief{}, unreachable: map[int]reportedLoss{},
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	a.sessions[jobID] = s
	jobStart.Store(new(time.Now()))
	go s.endWithJob(info.WorkflowExecution.RunID)
	go s.askWhileIdle(info.HeartbeatTimeout)
	return s
}

// countRunning adds to the number of activities under way.
func (s *session) countRunning(change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running, s.lastRun = s.running+change, time.Now()
}

// brief returns an assignment's brief or a later one, and deletes the outputs that it shows to be spent. The first builds the graph.
func (s *session) brief(ctx context.Context, given assignment) (*brief, error) {
	if err := s.asking.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.asking.Release(1)
	if b := s.briefs[given.Stage]; b != nil && b.Version >= given.Version {
		return b, nil
	}
	b, err := fetchBrief(ctx, s.worker.service, given.Brief)
	if err != nil {
		return nil, err
	}
	if len(s.briefs) == 0 {
		if err := s.buildGraph(b); err != nil {
			return nil, err
		}
	}
	s.briefs[given.Stage] = b
	s.discardSpent(b.Generations)
	return b, nil
}

var errJobEnded = errors.New("the job has ended")

func (s *session) buildGraph(b *brief) error {
	graph, fingerprint, err := s.worker.build(s.ctx, b.Job, b.FirstID)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.ctx.Err() != nil:
		err = errJobEnded
	case fingerprint != b.Fingerprint:
		err = fatal(ErrorInvalid, "the workers differ in their program, input or Config: one has %s, and another %s", b.Fingerprint, fingerprint)
	default:
		s.graph = graph
		return nil
	}
	s.warn(closeGraph(graph))
	return err
}

// knownLoss returns a silent peer that an earlier task of the stage has waited for, unless the workflow has heard of it since.
func (s *session) knownLoss(given assignment) *loss {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.unreachable[given.Stage]; given.Version <= known.version {
		return known.loss
	}
	return nil
}

func (s *session) noteLoss(given assignment, l *loss) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l.Unreachable {
		s.unreachable[given.Stage] = reportedLoss{l, given.Version}
	}
}
