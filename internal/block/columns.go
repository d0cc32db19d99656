package block

import (
	"encoding/binary"
	"math/bits"
	"sync/atomic"

	"github.com/sortshuffle/sortshuffle/internal/column"
	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// A chooser learns whether a shuffle's blocks are smaller by columns than by rows. No rule could tell, since a compressor
// finds repeats across fields that columns hide from it. So it encodes a block both ways now and then.
type chooser struct {
	schema *column.Schema
	// leastGain is the part of a block that columns must save.
	leastGain float64
	bySize    [17]struct { // blocks of one size, to a power of two, gain alike
		blocks            atomic.Uint32
		tried, columnsWin atomic.Bool
	}
}

const (
	// minRows is the least that repays a loop for each column, in writing and in reading.
	minRows       = 32
	betweenTrials = 128 // blocks
)

// newChooser returns nil if columns cannot pay. Text alone gains only by how it compresses.
func newChooser(schema *column.Schema, compresses bool) *chooser {
	switch {
	case schema == nil, !schema.Packs(), schema.Opaque() && !compresses:
		return nil
	case schema.Opaque(): // text decodes no faster by columns
		return &chooser{schema: schema, leastGain: 1.0 / 32}
	case schema.ReadAsRows: // columns are a detour
		return &chooser{schema: schema, leastGain: 1.0 / 8}
	}
	return &chooser{schema: schema}
}

// considers reports whether a block has enough rows for columns, if all are like its first.
func (c *chooser) considers(raw []byte) bool {
	if c == nil {
		return false
	}
	_, _, first, _ := record.Pair.Bounds(raw)
	return first <= len(raw)/minRows
}

// appendSmaller appends a body of rows or of columns.
func (n *native) appendSmaller(dst, raw []byte) (_ []byte, byColumns bool, err error) {
	start, most := len(dst), len(raw)
	like := &n.columns.bySize[bits.Len(uint(len(raw)-1))]
	trial := like.blocks.Add(1)%betweenTrials == 0 || !like.tried.Load()
	if trial {
		if dst, err = n.appendCompressed(dst, raw); err != nil {
			return nil, false, err
		}
		most = len(dst) - start
		most -= int(float64(most) * n.columns.leastGain)
	}
	if trial || like.columnsWin.Load() {
		dst, byColumns, err = n.appendColumns(dst[:start], raw)
		byColumns = byColumns && len(dst)-start <= most
	}
	if trial {
		like.columnsWin.Store(byColumns)
		like.tried.Store(true)
	}
	if err == nil && !byColumns {
		dst, err = n.appendCompressed(dst[:start], raw)
	}
	return dst, byColumns, err
}

// appendColumns reports false if the rows have no columns, or if those would take more memory to read.
func (n *native) appendColumns(dst, raw []byte) (_ []byte, ok bool, err error) {
	encoder := column.BorrowEncoder()
	defer encoder.Return()
	start := len(dst)
	dst, ok = encoder.Append(append(dst, make([]byte, sizesSize)...), n.columns.schema, raw)
	pages := len(dst) - start - sizesSize
	if !ok || pages+len(encoder.Text)+column.Slack > len(raw) {
		return dst, false, nil
	}
	appendSizes(dst[:start], pages, len(encoder.Text))
	dst, err = n.appendCompressed(dst, encoder.Text)
	return dst, true, err
}

func appendSizes(dst []byte, pages, text int) []byte {
	return binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint16(dst, uint16(pages)), uint16(text))
}

// WritePage adds a block that is packed by columns already. Its weight is at most BlockSize, and the format is the native one.
func (w *Writer) WritePage(partition int, page column.Page) error {
	w.endBlock(false)
	if err := w.beginBlock(partition); err != nil {
		return err
	}
	body := append(append(appendSizes(w.block, len(page.Pages), len(page.Text)), page.Pages...), page.Text...)
	w.series.last = nextOrdinal(w.series.last, false)
	w.filling.add(Place{Partition: partition, Ordinal: w.series.last, Packed: true}, len(body), page.RawSize)
	w.block, w.partition = nil, -1
	return nil
}

// appendPacked appends a body of columns, whose text is yet to be compressed.
func (n *native) appendPacked(dst, body []byte) ([]byte, error) {
	text := sizesSize + int(binary.LittleEndian.Uint16(body))
	return n.appendCompressed(append(dst, body[:text]...), body[text:])
}

// splitColumns takes apart a body of columns.
func splitColumns(body []byte) (b verified, err error) {
	if len(body) < sizesSize {
		return b, fault.Corrupt("a block of columns is cut short")
	}
	pages, text := int(binary.LittleEndian.Uint16(body)), int(binary.LittleEndian.Uint16(body[2:]))
	body = body[sizesSize:]
	if pages == 0 || pages > len(body) || len(body)-pages > text || pages+text+column.Slack > MaxSize {
		return b, fault.Corrupt("a block of %d bytes claims %d of pages and %d of text", len(body), pages, text)
	}
	return verified{pages: body[:pages], body: body[pages:], size: text}, nil
}
