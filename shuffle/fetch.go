package shuffle

import (
	"errors"
	"io"

	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// A fetcher feeds a reduce task its segments in map ID order, from the local store and the Source by turns.
type fetcher struct {
	t             *task
	own           localSegments
	local, remote inlet
	current       *inlet
}

// An inlet is one answer to a request, with a look at its next segment.
type inlet struct {
	Segments
	outputs []MapStatus
	head    Segment
	ahead   bool // head is yet to be handed out
	done    bool
}

func (in *inlet) status() *MapStatus { return &in.outputs[in.head.Output] }

func (f *fetcher) open(t *task, statuses []MapStatus) (err error) {
	s, config := t.shuffle, &t.shuffle.manager.config
	request := Request{Outputs: statuses, From: t.event.From, To: t.event.To, Partitions: s.schema.Partitions}
	var elsewhere []MapStatus
	if config.Source != nil {
		request.Outputs = nil
		for _, status := range statuses {
			if status.Location == config.Location {
				request.Outputs = append(request.Outputs, status)
			} else {
				elsewhere = append(elsewhere, status)
			}
		}
	}
	f.t, f.own = t, localSegments{store: s.store, request: request}
	if request.To-request.From > 1 {
		f.own.buffer = t.env.Memory.Work.Alloc(t.env.Memory.Portion(512, 8<<10, 64<<10)).Bytes
	}
	f.local = inlet{Segments: &f.own, outputs: request.Outputs}
	if f.remote.done = len(elsewhere) == 0; f.remote.done {
		return nil
	}
	request.Outputs, request.Buffer = elsewhere, t.env.Memory.Portion(8, 64<<10, 16<<20)
	t.env.Memory.Work.Charge(int64(request.Buffer))
	segments, err := config.Source.Fetch(t.env.Ctx, request)
	if err == nil {
		f.remote = inlet{Segments: checkSegments(segments, request), outputs: elsewhere}
	}
	return err
}

// NextSegment implements block.Feed.
func (f *fetcher) NextSegment() (block.Segment, error) {
	if err := f.t.env.Ctx.Err(); err != nil {
		return block.Segment{}, err
	}
	var next *inlet
	for _, in := range [...]*inlet{&f.local, &f.remote} {
		if err := in.look(); err != nil {
			return block.Segment{}, err
		}
		if in.ahead && (next == nil || in.status().Map < next.status().Map) {
			next = in
		}
	}
	if next == nil {
		return block.Segment{}, io.EOF
	}
	f.current, next.ahead = next, false
	status := next.status()
	f.t.event.BytesRead += next.head.Length
	if f.t.event.Map != status.Map {
		f.t.event.Map = status.Map
		f.t.emit(EventFetch)
	}
	return block.Segment{Reader: next.Segments, Length: next.head.Length, Attempt: status.Attempt, Partition: next.head.Partition, Ahead: true}, nil
}

// look fills in the inlet's head.
func (in *inlet) look() error {
	if in.ahead || in.done {
		return nil
	}
	head, err := in.Next()
	if err != nil {
		in.done = true
		return record.Ended(err)
	}
	in.head, in.ahead = head, true
	return nil
}

// Blame implements block.Feed.
func (f *fetcher) Blame(err error) error {
	if _, named := errors.AsType[*FetchError](err); named {
		return err
	}
	if f.current == &f.local {
		return f.own.blame(err)
	}
	return &FetchError{*f.current.status(), err}
}

func (f *fetcher) close() {
	if f.remote.Segments != nil {
		_ = f.remote.Close() // all that was read is verified
		f.remote.Segments = nil
	}
}
