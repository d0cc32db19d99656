// Package partitionertest checks partitioners, for use in the tests of those who write their own.
package partitionertest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
)

// TestPartitioner checks that the partitioners that build returns give each of the keys one partition that is in
// range: whichever partitioner is asked, in whatever order, for the key or an equal copy, and concurrently.
// They must also agree on their fingerprint, and leave the encoding alone. It returns the first fault, or nil.
//
// build is called more than once, as it would be by several processes, which shows up a random seed.
func TestPartitioner[K any](build func() partitioner.Partitioner[K], key codec.Serializer[K], keys ...K) error {
	key, err := key.Key()
	if err != nil {
		return err
	}
	if build == nil || len(keys) == 0 {
		return errors.New("partitionertest: needs a function that builds the partitioner, and some keys")
	}
	if err := check(build(), build(), key, keys); err != nil {
		return fmt.Errorf("partitionertest: %w", err)
	}
	return nil
}

// A placement is where a key was first put.
type placement[K any] struct {
	key       K
	encoded   []byte
	partition int
}

func check[K any](p, other partitioner.Partitioner[K], key codec.Serializer[K], keys []K) error {
	switch {
	case p == nil || other == nil:
		return errors.New("the partitioner is nil")
	case p.Partitions() < 1:
		return fmt.Errorf("there are %d partitions", p.Partitions())
	case p.Fingerprint() == "":
		return errors.New("the fingerprint is empty")
	case p.Fingerprint() != other.Fingerprint() || p.Partitions() != other.Partitions():
		return fmt.Errorf("one partitioner is %q with %d partitions, and the next %q with %d",
			p.Fingerprint(), p.Partitions(), other.Fingerprint(), other.Partitions())
	}
	placements, err := place(p, key, keys)
	if err != nil {
		return err
	}
	slices.Reverse(placements)
	if err := confirm(other, placements); err != nil {
		return err
	}
	var group errgroup.Group
	for range 4 {
		group.Go(func() error { return confirm(p, placements) })
	}
	return group.Wait()
}

// place partitions each key through one reused buffer, as a shuffle does. It returns decoded copies of the keys.
func place[K any](p partitioner.Partitioner[K], key codec.Serializer[K], keys []K) (placements []placement[K], _ error) {
	var buffer []byte
	for _, k := range keys {
		encoded, err := key.Append(nil, k)
		if err != nil {
			return nil, err
		}
		buffer = append(buffer[:0], encoded...)
		partition := p.Partition(k, buffer)
		if partition < 0 || partition >= p.Partitions() {
			return nil, fmt.Errorf("%#v goes to partition %d, outside 0 to %d", k, partition, p.Partitions()-1)
		}
		if !bytes.Equal(buffer, encoded) {
			return nil, fmt.Errorf("the encoding of %#v is changed", k)
		}
		equal, err := key.Decode(encoded)
		if err != nil {
			return nil, err
		}
		placements = append(placements, placement[K]{equal, encoded, partition})
	}
	return placements, nil
}

func confirm[K any](p partitioner.Partitioner[K], placements []placement[K]) error {
	for _, want := range placements {
		if got := p.Partition(want.key, bytes.Clone(want.encoded)); got != want.partition {
			return fmt.Errorf("%#v goes to partition %d, and then to %d", want.key, want.partition, got)
		}
	}
	return nil
}
