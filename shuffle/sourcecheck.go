package shuffle

import (
	"cmp"
	"fmt"
	"io"

	"github.com/sortshuffle/sortshuffle/internal/fault"
)

// checkedSegments holds a Source to its request: the segments in order, and all that the statuses show.
type checkedSegments struct {
	Segments
	request   Request
	output    int   // the one under way
	partition int   // the first of its partitions that may still come
	bytes     int64 // of its segments so far
}

func checkSegments(segments Segments, request Request) *checkedSegments {
	return &checkedSegments{Segments: segments, request: request, partition: request.From}
}

func (c *checkedSegments) Next() (Segment, error) {
	segment, err := c.Segments.Next()
	if fault.IsEnd(err) {
		return Segment{}, cmp.Or(c.skipTo(len(c.request.Outputs)), io.EOF)
	}
	if err != nil {
		return Segment{}, err
	}
	if !c.mayFollow(segment) {
		return Segment{}, fmt.Errorf("the Source gave segment %+v, which is out of order or was not asked for", segment)
	}
	if err := c.skipTo(segment.Output); err != nil {
		return Segment{}, err
	}
	if err := c.checkEmpty(segment.Partition); err != nil {
		return Segment{}, err
	}
	if size := c.status().Sizes.Of(segment.Partition); segment.Length < leastOf(size) {
		return Segment{}, c.lacking("%d bytes of partition %d, which has about %d", segment.Length, segment.Partition, size)
	}
	c.partition = segment.Partition + 1
	c.bytes += segment.Length
	return segment, nil
}

func (c *checkedSegments) status() *MapStatus { return &c.request.Outputs[c.output] }

func (c *checkedSegments) mayFollow(s Segment) bool {
	asked := s.Output < len(c.request.Outputs) && s.Partition >= c.request.From && s.Partition < c.request.To
	return asked && s.Length >= 0 && (s.Output > c.output || s.Output == c.output && s.Partition >= c.partition)
}

// skipTo ends the outputs before one.
func (c *checkedSegments) skipTo(output int) error {
	whole := c.request.To-c.request.From == c.request.Partitions
	for c.output < output {
		if err := c.checkEmpty(c.request.To); err != nil {
			return err
		}
		if whole && c.bytes != c.status().Bytes {
			return c.lacking("%d bytes of its %d", c.bytes, c.status().Bytes)
		}
		c.output, c.partition, c.bytes = c.output+1, c.request.From, 0
	}
	return nil
}

// checkEmpty checks the partitions that the Source has passed over, up to one.
func (c *checkedSegments) checkEmpty(to int) error {
	if partition, found := c.status().Sizes.first(c.partition, to); found {
		return c.lacking("nothing of partition %d, which is not empty", partition)
	}
	return nil
}

func (c *checkedSegments) lacking(format string, args ...any) error {
	return &FetchError{*c.status(), fmt.Errorf("%w: the Source gave %s", ErrMissing, fmt.Sprintf(format, args...))}
}
