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

	asking *semaphore.Weighted // is held for briefs, so that one query serves all the worker's tasks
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

// brief returns a stage's brief, as of a version or later. The first one builds the graph.
func (s *session) brief(ctx context.Context, stage, version int) (*brief, error) {
	if err := s.asking.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.asking.Release(1)
	if b := s.briefs[stage]; b != nil && b.Version >= version {
		return b, nil
	}
	b, err := s.ask(ctx, stage)
	if err == nil && len(s.briefs) == 0 {
		err = s.buildGraph(b)
	}
	if err != nil {
		return nil, err
	}
	s.briefs[stage] = b
	return b, nil
}

var errJobEnded = errors.New("the job has ended")

// ask gets a brief from the workflow, and deletes the outputs that it shows to be spent.
func (s *session) ask(ctx context.Context, stage int) (*brief, error) {
	packed, err := query[[]byte](ctx, s.worker.service, s.workflowID, briefQuery, stage)
	if err != nil {
		return nil, err
	}
	b, err := unpack[brief](packed)
	if err != nil {
		return nil, err
	}
	if b.JobID != s.jobID {
		return nil, errJobEnded
	}
	s.discard(func(output heldOutput) bool { return output.generation < b.Generations[output.stage] })
	return b, nil
}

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
