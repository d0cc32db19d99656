package column

import (
	"slices"

	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// Vectors are the columns of the keys or of the values of a batch.
type Vectors struct {
	columns []column
	vectors [][]int64 // a nested column's is shorter than the batch
	text    []byte
}

// A Decoder unpacks a block, a batch at a time. It is for one goroutine, and its memory counts against an account.
type Decoder struct {
	// Keys and Values are those of the last batch.
	Keys, Values Vectors

	work     *memory.Account
	in       input
	text     []byte
	textUsed int // by the pages so far
	left     int // rows of the page
	// allowed is how many more bytes of rows the block may stand for. It keeps a small block from claiming a vast one.
	allowed int

	readers []reader // of the keys' columns, and then of the values'
	batch   int      // the most rows
	storage memory.Array[int64]
	entries []int64 // of the page's dictionaries
	rows    rowWriter
}

// A reader unpacks one column of a page.
type reader struct {
	unpacker            // of its codes if it has a dictionary, or else of its numbers or lengths
	dictionary  []int64 // numbers, or places in the text
	at, textEnd int
}

var errMalformed = fault.Corrupt("a block's columns are malformed")

// NewDecoder returns a decoder of no block.
func NewDecoder(work *memory.Account) *Decoder { return &Decoder{work: work} }

// Open starts on a block, and drops what is left of the last. Its pages must have Slack, and stay as they are.
func (d *Decoder) Open(pages, text []byte) error {
	d.in, d.text, d.textUsed, d.left, d.allowed = input{rest: pages}, text, 0, 0, MaxBytes
	d.Keys.open(&d.in, text)
	d.Values.open(&d.in, text)
	if d.in.failed || len(d.in.rest) == 0 {
		return errMalformed
	}
	columns := len(d.Keys.columns) + len(d.Values.columns)
	d.readers, d.batch = slices.Grow(d.readers[:0], columns)[:columns], BatchSize(columns)
	if len(d.storage.Items) < columns*d.batch {
		d.storage.Free()
		d.storage = memory.Make[int64](d.work, columns*d.batch)
	}
	return nil
}

func (v *Vectors) open(in *input, text []byte) {
	n := in.uvarint(maxColumns)
	v.columns, v.vectors, v.text = slices.Grow(v.columns[:0], n), slices.Grow(v.vectors[:0], n)[:n], text
	v.readColumns(in, n, 0)
}

// readColumns reads columns until there are that many.
func (v *Vectors) readColumns(in *input, count, depth int) {
	for len(v.columns) < count && !in.failed {
		c := column{kind: kind(in.uvarint(int(counted)))}
		if c.kind != optional {
			v.columns = append(v.columns, c)
			continue
		}
		c.nested = in.uvarint(count - len(v.columns) - 1)
		v.columns = append(v.columns, c)
		in.failed = in.failed || depth == maxNesting
		v.readColumns(in, len(v.columns)+c.nested, depth+1)
	}
}

// Empty reports whether the block has no more rows.
func (d *Decoder) Empty() bool { return d.left == 0 && len(d.in.rest) == 0 }

// Next unpacks up to that many rows of a block that is not empty, and returns how many.
func (d *Decoder) Next(most int) (int, error) {
	keys, values := d.readers[:len(d.Keys.columns)], d.readers[len(d.Keys.columns):]
	if d.left == 0 {
		d.left, d.entries = d.in.uvarint(PageRows), d.entries[:0]
		d.openColumns(d.Keys.columns, keys, d.left)
		d.openColumns(d.Values.columns, values, d.left)
		if d.in.failed || d.left == 0 {
			return 0, errMalformed
		}
	}
	n := min(most, d.left, d.batch)
	d.left -= n
	d.allowed -= n
	sound := d.unpack(d.Keys.columns, keys, d.Keys.vectors, d.storage.Items, n) &&
		d.unpack(d.Values.columns, values, d.Values.vectors, d.storage.Items[len(keys)*d.batch:], n)
	if !sound || d.allowed < 0 {
		return 0, errMalformed
	}
	return n, nil
}

// openColumns reads the headers of some columns of a page, which have that many values unless they are nested.
func (d *Decoder) openColumns(columns []column, readers []reader, count int) {
	for i := 0; i < len(columns) && !d.in.failed; i++ {
		c, r := columns[i], &readers[i]
		entries := d.in.uvarint(min(maxEntries, count/2))
		if c.kind.isText() {
			r.at = d.textUsed
			d.textUsed += d.in.uvarint(len(d.text) - d.textUsed)
			r.textEnd = d.textUsed
		}
		r.dictionary = nil
		if entries > 0 {
			d.openDictionary(r, c.kind, entries)
		}
		r.open(&d.in, count)
		if c.kind == optional {
			d.openColumns(columns[i+1:][:c.nested], readers[i+1:], d.in.uvarint(count))
			i += c.nested
		}
	}
}

func (d *Decoder) openDictionary(r *reader, k kind, entries int) {
	start := len(d.entries)
	d.entries = slices.Grow(d.entries, entries)[:start+entries]
	r.dictionary = d.entries[start:]
	r.open(&d.in, entries)
	if len(d.entries) > MaxBytes/2 || !r.unpack(r.dictionary) || k.isText() && !r.locate(r.dictionary) {
		d.in.failed = true
	}
}

// locate turns the lengths of the column's next texts into their places.
func (r *reader) locate(vector []int64) bool {
	at := r.at
	for i, n := range vector {
		if uint64(n) > uint64(r.textEnd-at) {
			return false
		}
		vector[i] = place(at, at+int(n))
		at += int(n)
	}
	r.at = at
	return true
}

// lookUp turns codes into their entries. If those are places, it also returns the size of their texts.
func (r *reader) lookUp(vector []int64) (size int, sound bool) {
	dictionary := r.dictionary
	var sum int64 // of the starts in its high half, and of the ends in its low one
	for i, code := range vector {
		if uint64(code) >= uint64(len(dictionary)) {
			return 0, false
		}
		vector[i] = dictionary[code]
		sum += dictionary[code]
	}
	return length(sum), true
}

func (d *Decoder) unpack(columns []column, readers []reader, vectors [][]int64, storage []int64, n int) bool {
	for i := 0; i < len(columns); i++ {
		c, r, vector := columns[i], &readers[i], storage[i*d.batch:][:n]
		nested := n
		switch {
		case c.kind == optional && r.skipPresent(n):
			vector = allPresent[:n]
			d.allowed -= n
		case !r.unpack(vector) || !d.resolve(c.kind, r, vector):
			return false
		case c.kind == optional:
			nested = countPresent(vector)
		}
		vectors[i] = vector
		if c.nested > 0 && !d.unpack(columns[i+1:][:c.nested], readers[i+1:], vectors[i+1:], storage[(i+1)*d.batch:], nested) {
			return false
		}
		i += c.nested
	}
	return true
}

// allPresent is never written.
var allPresent = slices.Repeat([]int64{present}, record.BatchSize)

// skipPresent moves past n values, if the page has none in this column but present.
func (r *reader) skipPresent(n int) bool {
	if r.width != 0 || r.least != present || r.dictionary != nil || n > r.count-r.next {
		return false
	}
	r.next += n
	return true
}

// resolve turns what was unpacked into a column's values, and counts the least that they take in rows.
func (d *Decoder) resolve(k kind, r *reader, vector []int64) bool {
	if k != opaque {
		d.allowed -= len(vector)
	}
	if r.dictionary == nil {
		return !k.isText() || r.locate(vector)
	}
	size, sound := r.lookUp(vector)
	if k.isText() { // the others' texts are counted in the block's size
		d.allowed -= size
	}
	return sound
}

// Close frees the decoder's memory, and drops its block.
func (d *Decoder) Close() {
	d.storage.Free()
	d.rows.buffer.Free()
	d.in, d.left = input{}, 0
}
