package fork

import (
	"context"
	"sync/atomic"
)

// Each runs tasks 0 to n-1, so many at once and in that order. The error that comes first cancels the others, and is returned.
func Each(parent context.Context, n, parallelism int, task func(ctx context.Context, i int) error) error {
	ctx, cancel := context.WithCancel(parent)
	defer cancel()
	var next atomic.Int64
	var first atomic.Pointer[error]
	workers := max(min(parallelism, n), 1)
	_ = Join(workers, func(int) error {
		finished := false
		defer func() {
			if !finished { // by an error or a panic
				cancel()
			}
		}()
		for i := int(next.Add(1) - 1); i < n; i = int(next.Add(1) - 1) {
			err := ctx.Err()
			if err == nil {
				err = task(ctx, i)
			}
			if err != nil {
				first.CompareAndSwap(nil, &err)
				return nil
			}
		}
		finished = true
		return nil
	})
	if err := first.Load(); err != nil {
		return *err
	}
	return nil
}
