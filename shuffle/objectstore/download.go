package objectstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"

	"github.com/sortshuffle/sortshuffle/index"
)

// A download reads a range of a data object in one request. The cloud's SDK retries a request that
// fails, but not an answer that breaks off or stalls: a download resumes those where they stopped.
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

func (d *download) Read(p []byte) (int, error) {
	const tries = 3
	if d.offset == d.end {
		return 0, io.EOF
	}
	p = p[:min(int64(len(p)), d.end-d.offset)]
	for try := 1; ; try++ {
		n, err := d.read(p)
		if d.offset += int64(n); err != nil || d.offset == d.end {
			d.close()
		}
		switch {
		case n > 0 || err == nil:
			return n, nil
		case d.ctx.Err() != nil:
			return 0, d.ctx.Err()
		case index.Unsound(err), gcerrors.Code(err) == gcerrors.PermissionDenied:
			return 0, err
		case try == tries:
			return 0, d.explain(err)
		}
	}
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
		return n, fmt.Errorf("the bucket sent nothing for %v", timeout)
	}
	if errors.Is(err, io.EOF) { // which must never pass for a clean end
		return n, io.ErrUnexpectedEOF
	}
	return n, err
}

func (d *download) open() (err error) {
	if d.body, err = d.store.bucket.NewRangeReader(d.request, d.key, d.offset, d.end-d.offset, nil); err != nil {
		return d.store.missing(d.request, d.key, err)
	}
	return checkSize(d.key, d.body.Size(), d.size)
}

// explain looks whether the object was cut short: each cloud has its own way to refuse a range past the end.
func (d *download) explain(err error) error {
	ctx, cancel := context.WithTimeout(d.ctx, d.store.config.Timeout)
	defer cancel()
	if cause := d.store.checkObject(ctx, d.key, d.size); index.Unsound(cause) {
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
