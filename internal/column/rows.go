package column

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/internal/row"
)

// A rowWriter turns vectors back into rows, a column at a time. Each row gets room for the longest that it could be.
type rowWriter struct {
	buffer    memory.Buffer
	bytes     []byte
	cursors   []cursor
	afterKeys []cursor // a copy of those, before the values
	nested    [maxNesting]selection
	room      [1 + maxNesting][]uint32
}

// shortText is the length up to which a text is copied without a call, along with whatever follows it.
const shortText = 16

// Rows fills in a batch that has a span for each row of the last Next. It is valid until the next.
func (d *Decoder) Rows(b *record.Batch, partition int) {
	if isOpaque(d.Keys.columns) && isOpaque(d.Values.columns) {
		d.lendTexts(b, partition)
		return
	}
	w, spans := &d.rows, b.Spans
	room := w.zeroRoom(0, len(spans))
	fixed := shortText + w.measure(d.Keys.columns, d.Keys.vectors, room, 0) + w.measure(d.Values.columns, d.Values.vectors, room, 0)
	cursors := slices.Grow(w.cursors[:0], len(spans))[:len(spans)]
	w.cursors, w.bytes = cursors, d.work.Ensure(&w.buffer, startRows(cursors, room, uint32(fixed)))
	w.write(d.Keys.columns, d.Keys.vectors, d.text, cursors, 0)
	w.afterKeys = append(w.afterKeys[:0], cursors...)
	w.write(d.Values.columns, d.Values.vectors, d.text, cursors, 0)
	setSpans(spans, w.afterKeys, cursors, partition)
	b.Bytes = w.bytes
}

// startRows gives each row its room and some fixed bytes more, and returns what all take.
func startRows(cursors []cursor, room []uint32, fixed uint32) int {
	var at uint32
	for i, n := range room[:len(cursors)] {
		cursors[i] = cursor{at, at + fixed + n}
		at += fixed + n
	}
	return int(at)
}

// setSpans takes the cursors as they stood after the keys and after the values. Each row starts where the last one's room ends.
func setSpans(spans []record.Span, afterKeys, afterValues []cursor, partition int) {
	afterKeys, afterValues = afterKeys[:len(spans)], afterValues[:len(spans)]
	start := 0
	for i := range spans {
		s, keyEnd := &spans[i], int(afterKeys[i].at)
		s.Start, s.KeyEnd, s.Value, s.End, s.Partition = start, keyEnd, keyEnd, int(afterValues[i].at), partition
		start = int(afterValues[i].end)
	}
}

// lendTexts needs no copy, since each key and each value lies whole in the text.
func (d *Decoder) lendTexts(b *record.Batch, partition int) {
	b.Bytes = d.text
	keys, values := d.Keys.only(len(b.Spans)), d.Values.only(len(b.Spans))
	for i := range b.Spans {
		s := &b.Spans[i]
		s.Start, s.KeyEnd = bounds(keys[i])
		s.Value, s.End = bounds(values[i])
		s.Partition = partition
	}
}

// noTexts is never written.
var noTexts [record.BatchSize]int64

// only returns the n places of a side that has one opaque column, or none.
func (v *Vectors) only(n int) []int64 {
	if len(v.columns) == 0 {
		return noTexts[:n]
	}
	return v.vectors[0][:n]
}

func (w *rowWriter) zeroRoom(depth, n int) []uint32 {
	w.room[depth] = append(w.room[depth][:0], make([]uint32, n)...)
	return w.room[depth]
}

// measure adds the length of each row's texts to its room, and returns what any row may need besides.
func (w *rowWriter) measure(columns []column, vectors [][]int64, room []uint32, depth int) (fixed int) {
	for i := 0; i < len(columns); i++ {
		c, vector := columns[i], vectors[i]
		if c.kind.isText() {
			for j, p := range vector {
				room[j] += uint32(length(p))
			}
		}
		if c.kind == terminated || c.kind == opaque {
			fixed += len(row.Terminator)
			continue
		}
		fixed += row.MaxIntSize
		if c.kind != optional {
			continue
		}
		w.nested[depth].set(vector)
		inner := w.zeroRoom(depth+1, len(w.nested[depth].rows))
		fixed += w.measure(columns[i+1:][:c.nested], vectors[i+1:], inner, depth+1)
		for j, r := range w.nested[depth].rows {
			room[r] += inner[j]
		}
		i += c.nested
	}
	return fixed
}

func (w *rowWriter) write(columns []column, vectors [][]int64, text []byte, cursors []cursor, depth int) {
	for i := 0; i < len(columns); i++ {
		c, vector := columns[i], vectors[i]
		writeColumn(c.kind, w.bytes, cursors, vector, text)
		if c.kind == optional {
			w.write(columns[i+1:][:c.nested], vectors[i+1:], text, w.nested[depth].gather(cursors, vector), depth+1)
			w.nested[depth].scatter(cursors)
			i += c.nested
		}
	}
}

func writeColumn(k kind, rows []byte, cursors []cursor, vector []int64, text []byte) {
	cursors = cursors[:len(vector)]
	base := unsafe.Pointer(unsafe.SliceData(rows))
	switch k {
	case signed:
		for i, v := range vector {
			cursors[i].at += uint32(row.PutInt((*[row.MaxIntSize]byte)(unsafe.Add(base, cursors[i].at)), v))
		}
	case unsigned, optional:
		for i, v := range vector {
			cursors[i].at += uint32(row.PutUint((*[row.MaxIntSize]byte)(unsafe.Add(base, cursors[i].at)), uint64(v)))
		}
	case fourBytes:
		for i, v := range vector {
			binary.BigEndian.PutUint32(rows[cursors[i].at:], uint32(v))
			cursors[i].at += 4
		}
	case eightBytes:
		for i, v := range vector {
			binary.BigEndian.PutUint64(rows[cursors[i].at:], uint64(v))
			cursors[i].at += 8
		}
	case terminated:
		for i, p := range vector {
			start, end := bounds(p)
			to := unsafe.Add(base, cursors[i].at)
			if end-start <= shortText && start+shortText <= len(text) {
				*(*[shortText]byte)(to) = [shortText]byte(text[start:])
			} else {
				copy(rows[cursors[i].at:], text[start:end])
			}
			*(*[2]byte)(unsafe.Add(to, end-start)) = [2]byte{row.Terminator[0], row.Terminator[1]}
			cursors[i].at += uint32(end - start + len(row.Terminator))
		}
	case counted:
		for i, p := range vector {
			cursors[i].at += uint32(row.PutUint((*[row.MaxIntSize]byte)(unsafe.Add(base, cursors[i].at)), uint64(length(p))+1))
		}
		fallthrough
	case opaque:
		for i, p := range vector {
			cursors[i].at += uint32(copy(rows[cursors[i].at:], textAt(text, p)))
		}
	}
}
