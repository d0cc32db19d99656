package spill

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"

	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/disk"
	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

const (
	// End is a Reader's Partition after the last segment.
	End = math.MaxInt
	// ReaderMemory is what a Reader takes, apart from decoding records.
	ReaderMemory = tableAhead + dataAhead

	tableAhead = 2 << 10
	dataAhead  = 14 << 10
)

// A Reader steps through a run's segments.
type Reader struct {
	// Segment is the current one.
	Segment

	run     *Run
	piece   int
	file    *disk.File // that piece
	buffer  memory.Buffer
	table   io.ByteReader
	left    int   // segments
	end     int64 // of the current segment
	check   uint64
	data    disk.Scanner
	records *block.SegmentReader
}

// Open returns a reader at the run's first segment.
func (r *Run) Open() (*Reader, error) {
	reader := &Reader{Segment: Segment{Partition: -1}, run: r, left: r.Segments, buffer: r.set.Memory.Work.Alloc(ReaderMemory)}
	reader.scanPiece()
	if r.tableFile == nil {
		reader.table = bytes.NewReader(r.table)
	} else {
		table := disk.Scan(r.tableFile, 0, r.tableFile.Size(), reader.buffer.Bytes[:tableAhead])
		reader.table = &table
	}
	return reader, reader.Advance()
}

// Each calls f on every segment.
func (r *Run) Each(f func(Segment) error) error {
	reader, err := r.Open()
	if err != nil {
		return err
	}
	defer reader.Close()
	for err == nil && reader.Partition != End {
		if err = f(reader.Segment); err == nil {
			err = reader.Advance()
		}
	}
	return err
}

// Lengths is Each for the stored lengths alone.
func (r *Run) Lengths(f func(partition int, length int64) error) error {
	return r.Each(func(s Segment) error { return f(s.Partition, s.Length) })
}

func (r *Reader) scanPiece() {
	r.file, r.end = r.run.piece(r.piece), 0
	r.data = disk.Scan(r.file, 0, r.file.Size(), r.buffer.Bytes[tableAhead:])
}

// Advance moves to the next segment. It removes each piece that it leaves, so a run in pieces can be read only once.
func (r *Reader) Advance() error {
	if r.end == r.file.Size() && r.file != r.run.Data {
		if err := r.file.Remove(); err != nil {
			return err
		}
		r.piece++
		r.scanPiece()
	}
	r.data.SkipTo(r.end)
	size := r.file.Size()
	if r.left == 0 {
		r.Segment = Segment{Partition: End}
		if r.end != size || r.check != r.run.check {
			return r.badTable()
		}
		return nil
	}
	var entry [3]uint64
	for i := range entry {
		var err error
		entry[i], err = binary.ReadUvarint(r.table)
		if fault.IsEnd(err) {
			return r.badTable()
		}
		if err != nil {
			return err
		}
	}
	skipped, length := entry[0], entry[1]
	if skipped >= uint64(r.run.next-r.Partition-1) || length > uint64(size-r.end) {
		return r.badTable()
	}
	r.left--
	r.Segment = Segment{r.Partition + 1 + int(skipped), int64(length), int64(entry[2])}
	r.end, r.check = r.end+r.Length, mix(r.check, r.Segment)
	return nil
}

func (r *Reader) badTable() error {
	return fault.Corrupt("the table of spill %s does not fit its data", r.file.Path())
}

func (r *Reader) segment() block.Segment {
	return block.Segment{Reader: &r.data, Length: r.Length, Attempt: r.run.set.series.Attempt, Partition: r.Partition}
}

// Records returns a cursor of the current segment's records. It may be called once for each segment.
func (r *Reader) Records() record.Cursor {
	if r.records == nil {
		r.records = block.NewSegmentReader(r.run.set.Format, r.run.set.Memory, func(err error) error {
			return fmt.Errorf("spill %s: %w", r.file.Path(), err)
		})
	}
	r.records.Open(r.segment())
	return r.records
}

// Close frees the reader's memory.
func (r *Reader) Close() {
	r.buffer.Free()
	if r.records != nil {
		r.records.Close()
	}
}
