package objectstore

import (
	"context"
	"fmt"
	"time"

	"github.com/googleapis/gax-go/v2"
)

// retry calls try until it succeeds or fails for good, with pauses of random length that grow. It waits out transient
// errors for Config.Patience from the first failure, which may end a long upload. Unknown errors get a few tries in a row.
//
// The SDKs' own retries are no substitute: those of AWS and Azure end within seconds,
// and Google's leave out uploads and deletes, and otherwise never end.
func (s *Store) retry(ctx context.Context, try func() error) error {
	const unknownTries = 3
	backoff := gax.Backoff{Initial: 100 * time.Millisecond, Max: 10 * time.Second}
	var deadline time.Time
	for unknown := 0; ; {
		err := try()
		switch {
		case err == nil || isFinal(err):
			return err
		case isTransient(err):
			unknown = 0
		default:
			unknown++
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(s.config.Patience)
		}
		left := time.Until(deadline)
		switch {
		case ctx.Err() != nil:
			return interrupted(ctx, err)
		case unknown == unknownTries:
			return err
		case left <= 0:
			return fmt.Errorf("still failing after %v: %w", s.config.Patience, err)
		}
		if gax.Sleep(ctx, min(backoff.Pause(), left)) != nil {
			return interrupted(ctx, err)
		}
	}
}

// interrupted returns the error of a context that has ended, with the text of the last try's.
func interrupted(ctx context.Context, last error) error {
	return fmt.Errorf("%w; the last try failed with: %s", ctx.Err(), last.Error())
}

// request is retry for a request with a small answer. Its first try has Config.Timeout.
// A try that runs out of time doubles that, so that a bucket that is merely slow gets to answer.
func request[T any](ctx context.Context, s *Store, try func(context.Context) (T, error)) (answer T, err error) {
	timeout := s.config.Timeout
	err = s.retry(ctx, func() (err error) {
		bounded, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		answer, err = try(bounded)
		if err != nil && bounded.Err() != nil && ctx.Err() == nil {
			err = stalled(timeout, err)
			timeout *= 2
		}
		return err
	})
	return answer, err
}
