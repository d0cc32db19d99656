package temporal

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/log"
	sdk "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

// A service stands in for Temporal: it runs a job in the SDK's test environment, a new one for each run.
type service struct {
	register func(worker.ActivityRegistry)
	// prepare, if set, sees each environment before its run.
	prepare func(*testsuite.TestWorkflowEnvironment)

	mu   sync.Mutex
	env  *testsuite.TestWorkflowEnvironment
	runs int
}

func (s *service) run(job Job) (summary Summary, err error) {
	env := s.newEnvironment()
	env.ExecuteWorkflow(Workflow, job)
	for {
		next, ok := errors.AsType[*workflow.ContinueAsNewError](env.GetWorkflowError())
		if !ok {
			return summary, env.GetWorkflowResult(&summary)
		}
		var p progress
		if err := converter.GetDefaultDataConverter().FromPayloads(next.Input, &p); err != nil {
			return summary, err
		}
		env = s.newEnvironment()
		env.ExecuteWorkflow(next.WorkflowType.Name, p)
	}
}

func (s *service) newEnvironment() *testsuite.TestWorkflowEnvironment {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	env := suite.NewTestWorkflowEnvironment().SetTestTimeout(time.Minute)
	env.SetWorkerOptions(worker.Options{DeadlockDetectionTimeout: time.Minute})
	registerWorkflows(env)
	s.register(env)
	if s.prepare != nil {
		s.prepare(env)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.env = env
	s.runs++
	return env
}

func (s *service) current() *testsuite.TestWorkflowEnvironment {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.env
}

// QueryWorkflow asks on the environment's own goroutine.
func (s *service) QueryWorkflow(ctx context.Context, _, _, query string, _ ...any) (converter.EncodedValue, error) {
	type result struct {
		answer converter.EncodedValue
		err    error
	}
	env, results := s.current(), make(chan result, 1)
	env.RegisterDelayedCallback(func() {
		answer, err := env.QueryWorkflow(query)
		results <- result{answer, err}
	}, 0)
	select {
	case r := <-results:
		return r.answer, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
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
