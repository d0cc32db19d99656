// Package column stores a block's records by columns, and decodes many records at once, a column at a time.
//
// A column is one field of some records. In memory it is a vector of int64: the numbers themselves, or where each
// text lies. Vectors are the hub between the three forms of records:
//
//	rows ──parse──► vectors ──store──► Go values
//	 ▲               │   ▲
//	 └──appendRows───┘   └─unpack── pages ◄──pack── rows
//
// An engine's own columns are Dense. They gather in a Table, whose rows are packed without ever being made.
//
// Packing loses nothing: a block gives back the very bytes of its rows. Rows that it could not are left as they are.
// docs/format.md draws the stored form.
package column

import (
	"slices"

	"github.com/sortshuffle/sortshuffle/internal/record"
)

// A kind is how a column's values are encoded in a row. The numbers are stored.
type kind uint8

const (
	signed     kind = iota // an integer, as row.AppendInt writes it
	unsigned               // or as row.AppendUint does
	fourBytes              // a float32
	eightBytes             // a float64
	terminated             // a text that holds no zero, and row.Terminator
	opaque                 // a text, as it is
	optional               // an unsigned integer, and unless that is zero, the nested columns
	counted                // a text, after its length plus one as an unsigned integer
)

func (k kind) isText() bool { return k == terminated || k == opaque || k == counted }

// present is what an optional column holds for a pointer that is not nil, and for a value that is not null.
const present = 2

// A column is what a block says of one field.
type column struct {
	kind kind
	// nested is how many of the next columns belong to an optional one. They have no value where it is zero.
	nested int
}

const (
	maxColumns = 1 << 10 // of a key or of a value
	maxNesting = 3       // of optional columns

	// MaxBytes is the most that a block's rows may take, and so its pages and text together.
	MaxBytes = 64 << 10
	// Slack is how many bytes must be addressable past a block's end, so that packed numbers load as whole words.
	Slack = 8
)

// BatchSize returns how many records of so many columns to decode at once, so that their vectors stay in the nearest cache.
func BatchSize(columns int) int { return min(max(4096/max(columns, 1), 8), record.BatchSize) }

// A text's place in a vector is its start and its end, in some bytes that go with the vector.
func place(start, end int) int64         { return int64(start)<<32 | int64(end) }
func bounds(p int64) (start, end int)    { return int(p >> 32), int(uint32(p)) }
func length(p int64) int                 { return int(uint32(p)) - int(p>>32) }
func textAt(text []byte, p int64) []byte { return text[p>>32 : uint32(p)] }

// A cursor is how far a key or a value has been parsed or written.
type cursor struct{ at, end uint32 }

// A selection is the rows in which an optional column is not zero. It has no branch on that, which could not be predicted.
type selection struct {
	rows    []uint16
	cursors []cursor
}

func (s *selection) set(flags []int64) {
	rows, n := slices.Grow(s.rows[:0], len(flags))[:len(flags)], 0
	for i, flag := range flags {
		rows[n] = uint16(i)
		n += isSet(flag)
	}
	s.rows = rows[:n]
}

// gather selects by some flags, and returns the cursors of those rows.
func (s *selection) gather(cursors []cursor, flags []int64) []cursor {
	s.set(flags)
	s.cursors = slices.Grow(s.cursors[:0], len(s.rows))[:len(s.rows)]
	for i, r := range s.rows {
		s.cursors[i] = cursors[r]
	}
	return s.cursors
}

// scatter puts back the cursors that gather returned, which have moved on since.
func (s *selection) scatter(cursors []cursor) {
	for i, r := range s.rows {
		cursors[r] = s.cursors[i]
	}
}

func isSet(flag int64) int { return int(uint64(flag|-flag) >> 63) }

func countPresent(flags []int64) (n int) {
	for _, flag := range flags {
		n += isSet(flag)
	}
	return n
}
