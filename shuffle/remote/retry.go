package remote

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sortshuffle/sortshuffle/shuffle"
)

// A verdict is a failure that asking again would not change.
type verdict struct{ error }

// A report is a peer's word on why it cannot give an output.
type report struct {
	kind kind
	text string
}

func (r *report) Error() string { return fmt.Sprintf("the peer reports %q", r.text) }

func (r *report) Is(target error) bool {
	return r.kind == kindMissing && target == shuffle.ErrMissing || r.kind == kindCorrupt && target == shuffle.ErrCorrupt
}

// progress notes that the current answer has brought something.
func (f *fetch) progress() {
	f.batchOf[f.output].fruitful = true
	f.failures, f.excuse, f.silence = 0, nil, 0
}

// timeout returns how long a call may wait for a peer that has already been silent for some time.
func (f *fetch) timeout(silence time.Duration) time.Duration {
	return min(f.client.timeout, f.patience-silence)
}

// retry prepares to ask again after an error, or else ends the fetch.
func (f *fetch) retry(err error) {
	f.dropAnswer()
	if isExcuse(err) {
		f.excuse = err // another try may see only a reset or a timeout that follows from it
	}
	v, final := errors.AsType[verdict](err)
	again := !final && f.failures < f.client.tries
	if again {
		f.pause()
	}
	switch {
	case final:
		f.blame(v.error)
	case again && f.silence < f.patience:
	case f.excuse != nil:
		f.blame(f.excuse)
	default: // the cause goes in as text: the network's io.EOF or timeout must not pass for the caller's own
		f.blame(fmt.Errorf("%w after %d tries and %v: %s", ErrUnreachable, max(f.failures, 1), f.silence.Round(time.Millisecond), err.Error()))
	}
	if errors.Is(context.Cause(f.ctx), errClosed) {
		f.err = errClosed
	} else if f.ctx.Err() != nil {
		f.err = f.ctx.Err()
	}
}

// isExcuse reports whether an error explains a failed try by something other than a lost peer.
func isExcuse(err error) bool {
	_, reported := errors.AsType[*report](err)
	return reported || errors.Is(err, ErrRefused) || errors.Is(err, errLocal)
}

// dropAnswer hangs up on the current answer, which has failed, and counts it against the peer.
func (f *fetch) dropAnswer() {
	b := f.batchOf[f.output]
	fruitful := b.fruitful
	b.hangUp() // which stops the pump, and so the watchdog
	f.bulk = false
	if fruitful {
		f.silence += b.watchdog.last
		return
	}
	f.failures++
	f.silence += b.watchdog.total
}

func (f *fetch) pause() {
	if f.failures < 2 {
		return
	}
	pause := 100 * time.Millisecond << min(f.failures-2, 5)
	pause = min(pause, max(f.patience-f.silence, 0))
	f.silence += pause
	select {
	case <-time.After(pause):
	case <-f.ctx.Done():
	}
}

func (f *fetch) blame(err error) {
	f.err = &shuffle.FetchError{Status: f.request.Outputs[f.output], Err: err}
}
