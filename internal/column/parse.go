package column

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/internal/row"
)

// A Splitter makes vectors of keys or values that come as rows. It is for one goroutine.
type Splitter struct {
	t       *Type
	parser  parser
	parsed  Vectors
	storage []int64
	cursors []cursor
}

// NewSplitter returns a splitter of one type's encodings.
func NewSplitter(t *Type) *Splitter {
	s := &Splitter{t: t, parsed: Vectors{columns: t.columns, vectors: make([][]int64, len(t.columns))}}
	s.parser.vector = func(i, n int) []int64 { return s.storage[i*len(s.cursors):][:n] }
	s.parser.emit = func(i int, vector []int64) { s.parsed.vectors[i] = vector }
	return s
}

// Split returns the vectors of the keys or of the values of some rows, or nil if any of them is unusual.
func (s *Splitter) Split(rows []byte, spans []record.Span, ofValues bool) *Vectors {
	s.storage = slices.Grow(s.storage[:0], len(spans)*len(s.t.columns))
	s.storage = s.storage[:cap(s.storage)]
	s.parser.rows, s.parsed.text = rows, rows
	s.cursors = slices.Grow(s.cursors[:0], len(spans))[:len(spans)]
	for i := range spans {
		start, end := spans[i].Side(ofValues)
		s.cursors[i] = cursor{uint32(start), uint32(end)}
	}
	if !s.parser.parseAll(s.t, s.cursors) {
		return nil
	}
	return &s.parsed
}

// Forget drops the last rows.
func (s *Splitter) Forget() { s.parser.rows, s.parsed.text = nil, nil }

// A parser takes columns out of rows. Its loops go across the rows, whose fields do not wait for one another.
type parser struct {
	rows []byte
	// vector lends the memory for a column's n values, and emit gets them. Columns come in their order.
	vector func(i, n int) []int64
	emit   func(i int, vector []int64)
	nested [maxNesting]selection
}

// parseAll parses a key or a value at each cursor, and reports whether those are exactly as the type writes them.
func (p *parser) parseAll(t *Type, cursors []cursor) bool {
	return p.parse(t, 0, len(t.columns), cursors, 0) && !slices.ContainsFunc(cursors, func(c cursor) bool { return c.at != c.end })
}

func (p *parser) parse(t *Type, from, to int, cursors []cursor, depth int) bool {
	for i := from; i < to; i++ {
		c, vector := t.columns[i], p.vector(i, len(cursors))
		if !parseColumn(c.kind, t.measurer(i), p.rows, cursors, vector) {
			return false
		}
		if c.kind != optional {
			p.emit(i, vector)
			continue
		}
		selected := p.nested[depth].gather(cursors, vector)
		p.emit(i, vector)
		if !p.parse(t, i+1, i+1+c.nested, selected, depth+1) {
			return false
		}
		p.nested[depth].scatter(cursors)
		i += c.nested
	}
	return true
}

// parseColumn may move a cursor past its end, but not past the end of the rows.
func parseColumn(k kind, program *row.Program, rows []byte, cursors []cursor, vector []int64) bool {
	switch k {
	case signed:
		return parseIntegers(row.Signed, rows, cursors, vector)
	case unsigned, optional:
		return parseIntegers(row.Unsigned, rows, cursors, vector)
	case fourBytes:
		return parseFixed(4, rows, cursors, vector)
	case eightBytes:
		return parseFixed(8, rows, cursors, vector)
	case terminated:
		return parseTerminated(rows, cursors, vector)
	case counted:
		return parseIntegers(row.Unsigned, rows, cursors, vector) && locateCounted(cursors, vector)
	}
	return parseOpaque(program, rows, cursors, vector)
}

func parseIntegers(tags *row.Tags, rows []byte, cursors []cursor, vector []int64) bool {
	for i := 0; ; i++ {
		i += parseWholeWords(tags, rows, cursors[i:], vector[i:])
		if i == len(cursors) {
			return true
		}
		var size int
		if vector[i], size = tags.Read(rows[cursors[i].at:], row.Ascending); size == row.Malformed {
			return false
		}
		cursors[i].at += uint32(size)
	}
}

// parseWholeWords stops at an integer that is malformed or near the end of the rows, and returns how many it took.
// It has no branch on an integer's size, which a predictor could not guess.
func parseWholeWords(tags *row.Tags, rows []byte, cursors []cursor, vector []int64) int {
	vector = vector[:len(cursors)]
	base, last := unsafe.Pointer(unsafe.SliceData(rows)), len(rows)-row.MaxIntSize
	for i := range cursors {
		at := cursors[i].at
		if int(at) > last {
			return i
		}
		encoded := (*[row.MaxIntSize]byte)(unsafe.Add(base, at))
		tag := &tags[encoded[0]]
		v, valid := tag.Value(binary.BigEndian.Uint64(encoded[1:]))
		if !valid {
			return i
		}
		vector[i], cursors[i].at = v, at+uint32(tag.Size)
	}
	return len(cursors)
}

func parseFixed(size int, rows []byte, cursors []cursor, vector []int64) bool {
	for i := range cursors {
		rest := rows[cursors[i].at:]
		switch {
		case len(rest) < size:
			return false
		case size == 4:
			vector[i] = int64(binary.BigEndian.Uint32(rest))
		default:
			vector[i] = int64(binary.BigEndian.Uint64(rest))
		}
		cursors[i].at += uint32(size)
	}
	return true
}

// parseTerminated takes texts without a call for as long as they are short, as they often are in all of a column.
func parseTerminated(rows []byte, cursors []cursor, vector []int64) bool {
	for i := parseShort(rows, cursors, vector); i < len(cursors); i++ {
		start := int(cursors[i].at)
		end := start + bytes.IndexByte(rows[start:], 0)
		next := end + len(row.Terminator)
		if end < start || next > int(cursors[i].end) || rows[end+1] != row.Terminator[1] {
			return false
		}
		vector[i], cursors[i].at = place(start, end), uint32(next)
	}
	return true
}

// parseShort stops at a text of eight bytes or more, or one that is unusual, and returns how many it took.
func parseShort(rows []byte, cursors []cursor, vector []int64) int {
	vector = vector[:len(cursors)]
	base, last := unsafe.Pointer(unsafe.SliceData(rows)), len(rows)-16
	for i := range cursors {
		start := int(cursors[i].at)
		if start > last {
			return i
		}
		next := (*[16]byte)(unsafe.Add(base, start))
		zeros := row.Zeros(binary.LittleEndian.Uint64(next[:]))
		if zeros == 0 {
			return i
		}
		n := bits.TrailingZeros64(zeros) >> 3 & 7
		if next[n+1] != row.Terminator[1] {
			return i
		}
		vector[i], cursors[i].at = place(start, start+n), uint32(start+n+len(row.Terminator))
	}
	return len(cursors)
}

// locateCounted turns the counts that the cursors have just passed into the places of their texts.
func locateCounted(cursors []cursor, vector []int64) bool {
	for i, c := range cursors {
		size := vector[i] - 1
		if size < 0 || size > int64(c.end)-int64(c.at) {
			return false
		}
		cursors[i].at += uint32(size)
		vector[i] = place(int(c.at), int(cursors[i].at))
	}
	return true
}

func parseOpaque(program *row.Program, rows []byte, cursors []cursor, vector []int64) bool {
	for i, c := range cursors {
		if c.at > c.end {
			return false
		}
		size := int(c.end - c.at)
		if program != nil {
			size = program.Measure(rows[c.at:c.end])
		}
		if size == row.Malformed {
			return false
		}
		vector[i] = place(int(c.at), int(c.at)+size)
		cursors[i].at += uint32(size)
	}
	return true
}
