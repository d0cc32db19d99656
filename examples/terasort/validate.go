package main

import (
	"bytes"
	"fmt"

	"github.com/zeebo/xxh3"
)

// A tally sums up records, whatever their order.
type tally struct {
	records  int64
	checksum uint64
}

func (t *tally) add(key, value []byte) {
	t.merge(tally{1, xxh3.HashSeed(value, xxh3.Hash(key))})
}

func (t *tally) merge(other tally) {
	t.records += other.records
	t.checksum += other.checksum
}

// A sortedRun sums up records that came in order.
type sortedRun struct {
	tally
	first, last []byte
}

func (s *sortedRun) extend(key, value []byte) error {
	if s.records == 0 {
		s.first = bytes.Clone(key)
	}
	s.add(key, value)
	return s.advance(key, key)
}

// advance moves past the keys from first to last, which must not come before any so far.
func (s *sortedRun) advance(first, last []byte) error {
	if bytes.Compare(first, s.last) < 0 {
		return fmt.Errorf("key %x came after key %x", first, s.last)
	}
	s.last = append(s.last[:0], last...)
	return nil
}

// validate checks that the partitions follow one another, and hold just what was written.
func validate(written []tally, partitions []sortedRun) error {
	var want tally
	for _, t := range written {
		want.merge(t)
	}
	var got sortedRun
	for i, p := range partitions {
		if p.records == 0 {
			continue
		}
		if err := got.advance(p.first, p.last); err != nil {
			return fmt.Errorf("partition %d: %w", i, err)
		}
		got.merge(p.tally)
	}
	if got.tally != want {
		return fmt.Errorf("wrote %d records with checksum %x, and read %d with checksum %x",
			want.records, want.checksum, got.records, got.checksum)
	}
	return nil
}
