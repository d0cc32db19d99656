package remote

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// A sender writes an answer's messages, and gives up on a client that stops taking them.
type sender struct {
	w       http.ResponseWriter
	chain   chain
	timeout time.Duration
	room    int64  // how much of the answer's declared length is left for messages
	pending []byte // whole messages, so that small ones share a write
}

// message sends a message, and reads its checked body, if it has one, from body.
func (s *sender) message(f message, body io.Reader) error {
	const enough = 64 << 10
	if len(s.pending) >= enough {
		if err := s.flush(); err != nil {
			return err
		}
	}
	start, size := len(s.pending), headerSize+f.checked()
	grown := slices.Grow(s.pending, size)[:start+size]
	if _, err := io.ReadFull(body, grown[start+headerSize:]); err != nil {
		return err
	}
	s.chain.writeHeader(grown[start:], f)
	s.pending = grown
	s.room -= int64(size)
	return nil
}

// failure sends an error, with as much of its text as there is room for.
func (s *sender) failure(err error) error {
	if s.room < headerSize {
		return err
	}
	text := failureText(err)
	f := message{kind: kindFailed, length: min(int64(len(text)), s.room-headerSize)}
	switch {
	case errors.Is(err, shuffle.ErrMissing), errors.Is(err, shuffle.ErrClosed):
		f.kind = kindMissing
	case errors.Is(err, shuffle.ErrCorrupt):
		f.kind = kindCorrupt
	}
	return s.message(f, strings.NewReader(text))
}

func failureText(err error) string {
	text := err.Error()
	return text[:min(len(text), maxBody)]
}

// checked sends a segment, which is next in data, in messages whose checks cover it.
func (s *sender) checked(segment index.Segment, data io.Reader) error {
	for left := segment.Length; left > 0; left -= maxBody {
		if err := s.message(message{kindData, segment.Partition, left}, data); err != nil {
			return err
		}
	}
	return nil
}

// bulk sends a segment straight from its file.
func (s *sender) bulk(segment index.Segment, file *os.File) error {
	if err := s.message(message{kindBulk, segment.Partition, segment.Length}, nil); err != nil {
		return err
	}
	if err := s.bulkBody(segment, file); err != nil {
		s.room = 0 // a message would pass for the rest of the body
		return err
	}
	s.room -= segment.Length
	return nil
}

func (s *sender) bulkBody(segment index.Segment, file *os.File) error {
	const piece = 1 << 20
	if err := s.flush(); err != nil {
		return err
	}
	_, err := file.Seek(segment.Offset, io.SeekStart)
	for left := segment.Length; left > 0 && err == nil; left -= piece {
		s.extendDeadline()
		_, err = io.CopyN(s.w, file, min(left, piece))
	}
	if err == io.EOF { //nolint:errorlint // CopyN's is bare
		return fmt.Errorf("%w: %s ends early", shuffle.ErrCorrupt, file.Name())
	}
	return err
}

func (s *sender) flush() error {
	s.extendDeadline()
	_, err := s.w.Write(s.pending)
	s.pending = s.pending[:0]
	return err
}

func (s *sender) extendDeadline() {
	_ = http.NewResponseController(s.w).SetWriteDeadline(time.Now().Add(s.timeout)) // some middleware has no deadlines
}
