package main

import (
	"bytes"
	"context"
	"math"
	"slices"
	"time"

	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/column"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/internal/row"
)

const (
	// Columns are measured on the first columnSample raw bytes of about columnPicks segments.
	columnSample = block.MaxSize * 3 / 4
	columnPicks  = 64

	// A struct is one column if it lies deeper than this, and a key or a value is one if it has more.
	maxColumnDepth = 4
	maxColumns     = 1 << 10
)

// A columnSize estimates what one field takes in all of a shuffle's records.
type columnSize struct {
	Name     string `json:"name"`
	Bytes    int64  `json:"bytes"`
	RawBytes int64  `json:"rawBytes"`
}

// columnSizes shares out the stored bytes among the columns, by how small each gets when it is stored alone.
// No exact answer exists, since a block's fields are compressed together.
func (s *source) columnSizes(ctx context.Context, outputs []*output, sum *summary) ([]columnSize, error) {
	var sizes []columnSize
	var records int
	sample := sampler{to: sum.Partitions, total: sum.Bytes, step: sum.Bytes / columnPicks}
	err := s.eachPick(ctx, outputs, sample, func(r *segmentReader, p pick) error {
		head, err := readHead(r, p)
		if err != nil {
			return err
		}
		records += len(head.keys)
		columns := slices.Concat(s.storedType(sum.Key).split("key", head.keys), s.storedType(sum.Value).split("value", head.values))
		shares, err := storedShares(columns, r.format, head.packed)
		if err != nil {
			return err
		}
		for i, c := range columns {
			at := slices.IndexFunc(sizes, func(size columnSize) bool { return size.Name == c.name })
			if at < 0 {
				at, sizes = len(sizes), append(sizes, columnSize{Name: c.name})
			}
			sizes[at].Bytes += int64(math.Round(shares[i] * float64(p.standsFor)))
			sizes[at].RawBytes += c.rawSize()
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for i := range sizes {
		sizes[i].RawBytes = int64(float64(sizes[i].RawBytes) * float64(sum.Records) / float64(max(records, 1)))
	}
	return sizes, nil
}

// A head is the first records of a segment.
type head struct {
	keys, values [][]byte
	packed       bool // they were stored by columns
}

func readHead(r *segmentReader, p pick) (h head, err error) {
	size := 0
	err = r.records(p.Segment, func(key, value []byte) error {
		h.keys = append(h.keys, bytes.Clone(key))
		h.values = append(h.values, bytes.Clone(value))
		h.packed = h.packed || r.blocks.Columns() != nil
		size += 1 + len(key) + len(value)
		if size >= columnSample {
			return errEnough
		}
		return nil
	})
	return h, err
}

// A sampledColumn is the encodings of one field in some records.
type sampledColumn struct {
	name   string
	shape  *row.Shape // nil if it is bytes
	dir    row.Direction
	values [][]byte
}

func (c sampledColumn) rawSize() (size int64) {
	for _, v := range c.values {
		size += int64(len(v))
	}
	return size
}

// split divides keys or values into their columns. They are one column if any does not fit the type.
func (t *fieldType) split(name string, encodings [][]byte) []sampledColumn {
	whole := []sampledColumn{{name: name, values: encodings}}
	switch {
	case t == emptyType:
		return nil
	case t.shape == nil:
		return whole
	}
	var text []byte
	for _, encoded := range encodings {
		var err error
		if text, err = t.appendJSON(text[:0], encoded); err != nil {
			return whole
		}
	}
	columns := appendColumns(nil, sampledColumn{name: name, shape: t.shape}, t.readings[0], 0)
	if len(columns) > maxColumns {
		return whole
	}
	for _, encoded := range encodings {
		c := t.newConverter(text[:0], encoded, t.readings[0])
		for i := range columns {
			rest := c.src
			if !c.value(columns[i].shape, columns[i].dir) {
				return whole
			}
			columns[i].values = append(columns[i].values, rest[:len(rest)-len(c.src)])
		}
	}
	return columns
}

// appendColumns appends a column, or those of its fields if it is a struct. It stops once there are too many.
func appendColumns(columns []sampledColumn, c sampledColumn, reading row.Reading, depth int) []sampledColumn {
	c.shape = reading.Resolve(c.shape)
	if c.shape.Op != row.OpStruct || len(c.shape.Fields) == 0 || depth == maxColumnDepth {
		return append(columns, c)
	}
	for _, f := range c.shape.Fields {
		if len(columns) > maxColumns {
			break
		}
		field := sampledColumn{name: shorten(c.name+"."+f.Name, shownName), shape: f.Shape, dir: c.dir ^ f.Dir}
		columns = appendColumns(columns, field, reading, depth+1)
	}
	return columns
}

// storedShares returns each column's part of what they all take when each is stored alone.
func storedShares(columns []sampledColumn, format block.Format, packed bool) ([]float64, error) {
	shares := make([]float64, len(columns))
	var total float64
	for i, c := range columns {
		var err error
		if shares[i], err = c.storedSize(format, packed); err != nil {
			return nil, err
		}
		total += shares[i]
	}
	for i := range shares {
		shares[i] /= max(total, 1)
	}
	return shares, nil
}

// storedSize encodes the column as a block, and returns the size of its body.
func (c sampledColumn) storedSize(format block.Format, packed bool) (float64, error) {
	if c.rawSize() == 0 {
		return 0, nil
	}
	var raw []byte
	for _, v := range c.values {
		if packed {
			raw = record.Pair.AppendHeader(raw, 0, len(v))
		}
		raw = append(raw, v...)
	}
	schema := &column.Schema{Key: column.TypeOf[struct{}]("empty"), Value: c.packing()}
	encoder, err := format.WithColumns(schema).Codec.NewEncoder(block.NewAttempt())
	if err != nil {
		return 0, err
	}
	start := raw[:min(len(raw), block.MaxSize)]
	stored, err := encoder.Encode(nil, start, block.Place{Divided: !packed || len(start) < len(raw)})
	if err != nil {
		return 0, err
	}
	oneByte, err := encoder.Encode(nil, raw[:1], block.Place{Ordinal: 1, Divided: true})
	body := len(stored) - (len(oneByte) - 1)
	return float64(body) * float64(len(raw)) / float64(len(start)), err
}

// packing returns how a block of columns stores such a field.
func (c sampledColumn) packing() *column.Type {
	opaque := column.TypeOf[[]byte]("bytes")
	if c.shape == nil || c.dir == row.Descending {
		return opaque
	}
	op, nullable := c.shape.Op, c.shape.Op == row.OpPointer
	if nullable {
		op = c.shape.Elem.Op
	}
	switch op {
	case row.OpInt8, row.OpInt16, row.OpInt32, row.OpInt64:
		return packingOf[int64](nullable)
	case row.OpBool, row.OpUint8, row.OpUint16, row.OpUint32, row.OpUint64:
		return packingOf[uint64](nullable)
	case row.OpFloat32:
		return packingOf[float32](nullable)
	case row.OpFloat64:
		return packingOf[float64](nullable)
	case row.OpString:
		return packingOf[string](nullable)
	case row.OpTime:
		return packingOf[time.Time](nullable)
	case row.OpText:
		return column.DenseType([]bool{true})
	default:
		return opaque
	}
}

func packingOf[T any](nullable bool) *column.Type {
	if nullable {
		return column.TypeOf[*T](row.NamePrefix)
	}
	return column.TypeOf[T](row.NamePrefix)
}
