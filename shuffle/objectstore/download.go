package objectstore

import (
	"context"
	"errors"
	"io"
	"time"

	"gocloud.dev/blob"

	"github.com/sortshuffle/sortshuffle/index"
)

// A download reads a range of a data object in one request. If that fails,
// or its answer breaks off or stalls, it resumes where it stopped.
type download struct {
	ctx         context.Context
	store       *Store
	key         string
	size        int64 // of the object
	offset, end int64

	body     *blob.Reader
	request  context.Context
	cancel   context.CancelFunc
	watchdog *time.Timer // runs only while we wait
}

func (d *download) Read(p []byte) (n int, err error) {
	if d.offset == d.end {
		return 0, io.EOF
	}
	p = p[:min(int64(len(p)), d.end-d.offset)]
	if d.body != nil { // an answer that breaks off after some bytes is resumed without a pause
		if n, _ = d.try(p); n > 0 {
			return n, nil
		}
	}
	err = d.store.retry(d.ctx, func() (err error) {
		n, err = d.try(p)
		return err
	})
	if err != nil {
		return 0, d.explain(err)
	}
	return n, nil
}

// try reads once, and drops an answer that has failed or ended. It returns bytes or an error, never both.
func (d *download) try(p []byte) (int, error) {
	n, err := d.read(p)
	d.offset += int64(n)
	if err != nil || d.offset == d.end {
		d.close()
	}
	if n > 0 {
		return n, nil
	}
	return 0, err
}

func (d *download) read(p []byte) (n int, err error) {
	timeout := d.store.config.Timeout
	if d.body == nil {
		d.request, d.cancel = context.WithCancel(d.ctx)
		d.watchdog = time.AfterFunc(timeout, d.cancel)
		err = d.open()
	}
	if err == nil {
		d.watchdog.Reset(timeout)
		n, err = d.body.Read(p)
	}
	if d.watchdog.Stop(); err != nil && d.request.Err() != nil {
		return n, stalled(timeout, err)
	}
	if errors.Is(err, io.EOF) { // which must never pass for a clean end
		return n, io.ErrUnexpectedEOF
	}
	return n, err
}

func (d *download) open() (err error) {
	if d.body, err = d.store.bucket.NewRangeReader(d.request, d.key, d.offset, d.end-d.offset, nil); err != nil {
		return err
	}
	return checkSize(d.key, d.body.Size(), d.size)
}

// explain looks whether the object is gone or was cut short: each cloud has its own way to refuse a range past the end.
func (d *download) explain(err error) error {
	switch {
	case d.ctx.Err() != nil:
		return d.ctx.Err()
	case isFinal(err), isTransient(err):
		return d.store.missing(d.ctx, d.key, err)
	}
	if cause := d.store.checkObject(d.ctx, d.key, d.size); index.Unsound(cause) {
		return cause
	}
	return err
}

func (d *download) close() {
	if d.body != nil {
		_ = d.body.Close() // nothing was written through it
	}
	if d.cancel != nil {
		d.cancel()
	}
	d.body, d.cancel = nil, nil
}
