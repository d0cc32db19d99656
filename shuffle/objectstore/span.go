package objectstore

import (
	"fmt"
	"io"

	"github.com/sortshuffle/sortshuffle/shuffle"
)

// maxWhole is the size up to which fetching bytes that are not wanted costs less than a second request.
const maxWhole = 256 << 10

// A span is neighbouring partitions of one output. It takes a request for their entries and one for their bytes.
// It belongs to the goroutine that loads it until ready is closed.
type span struct {
	output, from, to int
	buffer           []byte
	ready            chan struct{}

	err   error
	table table
	ahead []byte   // the first of the partitions' bytes
	rest  download // and the others
}

// load fetches the span's entries, and as much of its data as fits in limit bytes with them.
func (s *span) load(status *shuffle.MapStatus, partitions, limit int) error {
	first, entries := entryOffset(s.from), int(tableSize(s.to-s.from))
	s.rest.offset, s.rest.end = first, first+int64(entries)
	whole := s.rest.size-first <= int64(min(limit, maxWhole))
	if whole {
		s.rest.end = s.rest.size
	}
	if err := s.fill(0, limit); err != nil {
		return err
	}
	if s.table = s.buffer[:entries]; !s.table.sound(status.Attempt, s.from, status.Bytes) {
		return fmt.Errorf("%w: the table of %q is damaged between partitions %d and %d", shuffle.ErrCorrupt, s.rest.key, s.from, s.to)
	}
	start, end := tableSize(partitions)+s.table.at(0).offset, tableSize(partitions)+s.table.at(s.to-s.from).offset
	if whole {
		s.ahead = s.buffer[start-first : end-first]
		return nil
	}
	s.rest.offset, s.rest.end = start, end
	err := s.fill(entries, limit)
	s.table, s.ahead = s.buffer[:entries], s.buffer[entries:]
	return err
}

// fill keeps the start of the buffer, and downloads after it until it has limit bytes.
func (s *span) fill(keep, limit int) error {
	size := int(min(int64(keep)+s.rest.end-s.rest.offset, int64(limit)))
	if size > cap(s.buffer) {
		s.buffer = append(make([]byte, 0, min(size+size/4, limit)), s.buffer[:keep]...)
	}
	s.buffer = s.buffer[:size]
	_, err := io.ReadFull(&s.rest, s.buffer[keep:])
	return err
}

func (s *span) Read(p []byte) (int, error) {
	if len(s.ahead) == 0 {
		return s.rest.Read(p)
	}
	n := copy(p, s.ahead)
	s.ahead = s.ahead[n:]
	return n, nil
}
