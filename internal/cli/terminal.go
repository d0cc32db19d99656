package cli

import (
	"io"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"
)

// Width returns the columns of the terminal that w writes to, or 0 if it writes elsewhere.
func Width(w io.Writer) int {
	file, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return 0
	}
	if columns, _, err := term.GetSize(int(file.Fd())); err == nil && columns > 0 {
		return columns
	}
	return 80
}

// Escape spells out, as Go does, whatever a terminal might obey or hide: controls and invalid UTF-8 among them.
func Escape(text string) string {
	var b strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r != utf8.RuneError && strconv.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		}
		text = text[size:]
	}
	return b.String()
}

// EscapeFor returns Escape if w is a terminal, and otherwise a function that changes nothing.
func EscapeFor(w io.Writer) func(string) string {
	if Width(w) > 0 {
		return Escape
	}
	return func(text string) string { return text }
}
