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

// query asks a workflow's latest run until it answers, refuses for good, or ctx ends.
//
// While a workflow task is pending, the server holds one query and turns the others away. It may also hand
// a query to a frozen worker, so the first tries are short. Later ones leave time to replay a long history.
func query[T any](ctx context.Context, s service, workflowID, name string, args ...any) (answer T, _ error) {
	timeout, pause := 2*stickyTimeout, 20*time.Millisecond
	for {
		try, cancel := context.WithTimeout(ctx, timeout)
		encoded, err := s.QueryWorkflow(try, workflowID, "", name, args...)
		cancel()
		if err == nil {
			err = encoded.Get(&answer)
			return answer, err
		}
		if !passing(err) || !sleep(ctx, rand.N(pause)) {
			return answer, fmt.Errorf("temporal: asking workflow %q for %s: %w", workflowID, name, errors.Join(ctx.Err(), err))
		}
		timeout, pause = min(timeout+timeout/4, time.Minute), min(2*pause, 2*time.Second)
	}
}

// passing reports whether a call to the server may succeed if it is made again.
func passing(err error) bool {
	switch serviceerror.ToStatus(err).Code() {
	case codes.InvalidArgument, codes.NotFound, codes.PermissionDenied, codes.Unauthenticated, codes.Unimplemented, codes.Canceled:
		return false
	}
	return true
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
