// Package fault holds the errors that several layers raise and that callers tell apart.
package fault

import (
	"errors"
	"fmt"
	"io"
)

// Package shuffle exports and documents these.
var (
	ErrCorrupt = errors.New("data is corrupt")
	ErrMissing = errors.New("output is missing")
	ErrChanged = errors.New("the records differ from those of the attempt that came first")
	ErrClosed  = errors.New("closed")
	ErrKey     = errors.New("wrong or missing encryption key")
	ErrMemory  = errors.New("not enough memory")
	ErrQuota   = errors.New("disk quota exceeded")
)

// ErrInUse refuses a shuffle whose ID the manager has already.
var ErrInUse = errors.New("that ID is in use")

// IsEnd reports whether err is the bare io.EOF that ends a sequence. An error that merely wraps io.EOF is a failure.
func IsEnd(err error) bool { return err == io.EOF } //nolint:errorlint // see above

// Corrupt returns an ErrCorrupt that says what is wrong.
func Corrupt(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrCorrupt, fmt.Errorf(format, args...))
}

// NotEnd returns a failure that matches all that err does, except io.EOF. A loop
// that ends at errors.Is(err, io.EOF) then cannot take the failure for the end.
func NotEnd(err error) error {
	if errors.Is(err, io.EOF) {
		return notEnd{err}
	}
	return err
}

// A notEnd has no Unwrap, through which errors.Is would reach io.EOF.
type notEnd struct{ cause error }

func (e notEnd) Error() string      { return e.cause.Error() }
func (e notEnd) As(target any) bool { return errors.As(e.cause, target) }

func (e notEnd) Is(target error) bool {
	return target == io.ErrUnexpectedEOF || !IsEnd(target) && errors.Is(e.cause, target)
}
