package shuffle

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/column"
	"github.com/sortshuffle/sortshuffle/partitioner"
)

// A Column is one field of a batch of rows. It has Numbers, or else Offsets and Bytes.
type Column struct {
	// Nulls tells for each row whether it is null. It may be empty if none is. A null row still has its place in the rest.
	Nulls []bool
	// Numbers has a value for each row: an integer, or the bits of anything else that fits.
	Numbers []int64
	// Offsets has one more than there are rows. Row i has the Bytes from Offsets[i] up to Offsets[i+1].
	Offsets []int32
	Bytes   []byte
}

// Slice returns the rows from one up to another, in the same memory.
func (c Column) Slice(from, to int) Column { return Column(column.Dense(c).Slice(from, to)) }

// A ColumnKind says which fields of a Column are in use.
type ColumnKind uint8

// The kinds of column.
const (
	NumberColumn ColumnKind = iota
	BytesColumn
)

// ColumnTypes describe some columns.
type ColumnTypes struct {
	Kinds []ColumnKind
	// Name stands in fingerprints for what the numbers and bytes mean. The keys of a join's two sides need the same.
	Name string
}

// A ColumnDependency describes a shuffle of rows that are written and read as batches of columns. Package arrow is built on it.
//
// Rows are partitioned by the hash of their Keys, or dealt in turn under RoundRobin.
// With neither, the caller chooses each row's partition.
type ColumnDependency struct {
	// ID, Maps, Compression and Temporary are as in a Dependency.
	ID, Maps    int
	Compression codec.Compression
	Temporary   bool

	Partitions int
	// A batch has the columns of the Keys, and then those of the Values. Keys are equal when their nulls, numbers and bytes are.
	Keys, Values ColumnTypes
	RoundRobin   bool
}

// A ColumnHandle is a registered shuffle of columns. It is safe for concurrent use.
type ColumnHandle struct {
	*shuffle
	rows  *Handle[[]byte, []byte] // of their encodings
	kinds []ColumnKind
	keys  int
}

// RegisterColumns is Register for a shuffle of columns.
func RegisterColumns(m *Manager, d ColumnDependency) (*ColumnHandle, error) {
	keyType, key, keyErr := d.Keys.plan()
	valueType, value, valueErr := d.Values.plan()
	p, err := d.partitioner()
	if err := errors.Join(keyErr, valueErr, err); err != nil {
		return nil, annotate(d.ID, err)
	}
	rows, err := Register(m, Dependency[[]byte, []byte]{
		ID: d.ID, Maps: d.Maps, Compression: d.Compression, Temporary: d.Temporary,
		Key: key, Value: value, Partitioner: p, columns: &column.Schema{Key: keyType, Value: valueType},
	})
	if err != nil {
		return nil, err
	}
	rows.kind, rows.reason = Serialized, "columns are sorted by pointers to their rows, however few the partitions"
	return &ColumnHandle{rows.shuffle, rows, slices.Concat(d.Keys.Kinds, d.Values.Kinds), len(d.Keys.Kinds)}, nil
}

func (d *ColumnDependency) partitioner() (partitioner.Partitioner[[]byte], error) {
	switch hasKeys := len(d.Keys.Kinds) > 0; {
	case !hasKeys && len(d.Values.Kinds) == 0:
		return nil, errors.New("there are no columns")
	case d.Partitions < 1:
		return nil, fmt.Errorf("Partitions is %d, and must be positive", d.Partitions)
	case hasKeys && d.RoundRobin:
		return nil, errors.New("RoundRobin does not go by keys, so Keys must not be set")
	case hasKeys:
		return partitioner.Hash[[]byte](d.Partitions), nil
	case d.RoundRobin:
		return partitioner.RoundRobin[[]byte](d.Partitions), nil
	}
	return partitioner.Manual[[]byte](d.Partitions), nil
}

// plan returns how the columns are stored, and a serializer that leaves the encodings of their rows as they are.
func (t ColumnTypes) plan() (*column.Type, codec.Serializer[[]byte], error) {
	isText, letters := make([]bool, len(t.Kinds)), make([]byte, len(t.Kinds))
	for i, kind := range t.Kinds {
		if kind > BytesColumn {
			return nil, codec.Bytes, fmt.Errorf("%d is not a ColumnKind", kind)
		}
		isText[i], letters[i] = kind == BytesColumn, "nb"[kind]
	}
	name := fmt.Sprintf("columns %s: %s", letters, t.Name)
	return column.DenseType(isText), codec.Funcs(name, codec.Bytes.Append, codec.Bytes.Decode).DeclareCanonical(), nil
}

// Plan is [Handle.Plan] for columns. A value counts as eight bytes, and its Bytes besides.
func (h *ColumnHandle) Plan(statuses []MapStatus, target int64) ([]Part, error) {
	return h.rows.Plan(statuses, target)
}

// PlanSplit is [Handle.PlanSplit] for columns.
func (h *ColumnHandle) PlanSplit(statuses []MapStatus, target int64) ([]Part, error) {
	return h.rows.PlanSplit(statuses, target)
}

// Side pairs the handle with the statuses of its map outputs, for PlanJoin. Its records are the encodings of rows.
func (h *ColumnHandle) Side(statuses []MapStatus) Side[[]byte, []byte] { return h.rows.Side(statuses) }
