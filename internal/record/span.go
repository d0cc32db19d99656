package record

import "encoding/binary"

// A Span is where a record lies in a buffer. Start is its key's place, or once it is framed its header's.
type Span struct{ Start, KeyEnd, End, Partition int }

// In returns the span's bytes.
func (s *Span) In(bytes []byte) []byte { return bytes[s.Start:s.End:s.End] }

// Key returns the key of a span that is not framed yet.
func (s *Span) Key(bytes []byte) []byte { return bytes[s.Start:s.KeyEnd:s.KeyEnd] }

// Frame puts each record's header before its key, where MaxHeader bytes must be spare.
func (l Layout) Frame(bytes []byte, spans []Span) {
	for i := range spans {
		s := &spans[i]
		keyLen, valueLen := s.KeyEnd-s.Start, s.End-s.KeyEnd
		switch {
		case l == Pair && keyLen < long && valueLen < long:
			s.Start--
			bytes[s.Start] = byte(keyLen<<4 | valueLen)
		case l == Pair && keyLen < long+1<<7 && valueLen < long+1<<14:
			header, size := quickHeader(uint32(keyLen), uint32(valueLen))
			binary.LittleEndian.PutUint32(bytes[s.Start-4:s.Start], header<<((32-8*size)&31))
			s.Start -= int(size)
		default:
			header := l.AppendHeader(bytes[s.Start-MaxHeader:][:0], keyLen, valueLen)
			s.Start -= len(header)
			copy(bytes[s.Start:], header)
		}
	}
}

// quickHeader returns the header that QuickBounds reads, as the low bytes of a word.
func quickHeader(keyLen, valueLen uint32) (header, size uint32) {
	header, size = min(keyLen, long)<<4|min(valueLen, long), 1
	if keyLen >= long {
		header, size = header|(keyLen-long)<<8, 2
	}
	if rest := valueLen - long; valueLen >= long {
		second := (0x7f - rest) >> 31
		return header | (rest&0x7f|second<<7|rest>>7<<8)<<(8*size&31), size + 1 + second
	}
	return header, size
}
