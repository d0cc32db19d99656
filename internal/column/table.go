package column

import (
	"slices"

	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/internal/row"
)

// A Table holds rows that came as Dense columns, keys first, until they are packed. Its memory counts as its task's records.
type Table struct {
	// Rows is how many it holds, and Capacity how many it has room for.
	Rows, Capacity int

	schema  *Schema
	account *memory.Account
	columns []tableColumn
	spare   memory.Array[int64] // for a batch's codes, or its numbers with nullMark where they are null
}

type tableColumn struct {
	isText bool
	values memory.Array[int64] // numbers, places in text, or the interner's codes
	nulls  memory.Array[bool]  // once a row is null
	text   memory.Array[byte]
	used   int // of text
	// interner is set for as long as the column's texts are few and short.
	interner *interner
}

// nullMark stands for null in a row's hash.
const nullMark = record.Odd2 >> 1

// NewTable returns an empty table of a schema of two DenseTypes.
func NewTable(schema *Schema, mem *memory.Consumer) *Table {
	t := &Table{schema: schema, account: &mem.Records}
	forInterners := mem.Room() / 16
	for pair := range slices.Chunk(slices.Concat(schema.Key.columns, schema.Value.columns), 2) {
		c := tableColumn{isText: pair[1].kind.isText()}
		if size := memory.SizeOf[interner](1); c.isText && size <= forInterners {
			c.interner = new(interner)
			mem.Work.Charge(size)
			forInterners -= size
		}
		t.columns = append(t.columns, c)
	}
	return t
}

// needs returns the lengths of a column's arrays in a table of some capacity, which must take n more rows now.
// It expects the rows to come to have as much text as those so far.
func (c *tableColumn) needs(capacity, rows int, incoming *Dense, n int) (nulls, text int) {
	if len(incoming.Nulls) > 0 || c.nulls.Items != nil {
		nulls = capacity
	}
	text = c.used + incoming.textBytes(0, n) + chunk
	switch {
	case !c.isText:
		return nulls, 0
	case text <= len(c.text.Items) || c.interner != nil:
		return nulls, text
	}
	return nulls, int(max(min(int64(text)*int64(capacity)/int64(rows+n)*17/16, maxText), int64(text)))
}

// maxText keeps a column's places within 31 bits, even after one more record of the largest size.
const maxText = 1 << 30

// Growth returns how many more bytes the table needs at its peak to reach a capacity, and take n more rows.
// It reports false if the table cannot hold so much text.
func (t *Table) Growth(capacity int, incoming []Dense, n int) (bytes int64, possible bool) {
	var outgrown int64
	count := func(have, want int64) {
		if want > have {
			bytes += int64(memory.Size(int(want))) - have
			outgrown = max(outgrown, have)
		}
	}
	for i := range t.columns {
		c := &t.columns[i]
		if c.used > 0 && c.used+incoming[i].textBytes(0, n) > maxText {
			return 0, false
		}
		nulls, text := c.needs(capacity, t.Rows, &incoming[i], n)
		count(c.values.Size(), memory.SizeOf[int64](capacity))
		count(c.nulls.Size(), int64(nulls))
		count(c.text.Size(), int64(text))
	}
	return bytes + outgrown, true
}

// Grow takes the memory that Growth tells of.
func (t *Table) Grow(capacity int, incoming []Dense, n int) {
	for i := range t.columns {
		c := &t.columns[i]
		nulls, text := c.needs(capacity, t.Rows, &incoming[i], n)
		first := c.nulls.Items == nil
		c.values.Grow(t.account, capacity, t.Rows)
		c.text.Grow(t.account, text, c.used)
		c.nulls.Grow(t.account, nulls, t.Rows)
		if first {
			clear(c.nulls.Items)
		}
	}
	t.Capacity = capacity
}

// Add appends the rows of some columns in the given order, after Grow. It leaves a hash of each in hashes, in their own order.
// Hashing a column reads it from start to end, and so brings it into the cache for the copy.
func (t *Table) Add(columns []Dense, order []uint32, hashes []uint64) {
	t.spare.Grow(&t.account.Consumer().Work, len(order), 0)
	spare := t.spare.Items[:len(order)]
	for i := range hashes {
		hashes[i] = record.Odd1
	}
	for i := range t.columns {
		c, d := &t.columns[i], &columns[i]
		if c.nulls.Items != nil {
			c.addNulls(t.Rows, d, order)
		}
		if c.isText {
			c.addTexts(t.Rows, d, order, hashes, spare)
			continue
		}
		numbers := d.marked(spare)
		hashNumbers(hashes, numbers)
		gather(c.values.Items[t.Rows:], numbers, order)
	}
	t.Rows += len(order)
}

func (c *tableColumn) addNulls(rows int, d *Dense, order []uint32) {
	if len(d.Nulls) == 0 {
		clear(c.nulls.Items[rows:][:len(order)])
	} else {
		gather(c.nulls.Items[rows:], d.Nulls, order)
	}
}

func gather[T bool | int64](dst, src []T, rows []uint32) []T {
	dst = dst[:len(rows)]
	for i, r := range rows {
		dst[i] = src[r]
	}
	return dst
}

// marked returns the numbers without whatever the null rows hold, which must not show in a hash.
func (d *Dense) marked(spare []int64) []int64 {
	if len(d.Nulls) == 0 {
		return d.Numbers
	}
	for i, v := range d.Numbers {
		if d.Nulls[i] {
			v = nullMark
		}
		spare[i] = v
	}
	return spare
}

func hashNumbers(hashes []uint64, numbers []int64) {
	hashes = hashes[:len(numbers)]
	for i, v := range numbers {
		hashes[i] = addToHash(hashes[i], uint64(v))
	}
}

func addToHash(hash, value uint64) uint64 { return record.FoldedProduct(hash^value, record.Odd2) }

// AppendKey appends the encoding of a row's key.
func (t *Table) AppendKey(dst []byte, r uint32) []byte {
	return appendTableRow(dst, t.columns[:len(t.schema.Key.columns)/2], r)
}

// AppendValue appends the encoding of a row's other columns.
func (t *Table) AppendValue(dst []byte, r uint32) []byte {
	return appendTableRow(dst, t.columns[len(t.schema.Key.columns)/2:], r)
}

func appendTableRow(dst []byte, columns []tableColumn, r uint32) []byte {
	for i := range columns {
		c := &columns[i]
		switch v := c.values.Items[r]; {
		case c.nulls.Items != nil && c.nulls.Items[r]:
			dst = append(dst, 0)
		case c.interner != nil:
			dst = appendCounted(append(dst, present), textAt(c.text.Items, c.interner.entries[v]))
		case c.isText:
			dst = appendCounted(append(dst, present), textAt(c.text.Items, v))
		default:
			dst, _ = row.AppendInt(append(dst, present), v)
		}
	}
	return dst
}

// Clear drops the rows, and keeps the memory.
func (t *Table) Clear() {
	t.Rows = 0
	for i := range t.columns {
		c := &t.columns[i]
		c.used = 0
		c.nulls.Free()
		if c.interner != nil {
			c.interner.reset()
		}
	}
}

// Free drops the rows and their memory.
func (t *Table) Free() {
	t.Clear()
	t.Capacity = 0
	for i := range t.columns {
		t.columns[i].values.Free()
		t.columns[i].text.Free()
	}
}
