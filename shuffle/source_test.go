package shuffle_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// A storeSource fetches from another manager's store, a byte at a time.
type storeSource struct {
	store    *index.Store
	alter    func([]shuffle.Segment)
	omit     func(shuffle.Segment) bool
	end      error // in place of io.EOF
	requests []shuffle.Request
	open     int
}

func (s *storeSource) Fetch(_ context.Context, request shuffle.Request) (shuffle.Segments, error) {
	s.requests = append(s.requests, request)
	var stored []byte
	var segments []shuffle.Segment
	for i, status := range request.Outputs {
		output, err := s.store.Output(status.Ref())
		if err != nil {
			return nil, &shuffle.FetchError{Status: status, Err: err}
		}
		err = output.Each(func(segment index.Segment) error {
			if segment.Partition < request.From || segment.Partition >= request.To {
				return nil
			}
			next := shuffle.Segment{Output: i, Partition: segment.Partition, Length: segment.Length}
			if s.omit != nil && s.omit(next) {
				return nil
			}
			segments = append(segments, next)
			stored = append(stored, make([]byte, segment.Length)...)
			_, err := output.Data.ReadAt(stored[len(stored)-int(segment.Length):], segment.Offset)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if s.open++; s.alter != nil {
		s.alter(segments)
	}
	return &heldSegments{iotest.OneByteReader(bytes.NewReader(stored)), s, segments}, nil
}

type heldSegments struct {
	io.Reader
	source *storeSource
	left   []shuffle.Segment
}

func (h *heldSegments) Next() (next shuffle.Segment, err error) {
	if len(h.left) == 0 {
		return next, cmp.Or(h.source.end, io.EOF)
	}
	next, h.left = h.left[0], h.left[1:]
	return next, nil
}

func (h *heldSegments) Close() error {
	h.source.open--
	return nil
}

// twoPlaces returns a handle that has the odd maps of four, and whose source has the even ones.
func twoPlaces(t *testing.T, sorted bool) (*shuffle.Handle[string, string], *storeSource, []shuffle.MapStatus) {
	d := pairs(3)
	d.Partitioner, d.Sorted = byNumber(3), sorted
	there := newManager(t, shuffle.Config{Location: "there"})
	source := &storeSource{store: there.Store()}
	t.Cleanup(func() { assert.Zero(t, source.open, "answers left open") })
	far, near := register(t, there, d), register(t, newManager(t, shuffle.Config{Location: "here", Source: source}), d)
	return near, source, []shuffle.MapStatus{
		writeMap(t, far, 0, spelled("0- 2b 1a")), writeMap(t, near, 1, spelled("1c")),
		writeMap(t, far, 2, spelled("1d")), writeMap(t, near, 3, spelled("2e")),
	}
}

func TestSourceGetsOneRequestForTheOutputsElsewhere(t *testing.T) {
	for sorted, want := range map[bool]string{false: "1a 2b 1c 1d 2e", true: "1a 1c 1d 2b 2e"} {
		h, source, statuses := twoPlaces(t, sorted)
		got, err := tryRead(t.Context(), h, statuses, 1, 3)
		require.NoError(t, err)
		assert.Equal(t, spelled(want), got)
		assert.Equal(t, spelled("1c 2e"), readAll(t, h, statuses[1], statuses[3]))

		require.Len(t, source.requests, 1)
		request := source.requests[0]
		assert.Equal(t, []shuffle.MapStatus{statuses[0], statuses[2]}, request.Outputs)
		assert.Equal(t, [3]int{1, 3, 3}, [3]int{request.From, request.To, request.Partitions})
		assert.Positive(t, request.Buffer)
	}
}

func TestSourceIsClosedWhenTheReadStopsEarly(t *testing.T) {
	h, source, statuses := twoPlaces(t, false)
	assert.Equal(t, assert.AnError, h.Read(t.Context(), statuses, 0, 3, func(_, _ string) error {
		assert.Equal(t, 1, source.open)
		return assert.AnError
	}))
}

func TestSourcesErrorNamesTheOutputAndItsLocation(t *testing.T) {
	h, source, statuses := twoPlaces(t, false)
	require.NoError(t, os.Remove(source.store.Path(statuses[2].Ref().ID, index.IndexSuffix)))
	_, err := tryRead(t.Context(), h, statuses, 0, 3)
	assert.ErrorIs(t, err, shuffle.ErrMissing)
	assert.ErrorContains(t, err, `output of map 2 at "there"`)
}

func TestSourceThatAnswersAmissFailsTheRead(t *testing.T) {
	for name, alter := range map[string]func([]shuffle.Segment){
		"an output before the first": func(s []shuffle.Segment) { s[0].Output = -1 },
		"an output past the last":    func(s []shuffle.Segment) { s[2].Output = 2 },
		"a partition not asked for":  func(s []shuffle.Segment) { s[0].Partition = 0 },
		"a repeated segment":         func(s []shuffle.Segment) { s[1] = s[0] },
		"a negative length":          func(s []shuffle.Segment) { s[0].Length = -1 },
		"a length too short":         func(s []shuffle.Segment) { s[2].Length-- },
		"a length too long":          func(s []shuffle.Segment) { s[2].Length++ },
		"another partition's bytes":  func(s []shuffle.Segment) { s[2].Partition++ },
	} {
		h, source, statuses := twoPlaces(t, false)
		source.alter = alter
		_, err := tryRead(t.Context(), h, statuses, 1, 3)
		assert.Error(t, err, name)
		assert.NotErrorIs(t, err, io.EOF, name)
	}
}

func TestSourceThatLeavesOutWhatAStatusShowsFailsTheRead(t *testing.T) {
	for name, omit := range map[string]func(shuffle.Segment) bool{
		"everything":        func(shuffle.Segment) bool { return true },
		"the first output":  func(s shuffle.Segment) bool { return s.Output == 0 },
		"the last output":   func(s shuffle.Segment) bool { return s.Output == 1 },
		"a middle segment":  func(s shuffle.Segment) bool { return s.Output == 0 && s.Partition == 1 },
		"an output's final": func(s shuffle.Segment) bool { return s.Partition == 2 },
	} {
		h, source, statuses := twoPlaces(t, false)
		source.omit = omit
		_, err := tryRead(t.Context(), h, statuses, 1, 3)
		assert.ErrorIs(t, err, shuffle.ErrMissing, name)

		for i := range statuses {
			statuses[i].Sizes = nil
		}
		_, err = tryRead(t.Context(), h, statuses, 0, 3)
		assert.ErrorIs(t, err, shuffle.ErrMissing, "%s, where only Bytes show it", name)
	}
}

func TestSourcesErrorThatWrapsEOFIsNotTheEnd(t *testing.T) {
	h, source, statuses := twoPlaces(t, false)
	source.end = &net.OpError{Op: "read", Err: io.EOF}
	err := pullToTheEnd(t, h, statuses)
	assert.NotErrorIs(t, err, io.EOF)
	assert.ErrorIs(t, err, source.end)
	_, kept := errors.AsType[*net.OpError](err)
	assert.True(t, kept)
	assert.NotErrorIs(t, &shuffle.FetchError{Err: source.end}, io.EOF)
}
