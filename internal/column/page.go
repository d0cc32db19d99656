package column

import "encoding/binary"

// A Page is some rows of a Table, packed as a block of their own.
type Page struct {
	// Pages and Text are the two parts of the block. Text is the encoder's.
	Pages, Text []byte
	// RawSize is the rows' decoded size.
	RawSize int
	// Weight is what counts against a block's size. If it is above the limit, the page is not whole.
	Weight int
}

// Pack packs up to PageRows rows of a table, and appends their pages to dst. It gives up once their weight passes a limit.
func (e *Encoder) Pack(dst []byte, t *Table, rows []uint32, limit int) Page {
	e.begin(dst, t.schema)
	e.pages = binary.AppendUvarint(e.pages, uint64(len(rows)))
	fixed := int64(len(rows) * (1 + 2*len(t.columns))) // as a Decoder counts it
	var texts int64
	e.runs = appendRuns(e.runs[:0], rows)
	for i := 0; i < len(t.columns) && fixed+texts <= int64(limit); i++ {
		c := &t.columns[i]
		vector := e.gather(c, e.appendNulls(c, rows), len(rows))
		texts += c.textBytes(vector)
		if fixed+texts <= int64(limit) {
			e.appendValues(c, vector)
		}
	}
	page := Page{Pages: e.pages, Text: e.Text, RawSize: len(rows)*len(t.columns)*ValueSize + int(texts)}
	page.Weight = max(int(fixed+texts), len(page.Pages)+len(page.Text)+Slack)
	e.pages = nil
	return page
}

// A run is rows that follow one another in a table.
type run struct{ from, to uint32 }

func appendRuns(runs []run, rows []uint32) []run {
	from := rows[0]
	for i, r := range rows[1:] {
		if r != rows[i]+1 {
			runs, from = append(runs, run{from, rows[i] + 1}), r
		}
	}
	return append(runs, run{from, rows[len(rows)-1] + 1})
}

// gather returns a column's values in some of the page's rows, of which it has so many.
// Whole runs move faster, since more of their cache misses are under way at once.
func (e *Encoder) gather(c *tableColumn, rows []uint32, all int) []int64 {
	const leastMean = 8 // rows of a run that repay a call
	if len(rows) < all || len(e.runs)*leastMean > all {
		return gather(e.parsed[:], c.values.Items, rows)
	}
	vector := e.parsed[:0]
	for _, r := range e.runs {
		vector = append(vector, c.values.Items[r.from:r.to]...)
	}
	return vector
}

// appendNulls adds the optional column that comes before a column's values, and returns the rows that have one.
func (e *Encoder) appendNulls(c *tableColumn, rows []uint32) []uint32 {
	if c.nulls.Items == nil {
		e.pages = packing{least: present}.append(append(e.pages, 0), nil)
		e.pages = binary.AppendUvarint(e.pages, uint64(len(rows)))
		return rows
	}
	flags, n := e.parsed[:len(rows)], 0
	for i, r := range rows {
		set := 1
		if c.nulls.Items[r] {
			set = 0
		}
		flags[i], e.present[n] = int64(set)*present, r
		n += set
	}
	e.appendColumn(optional, flags, nil)
	return e.present[:n]
}

func (c *tableColumn) textBytes(vector []int64) (size int64) {
	switch {
	case c.interner != nil:
		entries := c.interner.entries
		for _, code := range vector {
			size += int64(length(entries[code]))
		}
	case c.isText:
		for _, p := range vector {
			size += int64(length(p))
		}
	}
	return size
}

func (e *Encoder) appendValues(c *tableColumn, vector []int64) {
	const leastUses = 8 // of each entry on average, for the page to take all of the table's dictionary as it is
	switch {
	case !c.isText:
		e.appendColumn(signed, vector, nil)
	case c.interner != nil && len(c.interner.entries)*leastUses <= len(vector):
		e.appendCoded(vector, append(e.codes[:0], c.interner.entries...), c.text.Items)
	case c.interner != nil:
		c.interner.lookUp(vector)
		fallthrough
	default:
		e.appendColumn(counted, vector, c.text.Items)
	}
}
