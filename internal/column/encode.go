package column

import (
	"encoding/binary"
	"slices"

	"github.com/sortshuffle/sortshuffle/internal/record"
)

const (
	// pageRows is the most rows of a page. Each page has its own packings and dictionaries.
	pageRows = 1 << 10
	// maxWithoutCodes is the width up to which numbers are not worth a try at a dictionary.
	maxWithoutCodes = 16
)

// An Encoder turns blocks of rows into pages and text. It is for one goroutine.
type Encoder struct {
	// Text is the texts of the last block, column by column, for a compressor.
	Text []byte

	pages        []byte
	columns      []column // of the keys or of the values, whichever are being parsed
	parser       parser
	dictionary   dictionary
	keys, values []cursor
	split        record.Batch
	spans        [record.BatchSize]record.Span
	parsed       [pageRows]int64
	codes        [pageRows]int64
}

// NewEncoder returns an encoder, which serves any schema.
func NewEncoder() *Encoder {
	e := new(Encoder)
	e.parser.vector = func(_, n int) []int64 { return e.parsed[:n] }
	e.parser.emit = e.appendColumn
	e.split.Spans = e.spans[:]
	return e
}

// Append appends the pages of some whole records, framed as record.Pair, and leaves their texts in Text.
// It reports false if they are not exactly as the schema's serializers write them.
func (e *Encoder) Append(dst []byte, s *Schema, framed []byte) (_ []byte, ok bool) {
	e.pages = appendColumns(appendColumns(dst, s.Key.columns), s.Value.columns)
	e.Text, e.parser.rows = e.Text[:0], framed
	ok = true
	for at := 0; ok && at < len(framed); {
		at = e.splitPage(framed, at)
		e.pages = binary.AppendUvarint(e.pages, uint64(len(e.keys)))
		ok = len(e.keys) > 0 && e.appendSide(s.Key, e.keys) && e.appendSide(s.Value, e.values)
	}
	dst = e.pages
	e.pages, e.parser.rows, e.split.Bytes = nil, nil, nil
	return dst, ok
}

func appendColumns(dst []byte, columns []column) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(columns)))
	for _, c := range columns {
		dst = append(dst, byte(c.kind))
		if c.kind == optional {
			dst = binary.AppendUvarint(dst, uint64(c.nested))
		}
	}
	return dst
}

// splitPage finds the keys and values of the page that starts at an offset, and returns where it ends.
func (e *Encoder) splitPage(framed []byte, at int) int {
	e.keys, e.values = e.keys[:0], e.values[:0]
	for range pageRows / record.BatchSize {
		rest := record.Pair.Split(&e.split, framed[at:], 0)
		e.keys, e.values = appendCursors(e.keys, e.split.Spans, at, false), appendCursors(e.values, e.split.Spans, at, true)
		at = len(framed) - len(rest)
	}
	return at
}

// appendCursors appends a cursor at the key or the value of each span, whose batch starts at an offset.
func appendCursors(cursors []cursor, spans []record.Span, offset int, ofValues bool) []cursor {
	cursors = slices.Grow(cursors, len(spans))
	added := cursors[len(cursors):][:len(spans)]
	for i := range spans {
		start, end := spans[i].Start, spans[i].KeyEnd
		if ofValues {
			start, end = spans[i].Value, spans[i].End
		}
		added[i] = cursor{uint32(offset + start), uint32(offset + end)}
	}
	return cursors[:len(cursors)+len(spans)]
}

func (e *Encoder) appendSide(t *Type, cursors []cursor) bool {
	e.columns = t.columns
	return e.parser.parseAll(t, cursors)
}

func (e *Encoder) appendColumn(i int, vector []int64) {
	codes := e.codes[:len(vector)]
	switch k := e.columns[i].kind; {
	case k.isText() && e.dictionary.encodeTexts(codes, vector, e.parser.rows):
		e.appendEntryCount()
		e.appendTexts(e.dictionary.entries)
		e.appendCodes(codes)
	case k.isText():
		e.pages = append(e.pages, 0)
		e.appendTexts(vector)
	case k == optional:
		count := countPresent(vector)
		e.appendNumbers(codes, vector)
		e.pages = binary.AppendUvarint(e.pages, uint64(count))
	default:
		e.appendNumbers(codes, vector)
	}
}

func (e *Encoder) appendNumbers(codes, vector []int64) {
	p := packingOf(vector)
	if p.width <= maxWithoutCodes || !e.dictionary.encodeNumbers(codes, vector) {
		e.pages = p.append(append(e.pages, 0), vector)
		return
	}
	e.appendEntryCount()
	e.pages = p.append(e.pages, e.dictionary.entries)
	e.appendCodes(codes)
}

func (e *Encoder) appendEntryCount() {
	e.pages = binary.AppendUvarint(e.pages, uint64(len(e.dictionary.entries)))
}

func (e *Encoder) appendCodes(codes []int64) {
	if len(codes) > 0 {
		e.pages = packing{width: widthOf(uint64(len(e.dictionary.entries) - 1))}.append(e.pages, codes)
	}
}

// appendTexts adds texts to Text, and their size and lengths to the page. It leaves their lengths in the vector.
func (e *Encoder) appendTexts(vector []int64) {
	text := appendTexts(e.Text, vector, e.parser.rows)
	for i, p := range vector {
		vector[i] = int64(length(p))
	}
	e.pages = binary.AppendUvarint(e.pages, uint64(len(text)-len(e.Text)))
	e.pages = packingOf(vector).append(e.pages, vector)
	e.Text = text
}
