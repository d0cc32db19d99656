package temporal

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/log"
	sdk "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

// A fakeService stands in for Temporal: it runs a job's stages in the SDK's test environment, a new one for each run.
// The workflow that supervises them is tested on a real server.
type fakeService struct {
	describe func(context.Context, Job) (outcome, error)
	register func(worker.ActivityRegistry)
	// prepare, if set, sees each environment before its run.
	prepare func(*testsuite.TestWorkflowEnvironment)
	// refuse, if set, may fail a request for a brief.
	refuse func() error

	briefs sync.Map // packed, by workflow ID

	mu    sync.Mutex
	env   *testsuite.TestWorkflowEnvironment
	ended chan struct{} // is closed with the job
}

func (s *fakeService) run(job Job) (summary Summary, _ error) {
	job = job.withDefaults()
	described, err := s.describe(context.Background(), job)
	if err != nil {
		return summary, err
	}
	packed, err := newState(rand.Text(), job, described.Shape).packed()
	s.mu.Lock()
	s.ended = make(chan struct{})
	s.mu.Unlock()
	defer close(s.ended)
	for err == nil {
		env := s.newEnvironment()
		env.ExecuteWorkflow(stagesWorkflow, packed)
		next, continued := errors.AsType[*workflow.ContinueAsNewError](env.GetWorkflowError())
		if !continued {
			err := env.GetWorkflowResult(&summary)
			return summary, err
		}
		err = converter.GetDefaultDataConverter().FromPayloads(next.Input, &packed)
	}
	return summary, err
}

var silent = log.NewStructuredLogger(slog.New(slog.DiscardHandler))

func (s *fakeService) newEnvironment() *testsuite.TestWorkflowEnvironment {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(silent)
	env := suite.NewTestWorkflowEnvironment().SetTestTimeout(time.Minute)
	env.SetWorkerOptions(worker.Options{DeadlockDetectionTimeout: time.Minute})
	registerWorkflows(env)
	env.RegisterWorkflowWithOptions(func(ctx workflow.Context, packed []byte) ([]byte, error) {
		s.briefs.Store(workflow.GetInfo(ctx).WorkflowExecution.ID, packed)
		return returnBrief(ctx, packed)
	}, workflow.RegisterOptions{Name: briefWorkflow, DisableAlreadyRegisteredCheck: true})
	s.register(env)
	if s.prepare != nil {
		s.prepare(env)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.env = env
	return env
}

func (s *fakeService) current() *testsuite.TestWorkflowEnvironment {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.env
}

// QueryWorkflow asks on the environment's own goroutine.
func (s *fakeService) QueryWorkflow(ctx context.Context, _, _, query string, args ...any) (converter.EncodedValue, error) {
	type result struct {
		answer converter.EncodedValue
		err    error
	}
	env, results := s.current(), make(chan result, 1)
	env.RegisterDelayedCallback(func() {
		answer, err := env.QueryWorkflow(query, args...)
		results <- result{answer, err}
	}, 0)
	select {
	case r := <-results:
		return r.answer, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *fakeService) GetWorkflow(_ context.Context, id, _ string) client.WorkflowRun {
	s.mu.Lock()
	defer s.mu.Unlock()
	return fakeRun{service: s, id: id, ended: s.ended}
}

type fakeRun struct {
	client.WorkflowRun
	service *fakeService
	id      string
	ended   <-chan struct{}
}

// Get gives a brief, or waits for the job to end if no result is wanted.
func (r fakeRun) Get(ctx context.Context, result any) error {
	if result == nil {
		select {
		case <-r.ended:
		case <-ctx.Done():
		}
		return ctx.Err()
	}
	if r.service.refuse != nil {
		if err := r.service.refuse(); err != nil {
			return err
		}
	}
	packed, _ := r.service.briefs.Load(r.id)
	*result.(*[]byte) = packed.([]byte)
	return nil
}

func named(name string) activity.RegisterOptions {
	return activity.RegisterOptions{Name: name, DisableAlreadyRegisteredCheck: true}
}

func requireFailure(t *testing.T, err error, errorType, text string) {
	t.Helper()
	require.ErrorContains(t, err, text)
	failure, ok := errors.AsType[*sdk.ApplicationError](err)
	require.True(t, ok, "%v", err)
	require.Equal(t, errorType, failure.Type(), fmt.Sprint(err))
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, time.Minute, 5*time.Millisecond, what)
}
