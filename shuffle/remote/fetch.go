package remote

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/sortshuffle/sortshuffle/shuffle"
)

// A fetch is the shuffle.Segments of one request. It takes each output's messages from that output's batch,
// and counts what it has handed on, so that a new request can resume at the very byte.
type fetch struct {
	client   *Client
	request  shuffle.Request
	ctx      context.Context
	cancel   context.CancelCauseFunc
	patience time.Duration
	plan
	started int      // of the batches
	spare   [][]byte // the buffers that no batch holds, nil until they are needed

	output   int
	at       position      // of the next byte to hand on
	left     int64         // of the current segment
	checked  []byte        // its next bytes, verified
	bulk     bool          // its next bytes are next in the answer
	failures int           // requests in a row that brought nothing
	excuse   error         // the last of their errors that does not say that the output is lost
	silence  time.Duration // how long the peer has kept us waiting since it last brought something
	err      error
	messages messageBuffer
}

func newFetch(ctx context.Context, c *Client, request shuffle.Request, p plan) *fetch {
	f := &fetch{client: c, request: request, plan: p, spare: make([][]byte, p.buffers), at: position{Partition: request.From}}
	f.patience = patienceOf(ctx)
	f.ctx, f.cancel = context.WithCancelCause(ctx)
	return f
}

func (f *fetch) Next() (shuffle.Segment, error) {
	if _, err := io.CopyN(io.Discard, f, f.left); err != nil {
		return shuffle.Segment{}, err
	}
	for f.err == nil && f.output < len(f.batchOf) {
		f.fetchAhead()
		if err := f.nextMessage(); err != nil {
			f.retry(err)
		} else if f.left > 0 {
			return shuffle.Segment{Output: f.output, Partition: f.at.Partition, Length: f.left}, nil
		}
	}
	return shuffle.Segment{}, cmp.Or(f.err, io.EOF)
}

func (f *fetch) Read(p []byte) (n int, err error) {
	if f.left == 0 && f.err == nil {
		return 0, io.EOF
	}
	for p = p[:min(int64(len(p)), f.left)]; n == 0 && len(p) > 0 && f.err == nil; {
		switch {
		case len(f.checked) > 0:
			n = copy(p, f.checked)
			f.checked = f.checked[n:]
		case f.bulk:
			n, err = f.batchOf[f.output].answer.Read(p)
		default:
			err = f.nextMessage()
		}
		if err != nil && n == 0 { // after bytes, the error comes again
			f.retry(err)
			err = nil
		}
	}
	if n == 0 {
		return 0, f.err
	}
	f.progress()
	f.at.Offset, f.left = f.at.Offset+int64(n), f.left-int64(n)
	if f.left == 0 {
		f.at, f.bulk = position{Partition: f.at.Partition + 1}, false
	}
	return n, nil
}

// fetchAhead starts batches while there are buffers and connections. The one that is due needs no connection
// of the client's: without one, the reader makes the request itself.
func (f *fetch) fetchAhead() {
	for f.started < len(f.batches) && len(f.spare) > 0 {
		b := f.batches[f.started]
		if b.leased = f.client.lease(f); !b.leased && b != f.batchOf[f.output] {
			return
		}
		f.started++
		b.buffer, f.spare = f.spare[len(f.spare)-1], f.spare[:len(f.spare)-1]
		if b.leased {
			ready := make(chan struct{})
			b.ready = ready
			go func() {
				defer close(ready)
				if err := b.ask(f, position{Partition: f.request.From}, f.timeout(0)); err != nil {
					b.answer = failing{err}
					b.release(f)
				}
			}()
		}
	}
}

// nextMessage takes in one message of the current output.
func (f *fetch) nextMessage() error {
	b := f.batchOf[f.output]
	if b.await(); b.answer == nil {
		if err := b.ask(f, f.at, f.timeout(f.silence)); err != nil {
			return err
		}
	}
	next, body, err := b.chain.read(b.answer, &f.messages)
	switch {
	case err != nil:
		return err
	case next.kind == kindFailed: // which may pass, as a lack of descriptors does
		return &report{next.kind, string(body)}
	case next.kind > kindEnd:
		return verdict{&report{next.kind, string(body)}}
	case !f.expects(next):
		return verdict{fmt.Errorf("the peer sent %+v, which does not follow %+v", next, f.at)}
	case next.kind == kindEnd:
		f.nextOutput(b)
	default:
		f.at.Partition, f.left, f.checked, f.bulk = next.partition, next.length, body, next.kind == kindBulk
	}
	return nil
}

func (f *fetch) expects(next message) bool {
	switch {
	case next.kind == kindBulk && f.request.Outputs[f.output].Plain:
		return false
	case f.left > 0:
		return next.kind != kindEnd && next.partition == f.at.Partition && next.length == f.left
	}
	return next.kind == kindEnd || next.partition >= f.at.Partition && next.partition < f.request.To
}

func (f *fetch) nextOutput(b *batch) {
	f.progress()
	f.output, f.at = f.output+1, position{Partition: f.request.From}
	switch b.outputs = b.outputs[1:]; {
	case len(b.outputs) == 0:
		b.hangUp()
		b.release(f)
		f.spare, b.buffer = append(f.spare, b.buffer), nil
	case b.singly:
		b.hangUp()
	case b.call != nil && !b.leased && b.outputs[0] != f.output: // its connection would have to wait for other peers'
		if b.leased = f.client.lease(f); !b.leased {
			b.singly = true
			b.hangUp()
		}
	}
}

func (f *fetch) Close() error {
	f.cancel(nil)
	for _, b := range f.batches[:f.started] {
		b.await()
		b.hangUp()
		b.release(f)
	}
	f.client.forget(f)
	f.plan, f.spare, f.started, f.left, f.err = plan{}, nil, 0, 0, shuffle.ErrClosed
	return nil
}
