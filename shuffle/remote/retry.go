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
	f.batchOf[f.output].fruitful, f.failures, f.refusal = true, 0, nil
}

// retry prepares to ask again after an error, or else ends the fetch.
func (f *fetch) retry(err error) {
	b := f.batchOf[f.output]
	if !b.fruitful {
		f.failures++
	}
	if errors.Is(err, ErrRefused) {
		f.refusal = err // another try may see only the reset that follows it
	}
	b.hangUp()
	f.bulk = false

	switch v, final := errors.AsType[verdict](err); {
	case final:
		f.blame(v.error)
	case f.failures < f.client.tries:
		f.pause()
	case f.refusal != nil:
		f.blame(f.refusal)
	default: // the cause goes in as text: the network's io.EOF or timeout must not pass for the caller's own
		f.blame(fmt.Errorf("%w after %d tries: %s", ErrUnreachable, f.failures, err.Error()))
	}
	if errors.Is(context.Cause(f.ctx), errClosed) {
		f.err = errClosed
	} else if f.ctx.Err() != nil {
		f.err = f.ctx.Err()
	}
}

func (f *fetch) pause() {
	if f.failures < 2 {
		return
	}
	select {
	case <-time.After(100 * time.Millisecond << min(f.failures-2, 5)):
	case <-f.ctx.Done():
	}
}

func (f *fetch) blame(err error) {
	f.err = &shuffle.FetchError{Status: f.request.Outputs[f.output], Err: err}
}
