package remote

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

// A call is one request and its answer. It fails once the peer has kept it waiting for the timeout.
type call struct {
	ctx      context.Context
	cancel   context.CancelCauseFunc
	watchdog *watchdog
	body     io.ReadCloser
	length   int64
	pump     *pump // if one reads the body
}

func (c *Client) call(ctx context.Context, endpoint string, query []byte, w *watchdog, timeout time.Duration) (*call, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	k := &call{ctx: ctx, cancel: cancel, watchdog: w, body: http.NoBody}
	w.watch(timeout, cancel)
	defer w.stop()
	if err := k.post(c, endpoint, query); err != nil {
		k.close()
		return nil, err
	}
	return k, nil
}

func (k *call) post(c *Client, endpoint string, query []byte) error {
	request, err := http.NewRequestWithContext(k.ctx, http.MethodPost, endpoint, bytes.NewReader(query))
	if err != nil {
		return verdict{err}
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header["Idempotency-Key"] = nil // not sent; lets the transport replace an idle connection that has died
	if c.authorization != "" {
		request.Header.Set("Authorization", c.authorization)
	}
	response, err := c.transport.RoundTrip(request) //nolint:bodyclose // close does
	if err != nil {
		return judgeTLS(markLocal(err))
	}
	k.body, k.length = response.Body, response.ContentLength
	if response.StatusCode == http.StatusOK {
		return nil
	}
	text, _ := io.ReadAll(io.LimitReader(k.body, 256)) // the status says enough without it
	err = fmt.Errorf("the peer answered %d %q", response.StatusCode, bytes.TrimSpace(text))
	switch code := response.StatusCode; {
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		return verdict{fmt.Errorf("%w: %w", ErrRefused, err)}
	case code == http.StatusTooManyRequests, code >= http.StatusInternalServerError:
		return err
	}
	return verdict{err}
}

// judgeTLS tells faults of configuration, which no rerun of a map task would mend, from those of the network.
func judgeTLS(err error) error {
	if errors.Is(err, errLocal) { // such as roots that could not be read
		return err
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return verdict{fmt.Errorf("%w: %w", ErrUntrusted, err)}
	}
	if record, ok := errors.AsType[tls.RecordHeaderError](err); ok && record.Conn != nil { // it does not speak TLS
		return verdict{fmt.Errorf("%w: %w", ErrUntrusted, err)}
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return fmt.Errorf("%w: %w", ErrRefused, err) // an alert, which damage in transit also draws, so no verdict
	}
	return err
}

func (k *call) Read(p []byte) (int, error) {
	k.watchdog.start()
	defer k.watchdog.stop()
	n, err := k.body.Read(p)
	return n, markLocal(err)
}

func (k *call) close() {
	if k.cancel(nil); k.pump != nil {
		k.pump.wait()
	}
	_ = k.body.Close() // nothing was written through it
}
