package shuffle

import (
	"context"
	"io"
)

// A Source gets the stored bytes of map outputs that lie elsewhere. Packages remote and objectstore have one each.
// It is safe for concurrent use.
type Source interface {
	Fetch(ctx context.Context, request Request) (Segments, error)
}

// A Request asks for a range of partitions from each of some outputs.
type Request struct {
	// Outputs are in map ID order. A Source must not change them.
	Outputs []MapStatus
	// From is inclusive and To exclusive, of the shuffle's Partitions.
	From, To, Partitions int
	// Buffer is how many bytes of the budget are set aside for fetching ahead.
	Buffer int
}

// Segments is the answer to a Request, read as an archive is: each segment that is not empty,
// by output and then by partition. It is for one goroutine.
//
// The reader verifies the bytes, and that no segment is left out or cut short, as far as the statuses' Sizes and Bytes show.
// An error that is one output's should be a *FetchError.
type Segments interface {
	// Next moves on, once the current segment has been read. It returns io.EOF after the last.
	Next() (Segment, error)
	// Read reads the current segment. The caller never asks for more than its length.
	io.Reader
	// Close stops all fetching, and returns when nothing runs any longer.
	io.Closer
}

// A Segment is one partition of one output.
type Segment struct {
	// Output is an index into Request.Outputs.
	Output    int
	Partition int
	Length    int64
}
