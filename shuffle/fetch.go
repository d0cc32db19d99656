package shuffle

import (
	"errors"
	"io"

	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// A fetcher feeds a reduce task its segments in map ID order, from the local store and the Source by turns.
type fetcher struct {
	t             *shuffleTask
	own           localSegments
	local, remote answer
	current       *answer
}

// An answer is the segments of one request, with a look at the next.
type answer struct {
	Segments
	outputs []MapStatus
	head    Segment
	ahead   bool // head is yet to be handed out
	done    bool
}

func (in *answer) status() *MapStatus { return &in.outputs[in.head.Output] }

func (f *fetcher) open(statuses []MapStatus) (err error) {
	t := f.t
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
	if len(request.Outputs) >= manyOutputs {
		s.manager.readAhead.capacity.Store(s.manager.evenPart() / 4)
	}
	f.own = localSegments{store: s.store.Store, ahead: &s.manager.readAhead, request: request}
	if request.To-request.From > 1 {
		f.own.buffer = t.task.Memory.Work.Alloc(t.task.Memory.Portion(512, 8<<10, 64<<10)).Bytes
	}
	f.local = answer{Segments: &f.own, outputs: request.Outputs}
	if len(elsewhere) == 0 {
		f.remote.done = true
		return nil
	}
	request.Outputs, request.Buffer = elsewhere, t.task.Memory.Portion(8, 64<<10, 16<<20)
	t.task.Memory.Work.Charge(int64(request.Buffer))
	segments, err := config.Source.Fetch(t.task.Ctx, request)
	if err == nil {
		f.remote = answer{Segments: checkSegments(segments, request), outputs: elsewhere}
	}
	return err
}

// NextSegment implements block.Feed.
func (f *fetcher) NextSegment() (block.Segment, error) {
	if err := f.t.task.Ctx.Err(); err != nil {
		return block.Segment{}, err
	}
	var next *answer
	for _, in := range [...]*answer{&f.local, &f.remote} {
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

// look fills in the answer's head.
func (in *answer) look() error {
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
