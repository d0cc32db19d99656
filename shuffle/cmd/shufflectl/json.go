package main

import (
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf16"
	"unicode/utf8"
)

// appendJSON appends a field of a row of Spark's. Package json would refuse NaN, replace invalid UTF-8, and pass some controls through.
func appendJSON(dst []byte, field any) []byte {
	switch v := field.(type) {
	case nil:
		return append(dst, "null"...)
	case string:
		return appendString(dst, v)
	case []byte:
		return appendBytes(dst, v)
	case float32:
		return appendFloat(dst, float64(v), 32)
	case float64:
		return appendFloat(dst, v, 64)
	case time.Time:
		return appendTime(dst, v)
	case fmt.Stringer: // a decimal
		return appendString(dst, v.String())
	default: // a bool or an integer
		return fmt.Append(dst, v)
	}
}

func appendBytes(dst, v []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, `{"base64":"`...), v), `"}`...)
}

func appendTime(dst []byte, v time.Time) []byte {
	if _, offset := v.Zone(); offset%60 != 0 { // RFC 3339 would drop its seconds, and so name another instant
		v = v.UTC()
	}
	return append(v.AppendFormat(append(dst, '"'), time.RFC3339Nano), '"')
}

func appendFloat(dst []byte, v float64, bits int) []byte {
	switch {
	case math.IsNaN(v):
		return append(dst, `"NaN"`...)
	case math.IsInf(v, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(v, -1):
		return append(dst, `"-Infinity"`...)
	}
	return strconv.AppendFloat(dst, v, 'g', -1, bits)
}

func appendString(dst []byte, text string) []byte {
	plain := 0
	for plain < len(text) && needsNoEscape(text[plain]) {
		plain++
	}
	if !utf8.ValidString(text[plain:]) {
		return appendBytes(dst, []byte(text))
	}
	dst = append(append(dst, '"'), text[:plain]...)
	for _, r := range text[plain:] {
		switch r {
		case '"', '\\':
			dst = append(dst, '\\', byte(r))
		case '\n':
			dst = append(dst, `\n`...)
		case '\t':
			dst = append(dst, `\t`...)
		default:
			dst = appendVisible(dst, r)
		}
	}
	return append(dst, '"')
}

func needsNoEscape(c byte) bool { return c >= ' ' && c <= '~' && c != '"' && c != '\\' }

// appendVisible escapes a character of a JSON string if a terminal might obey or hide it.
func appendVisible(dst []byte, r rune) []byte {
	if strconv.IsGraphic(r) {
		return utf8.AppendRune(dst, r)
	}
	for _, unit := range utf16.AppendRune(nil, r) {
		dst = fmt.Appendf(dst, `\u%04x`, unit)
	}
	return dst
}

// shorten cuts text down to so many characters, and marks the cut.
func shorten(text string, most int) string {
	if utf8.RuneCountInString(text) <= most {
		return text
	}
	return fmt.Sprintf("%.*s…", most-1, text)
}
