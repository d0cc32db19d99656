package cli

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
)

// A Size is a number of bytes. As a flag it takes 4096, 64MiB or 1.5GB.
type Size int64

// Binary units.
const (
	KiB Size = 1 << (10 * (iota + 1))
	MiB
	GiB
	TiB
)

var units = map[string]Size{
	"": 1, "b": 1,
	"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
	"kib": KiB, "mib": MiB, "gib": GiB, "tib": TiB,
	"k": KiB, "m": MiB, "g": GiB, "t": TiB,
}

// Set implements flag.Value.
func (s *Size) Set(text string) error {
	digits := strings.TrimRightFunc(text, unicode.IsLetter)
	number, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	unit, known := units[strings.ToLower(text[len(digits):])]
	if bytes := number * float64(unit); err == nil && known && bytes >= 1 && bytes < math.MaxInt64 {
		*s = Size(math.Round(bytes))
		return nil
	}
	return errors.New("want a positive size, such as 64MiB or 5GB")
}

// String rounds the size for people.
func (s Size) String() string {
	if s < KiB {
		return fmt.Sprintf("%d B", int64(s))
	}
	number, prefixes := float64(s)/1024, "KMGTPE"
	for ; number >= 1023.95; number /= 1024 {
		prefixes = prefixes[1:]
	}
	return fmt.Sprintf("%.1f %ciB", number, prefixes[0])
}

// Count returns a number with its noun, as in "1 file" and "2 files".
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
