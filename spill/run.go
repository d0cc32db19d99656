package spill

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/bits"

	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/disk"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

const tableBuffer = 16 << 10

// A Run is a data file and the table of its segments.
//
// The table has three uvarints for each segment: how many empty partitions come before it, its length and its raw length.
// A long table goes to a file of its own, so that no number of runs or partitions outgrows the budget.
type Run struct {
	// Data is the data file, or its last piece.
	Data *disk.File
	// Segments counts the partitions that are not empty.
	Segments int
	// Written counts the records that came in batches, and DecodeMemory is about what it takes to read them.
	Written      block.Written
	DecodeMemory int
	// Level counts the merges that the run's records have been through.
	Level int

	set          *Set
	earlier      []*disk.File // pieces, which end with whole segments
	earlierBytes int64
	table        []byte // what is not in tableFile
	buffer       memory.Buffer
	tableFile    *disk.File
	next         int // the partition after the table's last
	check        uint64
}

// A Segment is what a run has of one partition. RawLength is the size of its records, once they are decoded.
type Segment struct {
	Partition         int
	Length, RawLength int64
}

// Size returns the bytes of the run's data.
func (r *Run) Size() int64 { return r.earlierBytes + r.Data.Size() }

// IsOneFileIn reports whether a rename within one of the task's directories can make the run an output.
func (r *Run) IsOneFileIn(dir int) bool { return len(r.earlier) == 0 && r.Data.Dir() == dir }

func (r *Run) piece(i int) *disk.File {
	if i < len(r.earlier) {
		return r.earlier[i]
	}
	return r.Data
}

func (r *Run) addPiece() error {
	if err := r.Data.Finish(false); err != nil {
		return err
	}
	next, err := r.set.files.Create()
	if err != nil {
		return err
	}
	r.earlier, r.earlierBytes = append(r.earlier, r.Data), r.Size()
	r.Data = next
	return nil
}

func (r *Run) addSegment(s Segment) error {
	if cap(r.table)-len(r.table) < 3*binary.MaxVarintLen64 {
		if err := r.flushTable(); err != nil {
			return err
		}
	}
	for _, n := range [...]int64{int64(s.Partition - r.next), s.Length, s.RawLength} {
		r.table = binary.AppendUvarint(r.table, uint64(n))
	}
	r.next, r.check = s.Partition+1, mix(r.check, s)
	r.Segments++
	return nil
}

// mix adds a segment to a table's check. Each step can be undone, so a change to one segment always shows.
func mix(check uint64, s Segment) uint64 {
	for _, n := range [...]int64{int64(s.Partition), s.Length, s.RawLength} {
		check = bits.RotateLeft64((check^uint64(n))*record.Odd1, 31)
	}
	return check
}

func (r *Run) flushTable() (err error) {
	if r.tableFile == nil {
		if r.tableFile, err = r.set.files.Create(); err != nil {
			return err
		}
	}
	err = r.tableFile.Append(r.table)
	r.table = r.table[:0]
	return err
}

// Park closes the run's files and frees its memory, for a run that must wait for a merge.
func (r *Run) Park() error {
	const negligible = 96
	if r.tableFile != nil || len(r.table) > negligible {
		if err := r.flushTable(); err != nil {
			return err
		}
		if err := r.tableFile.Finish(false); err != nil {
			return err
		}
	}
	r.table = bytes.Clone(r.table)
	r.buffer.Free()
	return r.Data.Finish(false)
}

// Remove deletes the run's files, except a data file that was published.
func (r *Run) Remove() (err error) {
	r.buffer.Free()
	if r.tableFile != nil {
		err = r.tableFile.Remove()
	}
	for _, piece := range r.earlier {
		err = cmp.Or(err, piece.Remove())
	}
	return cmp.Or(err, r.Data.Remove())
}
