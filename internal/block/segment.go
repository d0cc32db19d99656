package block

import (
	"io"

	"github.com/sortshuffle/sortshuffle/internal/memory"
)

// A SegmentReader is a Reader of one segment at a time. It gives io.EOF at the end of each.
type SegmentReader struct {
	*Reader
	pending Segment
	blame   func(error) error
}

// NewSegmentReader returns a reader with no segment yet. Blame adds to an error where the segment came from.
func NewSegmentReader(format Format, mem *memory.Consumer, blame func(error) error) *SegmentReader {
	r := &SegmentReader{blame: blame}
	r.Reader = NewReader(format, mem, r)
	return r
}

// Open starts on a segment, and drops what is left of the last.
func (r *SegmentReader) Open(segment Segment) {
	r.pending, r.inside, r.rest, r.byColumns = segment, false, nil, false
}

// NextSegment implements Feed.
func (r *SegmentReader) NextSegment() (Segment, error) {
	segment := r.pending
	if segment.Length == 0 {
		return Segment{}, io.EOF
	}
	r.pending = Segment{}
	return segment, nil
}

// Blame implements Feed.
func (r *SegmentReader) Blame(err error) error { return r.blame(err) }
