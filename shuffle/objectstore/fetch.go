package objectstore

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"math"

	"github.com/sortshuffle/sortshuffle/shuffle"
)

// Fetch implements shuffle.Source, for statuses that Publish or Find returned.
func (s *Store) Fetch(ctx context.Context, request shuffle.Request) (shuffle.Segments, error) {
	const minShare = 32 << 10
	if request.From < 0 || request.From > request.To || request.To > request.Partitions {
		return nil, fmt.Errorf("partitions %d to %d are not a range within 0 to %d", request.From, request.To, request.Partitions)
	}
	for _, status := range request.Outputs {
		if status.Location != s.config.Location {
			return nil, &shuffle.FetchError{Status: status, Err: fmt.Errorf("it is not published at %q", s.config.Location)}
		}
		if status.Bytes < 0 || status.Bytes > math.MaxInt64-tableSize(request.Partitions) {
			return nil, &shuffle.FetchError{Status: status, Err: fmt.Errorf("no output has %d bytes", status.Bytes)}
		}
	}
	f := &fetch{store: s, request: request, nextFrom: request.From}
	f.parallel = min(max(request.Buffer/minShare, 1), s.config.Parallel)
	f.share = max(request.Buffer/f.parallel, minShare)
	f.ctx, f.cancel = context.WithCancel(ctx)
	for range f.parallel {
		f.loadAhead(nil)
	}
	return f, nil
}

// A fetch is the shuffle.Segments of one request: a queue of spans that load at once, each in a share of the buffer.
type fetch struct {
	store           *Store
	request         shuffle.Request
	ctx             context.Context
	cancel          context.CancelFunc
	parallel, share int

	queue                []*span
	nextOutput, nextFrom int // where the span after the queue starts

	entry     int   // the next of the first span's
	left      int64 // of the current segment
	sum, want uint32
	err       error
}

// loadAhead adds the next span to the queue, if there is one.
func (f *fetch) loadAhead(buffer []byte) {
	if f.nextOutput == len(f.request.Outputs) {
		return
	}
	widest := f.share / 2 / entrySize
	s := &span{output: f.nextOutput, from: f.nextFrom, to: min(f.nextFrom+widest, f.request.To), buffer: buffer, ready: make(chan struct{})}
	if f.nextFrom = s.to; s.to == f.request.To {
		f.nextOutput, f.nextFrom = f.nextOutput+1, f.request.From
	}
	status := &f.request.Outputs[s.output]
	s.rest = download{ctx: f.ctx, store: f.store, key: f.store.dataKey(status.Ref()), size: tableSize(f.request.Partitions) + status.Bytes}
	f.queue = append(f.queue, s)
	go func() {
		defer close(s.ready)
		s.err = s.load(status, f.request.Partitions, f.share)
	}()
}

func (f *fetch) Next() (shuffle.Segment, error) {
	if f.left > 0 {
		_, _ = io.Copy(io.Discard, f) // its error sticks
	}
	for f.err == nil && len(f.queue) > 0 {
		s := f.queue[0]
		if <-s.ready; s.err != nil {
			return shuffle.Segment{}, f.fail(s.err)
		}
		for f.entry < s.to-s.from {
			e := s.table.at(f.entry)
			f.entry++
			if f.left, f.sum, f.want = s.table.at(f.entry).offset-e.offset, 0, e.sum; f.left > 0 {
				return shuffle.Segment{Output: s.output, Partition: s.from + f.entry - 1, Length: f.left}, nil
			}
		}
		f.queue[0] = nil
		f.queue, f.entry = f.queue[1:], 0
		f.loadAhead(s.buffer)
	}
	return shuffle.Segment{}, cmp.Or(f.err, io.EOF)
}

func (f *fetch) Read(p []byte) (int, error) {
	if f.err != nil || f.left == 0 {
		return 0, cmp.Or(f.err, io.EOF)
	}
	s := f.queue[0]
	n, err := s.Read(p[:min(int64(len(p)), f.left)])
	if err != nil {
		return 0, f.fail(err)
	}
	if f.left -= int64(n); f.request.Outputs[s.output].Plain {
		if f.sum = crc32.Update(f.sum, castagnoli, p[:n]); f.left == 0 && f.sum != f.want {
			return 0, f.fail(fmt.Errorf("%w: the checksum of partition %d does not match", shuffle.ErrCorrupt, s.from+f.entry-1))
		}
	}
	return n, nil
}

func (f *fetch) fail(err error) error {
	if f.err = f.ctx.Err(); f.err == nil {
		f.err = &shuffle.FetchError{Status: f.request.Outputs[f.queue[0].output], Err: err}
	}
	return f.err
}

func (f *fetch) Close() error {
	f.cancel()
	for _, s := range f.queue {
		<-s.ready
		s.rest.close()
	}
	f.queue, f.err = nil, shuffle.ErrClosed
	return nil
}
