package remote

import (
	"context"
	"fmt"
	"time"
)

// A watchdog times the waits of one call, and cancels the call when one of them reaches the timeout.
type watchdog struct {
	timeout time.Duration
	timer   *time.Timer
	since   time.Time

	last, total time.Duration // of the waits that have ended
}

// watch starts a call's first wait.
func (w *watchdog) watch(timeout time.Duration, cancel context.CancelCauseFunc) {
	*w = watchdog{timeout: timeout, since: time.Now()}
	w.timer = time.AfterFunc(timeout, func() {
		cancel(fmt.Errorf("it sent nothing for %v", timeout.Round(time.Millisecond)))
	})
}

func (w *watchdog) start() {
	w.since = time.Now()
	w.timer.Reset(w.timeout)
}

func (w *watchdog) stop() {
	w.timer.Stop()
	w.last = time.Since(w.since)
	w.total += w.last
}
