package main

import (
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
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// A table is an open CSV file, past its header.
type table struct {
	path         string
	reader       *csv.Reader
	close        func()
	keyColumn    int
	otherColumns row
	rows         int64 // read so far
}

func openTable(ctx context.Context, path, column string, comma delimiter) (*table, error) {
	file, done, err := cli.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	t := &table{path: path, reader: csv.NewReader(cli.Text(file)), close: done}
	t.reader.Comma, t.reader.FieldsPerRecord = rune(comma), -1 // a blank row may have any number
	if err := t.readHeader(column); err != nil {
		done()
		return nil, err
	}
	t.reader.ReuseRecord = true
	return t, nil
}

func (t *table) readHeader(column string) error {
	header, err := t.read()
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
	case t.keyColumn < 0 && len(header) == 1:
		return t.errorf("no column %q in the header %.80q; it must be the first line, and -delimiter is %q", column, header[0], t.reader.Comma)
	case t.keyColumn < 0:
		return t.errorf("no column %q among %.80q; the header must be the first line", column, header)
	case slices.ContainsFunc(header[t.keyColumn+1:], named):
		return t.errorf("more than one column is named %q", column)
	}
	_, t.otherColumns = t.cut(header)
	return nil
}

// write is the table's map task.
func (t *table) write(_ context.Context, _ int, w *shuffle.Writer[string, row]) error {
	for {
		fields, err := t.read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if columns := len(t.otherColumns) + 1; len(fields) != columns {
			return t.errorf("the row has %s, and the header %d", cli.Count(len(fields), "field"), columns)
		}
		t.rows++
		if key, others := t.cut(fields); key != "" {
			if err := w.Write(key, others); err != nil {
				return t.errorf("%w", err)
			}
		}
	}
}

// read returns the next row that is not blank.
func (t *table) read() (row, error) {
	for {
		fields, err := t.reader.Read()
		if malformed, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, fmt.Errorf("%s:%d: %w", t.path, malformed.StartLine, malformed.Err)
		}
		if err != nil || slices.ContainsFunc(fields, filled) {
			return fields, err
		}
	}
}

func filled(field string) bool { return strings.TrimSpace(field) != "" }

// cut takes the key out of a row.
func (t *table) cut(fields row) (key string, others row) {
	key = strings.TrimSpace(fields[t.keyColumn])
	return key, slices.Delete(fields, t.keyColumn, t.keyColumn+1)
}

// errorf returns an error about the row read last.
func (t *table) errorf(format string, args ...any) error {
	line, _ := t.reader.FieldPos(0)
	return fmt.Errorf("%s:%d: %w", t.path, line, fmt.Errorf(format, args...))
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
