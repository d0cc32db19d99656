package record

import (
	"encoding/binary"
	"slices"

	"github.com/sortshuffle/sortshuffle/internal/fault"
)

const (
	// MaxHeader is the most bytes that come before a record's key.
	MaxHeader = 1 + 2*binary.MaxVarintLen32

	long = 15 // a length in the token that says a uvarint follows
)

// A Layout is a kind of header, which the key's and then the value's bytes follow.
type Layout uint8

const (
	// Pair is the native layout. A token holds the key's length in its high four bits and the value's
	// in its low four. 15 means that the rest of that length follows as a uvarint, the key's first.
	Pair Layout = iota
	// Sized is a big-endian int32 length and a key, with no value.
	Sized
)

// AppendHeader appends the header of a record.
func (l Layout) AppendHeader(dst []byte, keyLen, valueLen int) []byte {
	if l == Sized {
		return binary.BigEndian.AppendUint32(dst, uint32(keyLen))
	}
	dst = append(dst, byte(min(keyLen, long)<<4|min(valueLen, long)))
	if keyLen >= long {
		dst = binary.AppendUvarint(dst, uint64(keyLen-long))
	}
	if valueLen >= long {
		dst = binary.AppendUvarint(dst, uint64(valueLen-long))
	}
	return dst
}

// Bounds parses the header at the start of b, and returns where the key, the value and the next record start.
// All three are zero if b ends inside the header.
func (l Layout) Bounds(b []byte) (key, value, end int, err error) {
	var lengths [2]uint64
	switch {
	case l == Sized && len(b) >= 4:
		key, lengths[0] = 4, uint64(binary.BigEndian.Uint32(b))
	case l == Pair && len(b) >= 1:
		key, lengths = 1, [2]uint64{uint64(b[0] >> 4), uint64(b[0] & long)}
		for i := range lengths {
			if lengths[i] < long {
				continue
			}
			rest, n := binary.Uvarint(b[key:min(len(b), key+binary.MaxVarintLen32)])
			if n == 0 && len(b) < key+binary.MaxVarintLen32 {
				return 0, 0, 0, nil
			}
			if n == 0 {
				return 0, 0, 0, fault.Corrupt("a record's length does not end")
			}
			key, lengths[i] = key+n, long+rest
		}
	}
	if size := lengths[0] + lengths[1]; size > MaxSize {
		return 0, 0, 0, fault.Corrupt("a record claims %d bytes", size)
	}
	return key, key + int(lengths[0]), key + int(lengths[0]+lengths[1]), nil
}

// Split makes a batch of the whole records at the start of framed, as many as its spans have room for.
// It returns the bytes that follow them. It stops before a malformed header, for which Bounds has the error.
func (l Layout) Split(b *Batch, framed []byte, partition int) (rest []byte) {
	spans, count, at := b.Spans[:cap(b.Spans)], 0, 0
	for count < len(spans) {
		if l == Pair {
			var n int
			n, at = splitShort(spans[count:], framed, at, partition)
			if count += n; count == len(spans) {
				break
			}
		}
		key, value, end, _ := l.Bounds(framed[at:])
		if end == 0 || end > len(framed)-at {
			break
		}
		spans[count] = Span{Start: at + key, KeyEnd: at + value, Value: at + value, End: at + end, Partition: partition}
		count++
		at += end
	}
	b.Bytes, b.Spans = framed, spans[:count]
	return framed[at:]
}

// EachBatch splits some whole framed records into batch, and calls f each time.
func (l Layout) EachBatch(batch *Batch, framed []byte, partition int, f func(*Batch) error) error {
	batch.Spans = slices.Grow(batch.Spans[:0], BatchSize)
	for len(framed) > 0 {
		if framed = l.Split(batch, framed, partition); len(batch.Spans) == 0 {
			return fault.Corrupt("a record is cut short")
		}
		if err := f(batch); err != nil {
			return err
		}
	}
	return nil
}

// splitShort is Pair.Split from an offset on, for the usual records: those with a key below 143 bytes
// and a value below 16 KiB, whose headers it reads as one word. It returns how many it found, and where they end.
//
// It parses only a header that differs from the last. Where records are alike, the processor then
// goes on to the next one without waiting for this one's header to load.
func splitShort(spans []Span, framed []byte, at, partition int) (count, end int) {
	var header, keyLen, valueLen int
	last, mask := uint32(1), uint32(0) // which no header matches
	for i := range spans {
		if at > len(framed)-4 {
			return i, at
		}
		if word := binary.LittleEndian.Uint32(framed[at:]); word&mask != last {
			rest, unusual := word, uint32(0)
			header, keyLen, valueLen = 1, int(word>>4&long), int(word&long)
			if keyLen == long {
				rest >>= 8
				header, keyLen, unusual = 2, long+int(rest&0x7f), rest&0x80
			}
			if valueLen == long {
				second := rest >> 15 & 1 // without a branch: lengths on both sides of 143 mix in real data
				header += 1 + int(second)
				valueLen = long + int(rest>>8&0x7f|rest>>9&0x3f80&-second)
				unusual |= rest >> 23 & second
			}
			if unusual != 0 {
				return i, at
			}
			mask = uint32(FirstBytes(header)[0])
			last = word & mask
		}
		start := at + header
		next := start + keyLen + valueLen
		if next > len(framed) {
			return i, at
		}
		s := &spans[i]
		s.Start, s.KeyEnd, s.Value, s.End, s.Partition = start, start+keyLen, start+keyLen, next, partition
		at = next
	}
	return len(spans), at
}

// Frame puts each record's header before its key, in a batch from a Builder.
func (l Layout) Frame(b *Batch) {
	bytes, spans := b.Bytes, b.Spans
	for i := range spans {
		s := &spans[i]
		keyLen, valueLen := s.KeyEnd-s.Start, s.End-s.KeyEnd
		switch {
		case l == Pair && keyLen < long && valueLen < long:
			s.Header = s.Start - 1
			bytes[s.Header] = byte(keyLen<<4 | valueLen)
		case l == Pair && keyLen < long+1<<7 && valueLen < long+1<<14:
			header, size := shortHeader(uint32(keyLen), uint32(valueLen))
			binary.LittleEndian.PutUint32(bytes[s.Start-4:s.Start], header<<((32-8*size)&31))
			s.Header = s.Start - int(size)
		default:
			header := l.AppendHeader(bytes[s.Start-MaxHeader:][:0], keyLen, valueLen)
			s.Header = s.Start - len(header)
			copy(bytes[s.Header:], header)
		}
	}
}

// shortHeader returns the header that splitShort reads, as the low bytes of a word.
func shortHeader(keyLen, valueLen uint32) (header, size uint32) {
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
