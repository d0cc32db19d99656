package shuffle

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// A Record is a key and a value.
type Record[K, V any] struct {
	Key   K
	Value V
}

// A Group streams the records of one key, or of one value of its leading Dependency.GroupFields, until the
// callback that got it returns. It keeps none of them, so it takes one loop, in part or whole: a second fails the read.
// If reading fails, the sequence's last pair holds the error, which the whole read then returns too.
type Group[K, V any] struct {
	groups *groups[K, V] // nil for the side of a co-group that lacks the key
	serial uint64
}

var (
	errGroupClosed = fmt.Errorf("shuffle: group is %w: its callback has returned", ErrClosed)
	errSecondLoop  = errors.New("a group streams, and a second loop over it would lack the records of the first: " +
		"to pair the records of two groups, use shuffle.Join or OuterJoin; to go on where a loop stopped, call Next")
)

// Values yields the values that Next has not taken.
func (g Group[K, V]) Values() iter.Seq2[V, error] {
	return func(yield func(V, error) bool) {
		g.beginLoop()
		for {
			r, err := g.next(false)
			if fault.IsEnd(err) || !yield(r.Value, err) || err != nil {
				return
			}
		}
	}
}

// Records is Values with the whole keys, which differ under Dependency.GroupFields.
func (g Group[K, V]) Records() iter.Seq2[Record[K, V], error] {
	return func(yield func(Record[K, V], error) bool) {
		g.beginLoop()
		for {
			r, err := g.next(true)
			if fault.IsEnd(err) || !yield(r, err) || err != nil {
				return
			}
		}
	}
}

// Next returns the group's next record, and io.EOF after its last. It may be called before, within and after a loop.
func (g Group[K, V]) Next() (key K, value V, err error) {
	r, err := g.next(true)
	return r.Key, r.Value, err
}

func (g Group[K, V]) beginLoop() {
	s := g.groups
	if s == nil || s.serial != g.serial {
		return
	}
	if s.looped == g.serial {
		s.fail(errSecondLoop)
	}
	s.looped = g.serial
}

func (g Group[K, V]) next(withKey bool) (r Record[K, V], err error) {
	s := g.groups
	switch {
	case s == nil:
		return r, io.EOF
	case s.serial != g.serial:
		return r, errGroupClosed
	case !s.inGroup():
		return r, cmp.Or(s.err, io.EOF)
	}
	s.taken = true
	if withKey {
		if r.Key, err = s.decodeKey(); err != nil {
			return r, err
		}
	}
	if value := s.decodeValue(); value != nil {
		r.Value = *value
	}
	return r, s.err
}

// groups divides a sorted reader's records into groups.
type groups[K, V any] struct {
	reader     *Reader[K, V]
	keys       *keying[K]
	decoder    slabDecoder[K]
	key, value []byte // of the record at hand, lent
	taken      bool   // so that the next is wanted
	err        error
	group      []byte // what the current group's keys share
	first      K      // the current group's first key
	serial     uint64 // of the current group, from 1
	looped     uint64 // the serial of the last group that a loop began on
}

func (side Side[K, V]) openGroups(ctx context.Context, part Part, order keyOrder[K]) (*groups[K, V], error) {
	h := side.handle
	if dealsInTurn(h.keys.partitioner) {
		return nil, annotate(h.s.id, errDealt)
	}
	r, err := h.openPart(ctx, side.statuses, part, true, order)
	if err != nil {
		return nil, err
	}
	return &groups[K, V]{reader: r, keys: h.keys, decoder: newSlabDecoder(h.keys.serializer), taken: true}, nil
}

// inGroup reports whether there is a record at hand, of the current group.
func (s *groups[K, V]) inGroup() bool {
	if s.taken && s.err == nil {
		s.key, s.value, s.err = s.reader.task.Next()
		s.taken = false
	}
	return s.err == nil && s.serial > 0 && bytes.Equal(s.keys.group(s.key), s.group)
}

// advance skips what is left of the current group, and reports whether there is another.
func (s *groups[K, V]) advance() bool {
	for s.inGroup() {
		s.taken = true
	}
	s.serial++
	if s.err == nil {
		s.group = append(s.group[:0], s.keys.group(s.key)...)
		s.first, _ = s.decodeKey()
	}
	return s.err == nil
}

// decodeValue lends the value of the record at hand, or returns nil if the read has failed.
func (s *groups[K, V]) decodeValue() (value *V) {
	if value = s.reader.value.decoded(s.reader.task.Records); value == nil {
		value, s.err = s.reader.value.decode(&s.reader.reduceTask)
	}
	return value
}

// nextValue lends the current group's next value until the next call, or returns nil at its end or after an error.
func (s *groups[K, V]) nextValue() *V {
	if s == nil || !s.inGroup() {
		return nil
	}
	s.taken = true
	return s.decodeValue()
}

// decodeKey gives each call a key of its own, since the group's first key and its first record may both be kept and changed.
func (s *groups[K, V]) decodeKey() (K, error) {
	key, err := s.decoder.decode(s.key)
	if err != nil {
		s.err = s.reader.undecodable("key", err)
	}
	return key, s.err
}

// fail fails the read, even if its reader has reached the end.
func (s *groups[K, V]) fail(err error) {
	s.err = s.reader.task.Fail(err)
	if fault.IsEnd(s.err) {
		s.err = annotate(s.reader.shuffle.id, err)
	}
}

func (s *groups[K, V]) current() Group[K, V] { return Group[K, V]{s, s.serial} }

func (s *groups[K, V]) close() {
	s.serial++
	_ = s.reader.Close()
}

// ReadGroups calls f on each group in a range of partitions, in key order, with the group's first key.
// The dependency need not be Sorted. A group may be far larger than memory.
func (h *reduceSide[K, V]) ReadGroups(ctx context.Context, statuses []MapStatus, from, to int, f func(key K, group Group[K, V]) error) error {
	s, err := h.Side(statuses).openGroups(ctx, Part{From: from, To: to}, h.keys.order)
	if err != nil {
		return err
	}
	defer s.close()
	for s.advance() {
		if err := f(s.first, s.current()); err != nil {
			return err
		}
	}
	return record.Ended(s.err)
}
