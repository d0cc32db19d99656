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
	request Request
	buffer  []byte // for reading ahead across small segments, if the request has several partitions
	output  int    // the one after the current
	scan    index.Scan
	data    disk.Scanner
}

func (l *localSegments) Next() (Segment, error) {
	for {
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

func (l *localSegments) open() error {
	l.output++
	o, err := l.store.Output(l.request.Outputs[l.output-1].Ref())
	if err != nil {
		return err
	}
	if o.Partitions != l.request.Partitions {
		return fault.Corrupt("its index has %d partitions, not %d", o.Partitions, l.request.Partitions)
	}
	l.scan, err = o.Scan(l.request.From, l.request.To)
	l.data = disk.Scan(o.Data, l.scan.Start, l.scan.End, l.buffer)
	return err
}

func (l *localSegments) blame(err error) error {
	status := &l.request.Outputs[l.output-1]
	return &FetchError{*status, l.store.Explain(status.Ref(), err)}
}

func (l *localSegments) Read(p []byte) (int, error) { return l.data.Read(p) }
func (l *localSegments) Close() error               { return nil }
