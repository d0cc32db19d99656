package remote

import (
	"context"
	"math"
	"time"
)

type patienceKey struct{}

// WithPatience returns a context under which a fetch gives a peer up as ErrUnreachable once it has brought nothing
// for limit, over all tries in a row and the pauses between them. ClientConfig.Timeout and Tries still apply,
// and may give up sooner. Only waiting for the peer counts, not the time that a reader takes with its records.
// A limit of zero or less sets none.
//
// A scheduler can use it to tie fetches to its heartbeat timeout.
func WithPatience(ctx context.Context, limit time.Duration) context.Context {
	return context.WithValue(ctx, patienceKey{}, limit)
}

// patienceOf returns the limit that WithPatience has set, or else the longest duration.
func patienceOf(ctx context.Context) time.Duration {
	if limit, _ := ctx.Value(patienceKey{}).(time.Duration); limit > 0 {
		return limit
	}
	return math.MaxInt64
}
