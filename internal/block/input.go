package block

import (
	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/memory"
)

// An Input buffers a segment's stored bytes for a Decoder.
type Input struct {
	Segment Segment

	mem       *memory.Consumer
	readAhead int
	buffer    memory.Buffer
	buffered  []byte
	unread    int64
}

// NewInput returns an input whose buffer counts against the consumer.
func NewInput(mem *memory.Consumer) Input {
	return Input{mem: mem, readAhead: mem.Portion(512, 4<<10, 128<<10)}
}

// Reset starts on another segment.
func (in *Input) Reset(s Segment) { in.Segment, in.buffered, in.unread = s, nil, s.Length }

// Left returns how many of the segment's bytes are not yet skipped.
func (in *Input) Left() int64 { return in.unread + int64(len(in.buffered)) }

// Offset returns how many of the segment's bytes are skipped.
func (in *Input) Offset() int64 { return in.Segment.Length - in.Left() }

// Peek returns the next n bytes, which the caller may change. They are valid until the next Peek.
// A segment that has fewer is corrupt.
func (in *Input) Peek(n int) ([]byte, error) {
	if n > len(in.buffered) {
		if err := in.fill(n); err != nil {
			return nil, err
		}
	}
	return in.buffered[:n], nil
}

// Skip moves past n bytes that Peek has returned.
func (in *Input) Skip(n int) { in.buffered = in.buffered[n:] }

func (in *Input) fill(n int) error {
	if int64(n) > in.Left() {
		return fault.Corrupt("a block runs past the end of its segment")
	}
	wanted := int64(in.readAhead)
	if in.Segment.Ahead {
		wanted *= 4
	}
	if int64(n) > wanted/2 { // no second block as long would fit, and its start would only be moved
		wanted = int64(n) + maxHeader
	}
	size := int(min(wanted, in.Left()))
	var outgrown memory.Buffer
	if size > len(in.buffer.Bytes) {
		outgrown, in.buffer = in.buffer, in.mem.Work.Alloc(RoundUp(size))
	}
	kept := copy(in.buffer.Bytes, in.buffered)
	outgrown.Free()
	in.buffered, in.unread = in.buffer.Bytes[:size], in.unread-int64(size-kept)
	return ReadFull(in.Segment.Reader, in.buffered[kept:])
}

// Close frees the buffer.
func (in *Input) Close() { in.buffer.Free() }

// RoundUp returns a buffer size for a block of n bytes: one of few, so that the buffer serves later blocks too.
func RoundUp(n int) int {
	size := 4 << 10
	for size < n && size < MaxSize {
		size *= 2
	}
	return max(size, n)
}
