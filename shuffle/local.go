package shuffle

import (
	"io"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/disk"
	"github.com/sortshuffle/sortshuffle/internal/fault"
)

// localSegments answers a request from a store.
type localSegments struct {
	store   *index.Store
	ahead   *readAhead
	request Request
	buffer  []byte // for reading across small segments, if the request has several partitions
	output  int    // the one after the current

	// The current output comes from memory, or else from its files.
	cached cached
	scan   index.Scan
	data   disk.Scanner
}

func (l *localSegments) Next() (Segment, error) {
	for {
		if c := &l.cached; c.next < len(c.segments) {
			next := c.segments[c.next]
			length := next.end - c.start
			c.next, c.start = c.next+1, next.end
			return Segment{l.output - 1, int(next.partition), int64(length)}, nil
		}
		segment, err := l.scan.Next()
		if err == nil {
			return Segment{l.output - 1, segment.Partition, segment.Length}, nil
		}
		if !fault.IsEnd(err) {
			return Segment{}, l.blame(err)
		}
		if l.output == len(l.request.Outputs) {
			return Segment{}, io.EOF
		}
		if err := l.open(); err != nil {
			return Segment{}, l.blame(err)
		}
	}
}

// open starts on the next output.
func (l *localSegments) open() error {
	status, from, to := &l.request.Outputs[l.output], l.request.From, l.request.To
	l.output++
	chunk, worth := l.ahead.chunkOf(&l.request, status)
	if worth && l.takeCached(chunk, nil) || status.showsEmpty(from, to) || worth && l.takeCached(chunk, l.current) {
		return nil
	}
	o, err := l.current()
	if err != nil {
		return err
	}
	l.scan, err = o.Scan(from, to)
	l.data = disk.Scan(o.Data, l.scan.Start, l.scan.End, l.buffer)
	return err
}

func (l *localSegments) takeCached(chunk chunkID, open func() (*index.Output, error)) (found bool) {
	return l.ahead.take(&l.cached, chunk, l.request.From, l.request.To, open)
}

func (l *localSegments) current() (*index.Output, error) {
	o, err := l.store.Output(l.request.Outputs[l.output-1].Ref())
	if err == nil && o.Partitions != l.request.Partitions {
		return nil, fault.Corrupt("its index has %d partitions, not %d", o.Partitions, l.request.Partitions)
	}
	return o, err
}

func (l *localSegments) blame(err error) error {
	status := &l.request.Outputs[l.output-1]
	l.ahead.forget(func(ref index.Ref) bool { return ref == status.Ref() })
	return &FetchError{*status, l.store.Explain(status.Ref(), err)}
}

func (l *localSegments) Read(p []byte) (int, error) {
	if l.cached.data.Len() > 0 {
		return l.cached.data.Read(p)
	}
	return l.data.Read(p)
}

func (l *localSegments) Close() error { return nil }
