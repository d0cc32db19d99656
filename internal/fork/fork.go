// Package fork runs work on several goroutines, none of which outlives the call.
package fork

import (
	"cmp"
	"runtime"
	"sync"
)

// Join calls work(0) to work(n-1) at once, the first on the calling goroutine, and waits for all.
// It returns the error of the lowest call that failed. If a call panics or exits its goroutine,
// the calling goroutine does the same once the others have ended.
func Join(n int, work func(i int) error) error {
	if n == 1 {
		return work(0)
	}
	errs := make([]error, n)
	aborts := make([]func(), n)
	var others sync.WaitGroup
	for i := 1; i < n; i++ {
		others.Go(func() {
			aborts[i] = runtime.Goexit
			defer func() {
				if cause := recover(); cause != nil {
					aborts[i] = func() { panic(cause) }
				}
			}()
			errs[i] = work(i)
			aborts[i] = nil
		})
	}
	defer others.Wait() // if work(0) panics
	errs[0] = work(0)
	others.Wait()
	for _, abort := range aborts {
		if abort != nil {
			abort()
		}
	}
	return cmp.Or(errs...)
}
