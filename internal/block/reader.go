package block

import (
	"fmt"
	"io"

	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// A Feed supplies a Reader with segments.
type Feed interface {
	// NextSegment returns io.EOF after the last one.
	NextSegment() (Segment, error)
	// Blame adds to an error where the current segment came from.
	Blame(err error) error
}

// A SingleFeed gives its segment once. Setting another lets the Reader go on after io.EOF.
type SingleFeed struct {
	Segment Segment
	// Origin says in errors where the segments come from.
	Origin string
}

// NextSegment implements Feed.
func (f *SingleFeed) NextSegment() (Segment, error) {
	segment := f.Segment
	if segment.Length == 0 {
		return Segment{}, io.EOF
	}
	f.Segment = Segment{}
	return segment, nil
}

// Blame implements Feed.
func (f *SingleFeed) Blame(err error) error { return fmt.Errorf("%s: %w", f.Origin, err) }

// A Reader is a record.Cursor over a feed's segments. After io.EOF it asks the feed again.
type Reader struct {
	rest    []byte // of the current block
	format  Format
	task    *memory.Task
	feed    Feed
	decoder Decoder
	inside  bool          // a segment
	joined  memory.Buffer // a record that straddles blocks
}

// NewReader returns a reader whose buffers count against the task.
func NewReader(format Format, task *memory.Task, feed Feed) *Reader {
	return &Reader{format: format, task: task, feed: feed, decoder: format.Framing.NewDecoder(task)}
}

// Next implements record.Cursor.
func (r *Reader) Next() (key, value []byte, err error) {
	b := r.rest
	if k, v, end := record.QuickBounds(b); end <= len(b) && r.format.Layout == record.Pair {
		r.rest = b[end:]
		return b[k:v:v], b[v:end:end], nil
	}
	return r.nextSlowly()
}

func (r *Reader) nextSlowly() (key, value []byte, err error) {
	if len(r.rest) == 0 {
		if r.rest, err = r.NextBytes(); err != nil {
			return nil, nil, err
		}
	}
	b := r.rest
	k, v, end, err := r.format.Layout.Bounds(b)
	if len(r.joined.Bytes) > 8*max(end, MaxSize) { // the large record that needed it has passed
		r.joined.Free()
	}
	if end > 0 && end <= len(b) {
		r.rest = b[end:]
		return b[k:v:v], b[v:end:end], nil
	}
	for b = r.joined.Bytes[:0]; err == nil && end == 0 || len(b) < end; {
		if b, err = r.join(b, max(end, len(b)+1)); err != nil {
			break
		}
		k, v, end, err = r.format.Layout.Bounds(b)
	}
	if err != nil {
		return nil, nil, r.feed.Blame(err)
	}
	return b[k:v:v], b[v:end:end], nil
}

// join extends b, which lies in r.joined, to size bytes. The buffer grows as bytes arrive, not as a header claims.
func (r *Reader) join(b []byte, size int) (_ []byte, err error) {
	for len(b) < size {
		if len(r.rest) == 0 {
			if r.rest, err = r.decoder.Next(); record.Ended(err) != nil {
				return nil, err
			} else if err != nil {
				return nil, fault.Corrupt("a segment ends inside a record")
			}
		}
		n := min(size-len(b), len(r.rest))
		if len(b)+n > len(r.joined.Bytes) {
			outgrown := r.joined
			r.joined = r.task.Work.Alloc(int(min(int64(size), 8*int64(len(b)+n))))
			b = append(r.joined.Bytes[:0], b...)
			outgrown.Free()
		}
		b, r.rest = append(b, r.rest[:n]...), r.rest[n:]
	}
	return b, nil
}

// NextBytes returns the next block's bytes, for a caller that does not parse records.
func (r *Reader) NextBytes() ([]byte, error) {
	for {
		if !r.inside {
			if err := r.enter(); err != nil {
				return nil, err
			}
		}
		raw, err := r.decoder.Next()
		switch {
		case fault.IsEnd(err):
			r.inside = false
		case err != nil:
			return nil, r.feed.Blame(err)
		case len(raw) > 0:
			return raw, nil
		}
	}
}

func (r *Reader) enter() error {
	segment, err := r.feed.NextSegment()
	if err != nil {
		return err
	}
	if segment, err = r.format.Decrypt(segment); err == nil {
		err = r.decoder.Reset(segment)
	}
	if err != nil {
		return r.feed.Blame(err)
	}
	r.inside = true
	return nil
}

// Close frees the buffers.
func (r *Reader) Close() {
	r.rest = nil
	r.decoder.Close()
	r.joined.Free()
}
