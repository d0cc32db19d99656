package disk

import "io"

// A Scanner reads a range of a file in order. Short reads share one system call, and long ones are not copied twice.
type Scanner struct {
	file        *File
	offset, end int64 // of what is neither read nor buffered
	buffer      []byte
	buffered    []byte
}

// Scan returns a scanner over the bytes from offset to end. With no buffer it does not read ahead.
func (f *File) Scan(offset, end int64, buffer []byte) Scanner {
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
	if err := s.file.ReadFull(p, s.offset); err != nil {
		return nil, err
	}
	s.offset += int64(len(p))
	return p, nil
}
