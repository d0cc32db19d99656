package shuffle

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/column"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle/internal/sparkblock"
)

// A Dependency describes one shuffle. Key, Value and Partitioner are required.
// One task calls its functions one at a time, but several tasks may call them at once.
type Dependency[K, V any] struct {
	// ID tells the shuffle from the manager's others, and is not negative.
	ID int
	// Maps, if set, is the number of map tasks. Their IDs are then below it, and a read refuses a list that lacks one.
	// Run needs it.
	Maps int

	// Key must be canonical: two keys are equal when their encodings are.
	Key         codec.Serializer[K]
	Value       codec.Serializer[V]
	Partitioner partitioner.Partitioner[K]
	// Compression is codec.LZ4 by default.
	Compression codec.Compression

	// Combine, if set, folds the values of each key into one, on both sides of the shuffle. It meets them in
	// map ID order and then as written, so it must be associative but need not commute. It may modify and return either argument.
	Combine func(a, b V) V
	// Sorted makes a read return its whole range in key order. Key must then be ordered, or Compare set.
	Sorted bool
	// Compare, if set, is the order of keys, and implies Sorted. Keys that it ties are still
	// combined and grouped apart if their encodings differ. A read fails if Compare finds its own result out of order.
	Compare func(a, b K) int
	// HashOrder makes reads that combine, group or join give keys in the order of their hashes, which is faster.
	// Under partitioner.Hash, the partitions one after another then give the same order whatever their number.
	HashOrder bool
	// GroupFields, if set, is how many leading fields of a codec.Struct key are partitioned and grouped by.
	// The other fields, which must be ordered, order the records of a group, in ReadGroups and CoGroup. The partitioner sees them as zero.
	GroupFields int

	// Temporary says that this process reads the outputs soon. They then stay in memory, and have no files, while they fit
	// in a third of the budget. They are compressed only once the manager's files take eight times the budget,
	// and so may leave the page cache, or if it has a DiskQuota. In a Job, or with a Format, it has no effect.
	Temporary bool

	// Format, if set, replaces the native files and Compression. Package spark makes one.
	Format *Format
	// ReadFrom, if set, lists the directories in which another program wrote this shuffle's outputs, in any order.
	// The handle finds and reads them there, and cannot write or discard.
	ReadFrom []string

	columns *column.Schema // if the records come as Columns
}

// A Format is Spark's way to store a shuffle, with a plain index. Use package spark's NewFormat to make one.
type Format struct {
	// Name stands for the format in fingerprints.
	Name string
	// Codec is one of package spark's.
	Codec string
	// Checksum, if set, adds a file of checksums to each output.
	Checksum *index.Checksum
}

// A WriterKind is one of the three ways in which a map task buffers records.
type WriterKind int

// The writers, in the order in which Register tries them.
const (
	// Bypass appends to a buffer for each partition, and never sorts.
	Bypass WriterKind = iota
	// Serialized sorts packed pointers to encoded records.
	Serialized
	// Base combines by key, and takes what the others cannot.
	Base
)

func (k WriterKind) String() string {
	if names := [...]string{"bypass", "serialized", "base"}; k >= 0 && int(k) < len(names) {
		return names[k]
	}
	return fmt.Sprintf("WriterKind(%d)", int(k))
}

const maxSerializedPartitions = 1 << 24

// chooseWriter follows Spark's rules.
func chooseWriter(combines, relocatable bool, partitions, bypassThreshold int) (WriterKind, string) {
	switch {
	case combines:
		return Base, "values are combined on the map side"
	case partitions <= bypassThreshold:
		return Bypass, fmt.Sprintf("no map-side combine, and %d partitions are at most %d", partitions, bypassThreshold)
	case !relocatable:
		return Base, "too many partitions to bypass, and the value serializer is not relocatable"
	case partitions > maxSerializedPartitions:
		return Base, fmt.Sprintf("%d partitions are more than the serialized writer takes", partitions)
	}
	return Serialized, fmt.Sprintf("no map-side combine, a relocatable serializer, and %d partitions are too many to bypass", partitions)
}

// check refuses a dependency that could not give right answers.
func (d *Dependency[K, V]) check() (k keying[K], err error) {
	k = keying[K]{partitioner: d.Partitioner, order: keyOrder[K]{d.HashOrder, d.Compare}, groupFields: d.GroupFields}
	if k.serializer, err = d.Key.Key(); err != nil {
		return k, fmt.Errorf("Dependency.Key: %w", err)
	}
	switch {
	case d.Value.Err() != nil:
		err = fmt.Errorf("Dependency.Value: %w", d.Value.Err())
	case d.ID < 0 || d.Maps < 0 || d.GroupFields < 0:
		err = fmt.Errorf("ID, Maps and GroupFields must not be negative, and are %d, %d and %d", d.ID, d.Maps, d.GroupFields)
	case d.Maps > MaxMaps:
		err = fmt.Errorf("Dependency.Maps is %d, and must be at most %d", d.Maps, MaxMaps)
	case d.Partitioner == nil:
		err = errors.New("Dependency.Partitioner is not set")
	case d.Partitioner.Partitions() < 1 || d.Partitioner.Partitions() > MaxPartitions:
		err = fmt.Errorf("the partitioner has %d partitions, and must have from 1 to %d", d.Partitioner.Partitions(), MaxPartitions)
	case d.Sorted && d.Compare == nil && !k.serializer.Ordered():
		err = fmt.Errorf("Dependency.Sorted needs Compare or an ordered key serializer, which %s is not", d.Key.Name())
	case d.HashOrder && (d.Sorted || d.Compare != nil || d.GroupFields > 0):
		err = errors.New("Dependency.HashOrder gives up the order of keys that Sorted, Compare and GroupFields need")
	case d.Format != nil && d.Compression != nil:
		err = errors.New("Dependency.Format has a compression of its own, so Compression must not be set")
	case d.Format != nil && d.Format.Codec == "":
		err = errors.New("Dependency.Format is empty")
	case d.Format != nil && d.Value.Name() != codec.Empty.Name():
		err = fmt.Errorf("format %s stores keys alone, so Value must be codec.Empty", d.Format.Name)
	case d.GroupFields > 0 && d.Compare != nil:
		err = errors.New("Dependency.GroupFields orders by the key's fields, so Compare must not be set")
	case d.GroupFields > 0:
		if k.leading, err = k.serializer.Leading(d.GroupFields); err != nil {
			err = fmt.Errorf("Dependency.GroupFields: %w", err)
		}
	}
	if err != nil {
		return k, err
	}
	k.partitions = d.Partitioner.Partitions()
	if p, ok := d.Partitioner.(partitioner.ByEncoding); ok {
		k.partition = p.ByEncoding()
		if leading, whole := k.leading, k.partition; leading != nil {
			k.partition = func(encoded []byte) int { return whole(leading(encoded)) }
		}
	}
	return k, d.checkRanges()
}

// storage returns the stored form of records, and its name.
func (d *Dependency[K, V]) storage(m *Manager) (f block.Format, name string, err error) {
	if d.Format != nil {
		f, err = sparkblock.Format(m.budget, d.Format.Codec, m.config.EncryptionKey)
		return f, d.Format.Name, err
	}
	compression := cmp.Or(d.Compression, codec.LZ4)
	f, err = block.Native(m.budget, compression, m.config.EncryptionKey)
	return f, compression.Name(), err
}
