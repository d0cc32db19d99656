package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sortshuffle/sortshuffle/internal/cli"
	"github.com/sortshuffle/sortshuffle/internal/textfile"
)

// A table is an open CSV file, past its header.
type table struct {
	path         string
	reader       *csv.Reader
	unparsed     bytes.Buffer // what the reader has read, from the next row on
	line         int          // of the row read last
	close        func()
	keyColumn    int
	otherColumns []string
	rows         int64 // read so far
}

func openTable(ctx context.Context, path, column string, comma delimiter) (*table, error) {
	file, done, err := textfile.Whole(path).Open(ctx)
	if err != nil {
		return nil, err
	}
	t, text := &table{path: path, close: done}, bufio.NewReaderSize(file, 64<<10)
	start, _ := text.Peek(text.Size())
	separator, line := findHeader(start, column, rune(comma))
	t.reader = newReader(io.TeeReader(text, &t.unparsed), separator, false)
	if err := t.readHeader(column, line); err != nil {
		done()
		return nil, err
	}
	return t, nil
}

func newReader(text io.Reader, separator rune, lazyQuotes bool) *csv.Reader {
	r := csv.NewReader(text)
	r.Comma, r.LazyQuotes, r.FieldsPerRecord = separator, lazyQuotes, -1 // a title or a blank row may have any number
	return r
}

// findHeader returns the first line that has the column under any of the usual separators, or zero.
func findHeader(start []byte, column string, given rune) (separator rune, line int) {
	for text := range bytes.Lines(start) {
		line++
		for _, separator := range []rune{given, ',', ';', '\t', '|'} {
			names, _ := newReader(bytes.NewReader(text), separator, true).Read()
			if slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), column) }) {
				return separator, line
			}
		}
	}
	return given, 0
}

func (t *table) readHeader(column string, line int) error {
	header, err := t.read()
	for err == nil && t.line < line {
		header, err = t.read()
	}
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%s:1: the file is empty, and needs a header", t.path)
	} else if err != nil {
		return err
	}
	for i, name := range header {
		header[i] = strings.TrimSpace(name)
	}
	exact := slices.Contains(header, column)
	named := func(name string) bool { return name == column || !exact && strings.EqualFold(name, column) }
	switch t.keyColumn = slices.IndexFunc(header, named); {
	case slices.ContainsFunc(header, func(name string) bool { return strings.Contains(name, "\r") }):
		return t.errorf("lines end in a bare carriage return; save the file with LF or CRLF")
	case t.keyColumn < 0:
		return t.errorf("no column %q among %.80q, or in a row below", column, header)
	case slices.ContainsFunc(header[t.keyColumn+1:], named):
		return t.errorf("more than one column is named %q", column)
	}
	t.otherColumns = t.cut(header).Fields
	return nil
}

// all yields the rows that have a key. It is one stream, since a quoted field may hold line ends.
func (t *table) all(yield func(row, error) bool) {
	for fields, err := t.read(); !errors.Is(err, io.EOF); fields, err = t.read() {
		if columns := len(t.otherColumns) + 1; err == nil && len(fields) != columns {
			err = t.errorf("the row has %s, and the header %d", cli.Count(len(fields), "field"), columns)
		}
		if err != nil {
			yield(row{}, err)
			return
		}
		t.rows++
		if r := t.cut(fields); r.Key != "" && !yield(r, nil) {
			return
		}
	}
}

// read returns the next row that is not blank. Only one with a quote inside a field, as in 27" screen, is read
// with lazy quotes, since those would let a quote that is never closed swallow the rows below.
func (t *table) read() (fields []string, err error) {
	for err == nil && !slices.ContainsFunc(fields, filled) {
		start := t.reader.InputOffset()
		fields, err = t.reader.Read()
		text := t.unparsed.Next(int(t.reader.InputOffset() - start))
		if malformed, ok := errors.AsType[*csv.ParseError](err); ok {
			t.line, err = malformed.StartLine, malformed.Err
			if !errors.Is(err, csv.ErrBareQuote) {
				return nil, t.errorf("%w", err)
			}
			fields, err = newReader(bytes.NewReader(text), t.reader.Comma, true).Read()
		} else if err == nil {
			t.line, _ = t.reader.FieldPos(0)
		}
	}
	return fields, err
}

func filled(field string) bool { return strings.TrimSpace(field) != "" }

// cut takes the key out of some fields.
func (t *table) cut(fields []string) row {
	key := strings.TrimSpace(fields[t.keyColumn])
	return row{key, slices.Delete(fields, t.keyColumn, t.keyColumn+1)}
}

// errorf returns an error about the row read last.
func (t *table) errorf(format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", t.path, t.line, fmt.Errorf(format, args...))
}

// A delimiter is the character between fields, as a flag.
type delimiter rune

func (d delimiter) String() string { return strconv.QuoteRune(rune(d)) }

func (d *delimiter) Set(text string) error {
	if text == "tab" || text == `\t` {
		text = "\t"
	}
	r, size := utf8.DecodeRuneInString(text)
	if size != len(text) || strings.ContainsRune("\"\r\n\uFFFD", r) {
		return errors.New("want one character, which is neither a quote nor a line end")
	}
	*d = delimiter(r)
	return nil
}
