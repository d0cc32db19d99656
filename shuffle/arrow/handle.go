package arrow

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// A Dependency describes one shuffle of record batches. Schema and Partitions are required.
//
// Rows are partitioned by the hash of their Keys, or dealt in turn under RoundRobin.
// With neither, the caller chooses each row's partition.
type Dependency struct {
	// ID, Maps, Compression and Temporary are as in a shuffle.Dependency.
	ID, Maps    int
	Compression codec.Compression
	Temporary   bool

	Schema     *arrow.Schema
	Partitions int
	// Keys names fields of the schema. A row's partition depends on their values alone, and not on how those are encoded.
	// All nulls are one value, and so are all NaNs, and both zeros.
	Keys       []string
	RoundRobin bool

	// BatchRows is how many rows each batch that is read has, but for the last. The default is 8,192.
	// A batch has fewer if they take shuffle.MaxBatchBytes, or more values than a dictionary's indices can tell apart.
	BatchRows int
	// Allocator makes the batches that are read, which do not count against the budget. The default is Arrow's.
	Allocator memory.Allocator
}

// A Handle is a registered shuffle of record batches. It is safe for concurrent use.
type Handle struct {
	*shuffle.ColumnHandle
	schema    *arrow.Schema
	fields    []storedField // in the order of their columns
	columns   int
	batchRows int
	allocator memory.Allocator
	decoded   sync.Pool // of *[]shuffle.Column, which closed readers have left
}

// A storedField is where the columns of one of the schema's fields lie in a batch.
type storedField struct {
	index    int // in the schema
	from, to int
	// canonical marks a copy of a key that has floats, in which equal ones have the same bits. It is never read back.
	canonical bool
}

// Register checks a dependency and returns its handle. It refuses, by name, a field of a type that it cannot carry.
func Register(m *shuffle.Manager, d Dependency) (*Handle, error) {
	h := &Handle{schema: d.Schema, batchRows: cmp.Or(d.BatchRows, 8192), allocator: cmp.Or(d.Allocator, memory.DefaultAllocator)}
	keys, err := d.check()
	if err != nil {
		return nil, fmt.Errorf("shuffle %d: %w", d.ID, err)
	}
	columns := shuffle.ColumnDependency{
		ID: d.ID, Maps: d.Maps, Compression: d.Compression, Temporary: d.Temporary, Partitions: d.Partitions, RoundRobin: d.RoundRobin,
	}
	var keyTypes []string
	for _, i := range keys {
		t := d.Schema.Field(i).Type
		columns.Keys.Kinds = append(columns.Keys.Kinds, h.store(i, hasFloats(t))...)
		keyTypes = append(keyTypes, describe(t))
	}
	for i, field := range d.Schema.Fields() {
		if !slices.Contains(keys, i) || hasFloats(field.Type) {
			columns.Values.Kinds = append(columns.Values.Kinds, h.store(i, false)...)
		}
	}
	columns.Keys.Name, columns.Values.Name = strings.Join(keyTypes, ", "), fmt.Sprintf("%s by %q", describeFields(d.Schema.Fields()), d.Keys)
	if h.ColumnHandle, err = shuffle.RegisterColumns(m, columns); err != nil {
		return nil, err
	}
	return h, nil
}

// check returns the indexes of the key's fields.
func (d *Dependency) check() (keys []int, _ error) {
	switch {
	case d.Schema == nil:
		return nil, errors.New("Dependency.Schema is not set")
	case d.BatchRows < 0:
		return nil, fmt.Errorf("Dependency.BatchRows is negative: %d", d.BatchRows)
	}
	if err := checkFields(d.Schema); err != nil {
		return nil, err
	}
	for _, name := range d.Keys {
		found := d.Schema.FieldIndices(name)
		if len(found) != 1 {
			return nil, fmt.Errorf("a key must name one field, and the schema has %d named %q", len(found), name)
		}
		keys = append(keys, found[0])
	}
	return keys, nil
}

// store gives a field the next columns, and returns their kinds.
func (h *Handle) store(index int, canonical bool) (kinds []shuffle.ColumnKind) {
	for _, width := range widthsOf(h.schema.Field(index).Type) {
		kind := shuffle.NumberColumn
		if width == variable {
			kind = shuffle.BytesColumn
		}
		kinds = append(kinds, kind)
	}
	h.fields = append(h.fields, storedField{index, h.columns, h.columns + len(kinds), canonical})
	h.columns += len(kinds)
	return kinds
}

// Schema returns the dependency's.
func (h *Handle) Schema() *arrow.Schema { return h.schema }
