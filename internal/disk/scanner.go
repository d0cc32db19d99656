package disk

import (
	"context"
	"hash"
	"io"
)

// A Scanner reads a range of a file in order. Short reads share one system call, and long ones are not copied twice.
type Scanner struct {
	file        io.ReaderAt
	offset, end int64 // of what is neither read nor buffered
	buffer      []byte
	buffered    []byte
}

// Scan returns a scanner over the bytes from offset to end. With no buffer it does not read ahead.
func Scan(f io.ReaderAt, offset, end int64, buffer []byte) Scanner {
	return Scanner{file: f, offset: offset, end: end, buffer: buffer}
}

// Offset returns the place of the next byte.
func (s *Scanner) Offset() int64 { return s.offset - int64(len(s.buffered)) }

// SkipTo moves forward to an offset.
func (s *Scanner) SkipTo(offset int64) {
	if offset >= s.offset {
		s.offset, s.buffered = offset, nil
		return
	}
	s.buffered = s.buffered[offset-s.Offset():]
}

func (s *Scanner) Read(p []byte) (int, error) {
	const long = 8 << 10 // copying this much costs as much as a system call
	if len(s.buffered) == 0 && len(p) >= min(long, len(s.buffer)) {
		read, err := s.read(p)
		return len(read), err
	}
	if err := s.fill(); err != nil {
		return 0, err
	}
	n := copy(p, s.buffered)
	s.buffered = s.buffered[n:]
	return n, nil
}

// ReadByte needs a buffer.
func (s *Scanner) ReadByte() (byte, error) {
	if err := s.fill(); err != nil {
		return 0, err
	}
	b := s.buffered[0]
	s.buffered = s.buffered[1:]
	return b, nil
}

// Sum returns the checksum of the next n bytes. It needs a buffer.
func (s *Scanner) Sum(sum hash.Hash32, n int64) (uint32, error) {
	sum.Reset()
	for n > 0 {
		if err := s.fill(); err != nil {
			return 0, err
		}
		taken := min(n, int64(len(s.buffered)))
		sum.Write(s.buffered[:taken])
		s.buffered, n = s.buffered[taken:], n-taken
	}
	return sum.Sum32(), nil
}

func (s *Scanner) fill() (err error) {
	if len(s.buffered) == 0 {
		s.buffered, err = s.read(s.buffer)
	}
	return err
}

func (s *Scanner) read(p []byte) ([]byte, error) {
	if s.offset >= s.end {
		return nil, io.EOF
	}
	p = p[:min(int64(len(p)), s.end-s.offset)]
	if _, err := s.file.ReadAt(p, s.offset); err != nil {
		return nil, err
	}
	s.offset += int64(len(p))
	return p, nil
}

// Until returns a file whose reads fail once a context has ended.
func Until(ctx context.Context, file io.ReaderAt) io.ReaderAt { return &cancellable{ctx, file} }

type cancellable struct {
	ctx  context.Context
	file io.ReaderAt
}

func (c *cancellable) ReadAt(p []byte, offset int64) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.file.ReadAt(p, offset)
}
