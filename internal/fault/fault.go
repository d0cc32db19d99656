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
	ErrClosed  = errors.New("closed")
	ErrKey     = errors.New("wrong or missing encryption key")
	ErrQuota   = errors.New("disk quota exceeded")
)

// IsEnd reports whether err is the bare io.EOF that ends a sequence. An error that merely wraps io.EOF is a failure.
func IsEnd(err error) bool { return err == io.EOF } //nolint:errorlint // see above

// Corrupt returns an ErrCorrupt that says what is wrong.
func Corrupt(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrCorrupt, fmt.Errorf(format, args...))
}
