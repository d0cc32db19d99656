package shuffle

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/partitioner"
)

// keying is how a shuffle treats keys.
type keying[K any] struct {
	serializer  codec.Serializer[K]
	partitioner partitioner.Partitioner[K]
	order       keyOrder[K]
	groupFields int
	encodedKeying
}

// encodedKeying is the part of keying that needs no types.
type encodedKeying struct {
	partitions int
	leading    func(encoded []byte) []byte // nil unless groups are by leading fields
	partition  func(encoded []byte) int    // nil if the partitioner needs typed keys
}

// forMap returns the keying of one map task, and whether that task must choose its records' partitions.
func (k *keying[K]) forMap(mapID int) (_ encodedKeying, manual bool) {
	own := k.encodedKeying
	keyless, ok := k.partitioner.(partitioner.Keyless)
	if !ok {
		return own, false
	}
	if next := keyless.Sequence(mapID); next != nil {
		own.partition = func([]byte) int { return next() }
	}
	return own, own.partition == nil
}

// dealsInTurn reports whether a partitioner is sure to part equal keys.
func dealsInTurn[K any](p partitioner.Partitioner[K]) bool {
	keyless, ok := p.(partitioner.Keyless)
	return ok && p.Partitions() > 0 && keyless.Sequence(0) != nil
}

var (
	errDealt     = errors.New("partitioner.RoundRobin spreads a key's records over all partitions, so they cannot be combined or grouped")
	errUnchosen  = errors.New("partitioner.Manual needs a partition for each record")
	errNotManual = errors.New("only partitioner.Manual takes a record's partition from the caller")
)

// byEncoding stands for the partition of a key's encoding, which is worked out for a whole batch.
// Hashing bytes straight after storing them would stall the processor.
const byEncoding = -1

// resolve returns a key's partition, given the one in its batch.
func (k *encodedKeying) resolve(partition int, encoded []byte) (int, error) {
	if partition == byEncoding {
		partition = k.partition(encoded)
	}
	if !k.has(partition) {
		return 0, k.outOfRange(partition)
	}
	return partition, nil
}

// resolveAll is resolve for each record of a batch.
func (k *encodedKeying) resolveAll(batch *record.Batch) error {
	spans := batch.Spans
	for i := range spans {
		span := &spans[i]
		if span.Partition != byEncoding {
			continue
		}
		partition := k.partition(batch.Key(span))
		if !k.has(partition) {
			return k.outOfRange(partition)
		}
		span.Partition = partition
	}
	return nil
}

func (k *encodedKeying) has(partition int) bool { return uint(partition) < uint(k.partitions) }

func (k *encodedKeying) outOfRange(partition int) error {
	return fmt.Errorf("partition %d is out of range: there are %d, from 0 to %d", partition, k.partitions, k.partitions-1)
}

// group returns the part of an encoded key that is partitioned and grouped by.
func (k *encodedKeying) group(encoded []byte) []byte {
	if k.leading != nil {
		return k.leading(encoded)
	}
	return encoded
}

// taskPartitioner returns the partitioner for one task. It cannot split a group, whatever the user's function looks at.
func (k *keying[K]) taskPartitioner() partitioner.Partitioner[K] {
	if k.groupFields == 0 || k.partition != nil {
		return k.partitioner
	}
	p := &groupPartitioner[K]{Partitioner: k.partitioner}
	key := reflect.ValueOf(&p.key).Elem()
	for i := k.groupFields; i < key.NumField(); i++ {
		field := key.Field(i)
		p.ordering = append(p.ordering, reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem()) // settable, even if unexported
	}
	return p
}

// A groupPartitioner shows a partitioner only the fields of a key that are grouped by. The others are zero.
type groupPartitioner[K any] struct {
	partitioner.Partitioner[K]
	key      K
	ordering []reflect.Value // the other fields of key
}

func (p *groupPartitioner[K]) Partition(key K, encoded []byte) int {
	p.key = key
	for _, field := range p.ordering {
		field.SetZero()
	}
	return p.Partitioner.Partition(p.key, encoded)
}

// A chosenPartition is one task's partitioner.Manual: it gives the partition that the caller has just chosen.
type chosenPartition[K any] struct {
	partitioner.Partitioner[K]
	partition int // or unchosen
}

const unchosen = -1

func (c *chosenPartition[K]) Partition(K, []byte) int { return c.partition }

// checkRanges refuses a range partitioner whose partitions would not follow one another in the order of the keys.
func (d *Dependency[K, V]) checkRanges() error {
	ranges, ok := d.Partitioner.(interface{ Bounds() partitioner.Bounds })
	if !ok {
		return nil
	}
	bounds := ranges.Bounds()
	sameEncoding := len(bounds.Keys) == 0 || bounds.Serializer == d.Key.Name()
	_, natural := d.Partitioner.(partitioner.ByEncoding)
	switch {
	case natural && d.Compare != nil:
		return errors.New("partitioner.Range divides keys in their natural order, and Dependency.Compare sorts them in another: " +
			"use partitioner.RangeFunc with the same comparison")
	case natural && !sameEncoding:
		return fmt.Errorf("the bounds of partitioner.Range are for the key serializer %q, and Dependency.Key is %q", bounds.Serializer, d.Key.Name())
	case d.Sorted && d.Compare == nil && sameEncoding && !slices.IsSortedFunc(bounds.Keys, bytes.Compare):
		return errors.New("the bounds of partitioner.RangeFunc are not in the natural order that Dependency.Sorted gives: " +
			"set Dependency.Compare to the same comparison")
	}
	return nil
}
