package column

import (
	"encoding/binary"
	"sync"

	"github.com/sortshuffle/sortshuffle/internal/record"
)

const (
	// PageRows is the most rows of a page. Each page has its own packings and dictionaries.
	PageRows = 1 << 10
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
	keys, values []cursor // of a page, in cursors
	cursors      [2][PageRows]cursor
	split        record.Batch
	spans        [record.BatchSize]record.Span
	parsed       [PageRows]int64
	codes        [PageRows]int64
	runs         []run            // of those rows
	present      [PageRows]uint32 // the rows of a table in which a column is not null
}

// encoders are in use only while some blocks are encoded, so there is about one for each core.
var encoders = sync.Pool{New: func() any { return newEncoder() }}

// BorrowEncoder returns an encoder, which serves any schema, until its Return.
func BorrowEncoder() *Encoder {
	e, _ := encoders.Get().(*Encoder)
	return e
}

// Return ends the use of a borrowed encoder.
func (e *Encoder) Return() { encoders.Put(e) }

func newEncoder() *Encoder {
	e := new(Encoder)
	e.parser.vector = func(_, n int) []int64 { return e.parsed[:n] }
	e.parser.emit = func(i int, vector []int64) { e.appendColumn(e.columns[i].kind, vector, e.parser.rows) }
	e.split.Spans = e.spans[:]
	return e
}

// Append appends the pages of some whole records, framed as record.Pair, and leaves their texts in Text.
// It reports false if they are not exactly as the schema's serializers write them.
func (e *Encoder) Append(dst []byte, s *Schema, framed []byte) (_ []byte, ok bool) {
	e.begin(dst, s)
	e.parser.rows = framed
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

func (e *Encoder) begin(dst []byte, s *Schema) {
	e.pages, e.Text = appendColumns(appendColumns(dst, s.Key.columns), s.Value.columns), e.Text[:0]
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
	e.keys, e.values = e.cursors[0][:0], e.cursors[1][:0]
	for range PageRows / record.BatchSize {
		rest := record.Pair.Split(&e.split, framed[at:], 0)
		rows, spans := len(e.keys), e.split.Spans
		e.keys, e.values = e.keys[:rows+len(spans)], e.values[:rows+len(spans)]
		setCursors(e.keys[rows:], e.values[rows:], spans, at)
		at = len(framed) - len(rest)
	}
	return at
}

// setCursors sets a cursor at the key and one at the value of each span, whose batch starts at an offset.
func setCursors(keys, values []cursor, spans []record.Span, offset int) {
	keys, values = keys[:len(spans)], values[:len(spans)]
	for i := range spans {
		s := &spans[i]
		keys[i] = cursor{uint32(offset + s.Start), uint32(offset + s.KeyEnd)}
		values[i] = cursor{uint32(offset + s.Value), uint32(offset + s.End)}
	}
}

func (e *Encoder) appendSide(t *Type, cursors []cursor) bool {
	e.columns = t.columns
	return e.parser.parseAll(t, cursors)
}

// appendColumn adds a vector to the page, and spoils it. Its texts, if it has any, lie in text.
func (e *Encoder) appendColumn(k kind, vector []int64, text []byte) {
	codes := e.codes[:len(vector)]
	switch {
	case k.isText() && e.dictionary.encodeTexts(codes, vector, text):
		e.appendCoded(codes, e.dictionary.entries, text)
	case k.isText():
		e.pages = append(e.pages, 0)
		e.appendTexts(vector, text)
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
	entries := e.dictionary.entries
	e.pages = p.append(binary.AppendUvarint(e.pages, uint64(len(entries))), entries)
	e.appendCodes(codes, len(entries))
}

// appendCoded adds a dictionary of texts and its codes, and spoils both.
func (e *Encoder) appendCoded(codes, entries []int64, text []byte) {
	e.pages = binary.AppendUvarint(e.pages, uint64(len(entries)))
	e.appendTexts(entries, text)
	e.appendCodes(codes, len(entries))
}

func (e *Encoder) appendCodes(codes []int64, entries int) {
	if len(codes) > 0 {
		e.pages = packing{width: widthOf(uint64(entries - 1))}.append(e.pages, codes)
	}
}

// appendTexts adds texts to Text, and their size and lengths to the page. It leaves their lengths in the vector.
func (e *Encoder) appendTexts(vector []int64, from []byte) {
	text := appendTexts(e.Text, vector, from)
	for i, p := range vector {
		vector[i] = int64(length(p))
	}
	e.pages = binary.AppendUvarint(e.pages, uint64(len(text)-len(e.Text)))
	e.pages = packingOf(vector).append(e.pages, vector)
	e.Text = text
}
