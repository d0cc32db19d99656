package temporal

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"google.golang.org/grpc/codes"
)

// A service is the part of a client that workers use.
type service interface {
	QueryWorkflow(ctx context.Context, workflowID, runID, query string, args ...any) (converter.EncodedValue, error)
	GetWorkflow(ctx context.Context, workflowID, runID string) client.WorkflowRun
}

// query asks a workflow's latest run. While a workflow task is pending, the server holds one query and turns the others away.
func query[T any](ctx context.Context, s service, workflowID, name string, args ...any) (answer T, _ error) {
	err := persist(ctx, func(ctx context.Context) error {
		encoded, err := s.QueryWorkflow(ctx, workflowID, "", name, args...)
		if err != nil {
			return err
		}
		return encoded.Get(&answer)
	})
	if err != nil {
		return answer, fmt.Errorf("temporal: asking workflow %q for %s: %w", workflowID, name, err)
	}
	return answer, nil
}

// persist calls the server until it answers, refuses for good, or ctx ends.
// The first tries are short, since a frozen worker may have been asked. Later ones leave a busy server more time.
func persist(ctx context.Context, call func(context.Context) error) error {
	timeout, pause := 2*stickyTimeout, 50*time.Millisecond
	for {
		try, cancel := context.WithTimeout(ctx, timeout)
		err := call(try)
		cancel()
		if err == nil || !passing(err) {
			return err
		}
		if !sleep(ctx, rand.N(pause)) {
			return errors.Join(ctx.Err(), err)
		}
		timeout, pause = min(timeout+timeout/2, time.Minute), min(2*pause, 10*time.Second)
	}
}

// passing reports whether a call to the server may succeed if it is made again.
func passing(err error) bool {
	switch serviceerror.ToStatus(err).Code() {
	case codes.ResourceExhausted, codes.Unavailable, codes.DeadlineExceeded, codes.FailedPrecondition, codes.Aborted, codes.Internal:
		return true
	}
	return errors.Is(err, context.DeadlineExceeded)
}

// sleep reports whether it has slept to the end.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
