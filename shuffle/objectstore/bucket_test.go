package objectstore_test

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync/atomic"

	"gocloud.dev/blob"
	"gocloud.dev/blob/driver"
	"gocloud.dev/gcerrors"
)

// A spy is a driver over another bucket, that counts requests and lets a test interfere with them.
type spy struct {
	driver.Bucket // for the methods that a store never calls
	inner         *blob.Bucket

	requests, open, mostOpen, bytesRead atomic.Int64

	// before, if set, runs ahead of each request, which its error fails. A write's request is its Close.
	before func(op, key string) error
	// body, if set, wraps each read's answer.
	body func(ctx context.Context, r io.Reader) io.Reader
}

func (s *spy) request(op, key string) error {
	if s.requests.Add(1); s.before == nil {
		return nil
	}
	return s.before(op, key)
}

// errDisguised is a refusal that the driver reports as NotFound, as that of GCS does with a 403.
var errDisguised = errors.New("permission denied")

func (s *spy) ErrorCode(err error) gcerrors.ErrorCode {
	if errors.Is(err, errDisguised) {
		return gcerrors.NotFound
	}
	return gcerrors.Code(err)
}

func (s *spy) Close() error { return nil }

func (s *spy) ListPaged(ctx context.Context, options *driver.ListOptions) (*driver.ListPage, error) {
	if err := s.request("list", options.Prefix); err != nil {
		return nil, err
	}
	const all = 1 << 20
	objects, _, err := s.inner.ListPage(ctx, blob.FirstPageToken, all, &blob.ListOptions{Prefix: options.Prefix})
	page := new(driver.ListPage)
	for _, object := range objects {
		page.Objects = append(page.Objects, &driver.ListObject{Key: object.Key})
	}
	return page, err
}

func (s *spy) Delete(ctx context.Context, key string, _ *driver.DeleteOptions) error {
	if err := s.request("delete", key); err != nil {
		return err
	}
	return s.inner.Delete(ctx, key)
}

func (s *spy) Attributes(ctx context.Context, key string) (*driver.Attributes, error) {
	if err := s.request("head", key); err != nil {
		return nil, err
	}
	attributes, err := s.inner.Attributes(ctx, key)
	if err != nil {
		return nil, err
	}
	return &driver.Attributes{Size: attributes.Size}, nil
}

func (s *spy) NewRangeReader(ctx context.Context, key string, offset, length int64, _ *driver.ReaderOptions) (driver.Reader, error) {
	if err := s.request("get", key); err != nil {
		return nil, err
	}
	inner, err := s.inner.NewRangeReader(ctx, key, offset, length, nil)
	if err != nil {
		return nil, err
	}
	for open := s.open.Add(1); s.mostOpen.Load() < open; {
		open = max(open, s.mostOpen.Swap(open))
	}
	r := &spyReader{inner, inner, s}
	if s.body != nil {
		r.body = s.body(ctx, inner)
	}
	return r, nil
}

type spyReader struct {
	*blob.Reader
	body io.Reader
	spy  *spy
}

func (r *spyReader) Read(p []byte) (int, error) {
	n, err := r.body.Read(p)
	r.spy.bytesRead.Add(int64(n))
	return n, err
}

func (r *spyReader) Attributes() *driver.ReaderAttributes {
	return &driver.ReaderAttributes{Size: r.Size()}
}

func (r *spyReader) Close() error {
	r.spy.open.Add(-1)
	return r.Reader.Close()
}

func (s *spy) NewTypedWriter(ctx context.Context, key, _ string, options *driver.WriterOptions) (driver.Writer, error) {
	ctx, abort := context.WithCancel(ctx)
	w, err := s.inner.NewWriter(ctx, key, &blob.WriterOptions{IfNotExist: options.IfNotExist})
	return &spyWriter{w, func() error {
		defer abort()
		refusal := s.request("put", key)
		if refusal != nil {
			abort()
		}
		return cmp.Or(refusal, w.Close())
	}}, err
}

type spyWriter struct {
	io.Writer
	close func() error
}

func (w *spyWriter) Close() error { return w.close() }

type readerFunc func(p []byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
