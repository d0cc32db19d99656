package cli

import (
	"context"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Open opens a file whose reads fail once ctx ends, even one that waits on a pipe. Call done to close it.
func Open(ctx context.Context, path string) (file *os.File, done func(), err error) {
	if file, err = os.Open(path); err != nil {
		return nil, nil, err
	}
	closeFile := func() { _ = file.Close() } // it was only read
	stop := context.AfterFunc(ctx, closeFile)
	return file, func() { stop(); closeFile() }, nil
}

// Text reads r without its byte-order mark, and as UTF-8 if that mark is UTF-16's.
func Text(r io.Reader) io.Reader { return transform.NewReader(r, unicode.BOMOverride(transform.Nop)) }
