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

// appendJSON appends a decoded field. Package json would refuse NaN, replace invalid UTF-8, and pass some controls through.
func appendJSON(dst []byte, field any) []byte {
	switch v := field.(type) {
	case nil, struct{}:
		return append(dst, "null"...)
	case string:
		return appendString(dst, v)
	case []byte:
		return append(base64.StdEncoding.AppendEncode(append(dst, `{"base64":"`...), v), `"}`...)
	case float32:
		return appendFloat(dst, float64(v), 32)
	case float64:
		return appendFloat(dst, v, 64)
	case time.Time:
		return appendString(dst, v.Format(time.RFC3339Nano))
	case fmt.Stringer: // a decimal
		return appendString(dst, v.String())
	default: // a bool or an integer
		return fmt.Append(dst, v)
	}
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
	if !utf8.ValidString(text) {
		return appendJSON(dst, []byte(text))
	}
	dst = append(dst, '"')
	for _, r := range text {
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
