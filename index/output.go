package index

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/sortshuffle/sortshuffle/internal/disk"
	"github.com/sortshuffle/sortshuffle/internal/fault"
)

// An Output is a committed map output. It is safe for concurrent use, and needs no closing.
type Output struct {
	Info
	// Data reads the data file.
	Data *disk.File

	index *disk.File
	mu    sync.Mutex
	pages [4]page // those verified last
	turn  int
}

type page struct {
	number  int
	offsets []byte
}

// Stat opens whichever attempt's output is committed. Its error is shuffle.ErrMissing if there is none,
// and shuffle.ErrCorrupt if the index is damaged or disagrees with the data file's size.
func (s *Store) Stat(id ID, plain bool) (*Output, error) {
	o, err := s.openIndex(id, plain)
	if err != nil {
		return nil, err
	}
	return o, s.openData(o)
}

func (s *Store) openIndex(id ID, plain bool) (*Output, error) {
	o := &Output{index: s.fresh(id, IndexSuffix)}
	stat, err := o.index.Stat()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%w: %w", errNoIndex, err)
	case err != nil:
		return nil, err
	case plain:
		o.index.Expect(stat)
		return o, missing(o.describePlain(id, stat))
	}
	return o, missing(o.describe(id, stat.Size()))
}

var errNoIndex = fmt.Errorf("%w: it has no index", fault.ErrMissing)

func (o *Output) describe(id ID, size int64) error {
	info, start, err := readInfo(o.index, size)
	switch {
	case err != nil:
		return err
	case info.ID != id:
		return fault.Corrupt("%s is the index of shuffle %d, map %d", o.index.Path(), info.Shuffle, info.Map)
	case start != offsetsSize(info.Partitions)+checksSize(info.Partitions):
		return fault.Corrupt("%s is not as long as %d partitions need", o.index.Path(), info.Partitions)
	}
	o.Info = info
	return nil
}

// describePlain infers what a plain index does not say.
func (o *Output) describePlain(id ID, stat fs.FileInfo) error {
	size := stat.Size()
	if size%offsetSize != 0 || size < offsetsSize(1) || size > offsetsSize(MaxPartitions) {
		return fault.Corrupt("%s has %d bytes, which no list of offsets has", o.index.Path(), size)
	}
	var last [offsetSize]byte
	err := o.index.ReadFull(last[:], size-offsetSize)
	o.Partitions, o.Bytes = int(size/offsetSize-1), int64(binary.BigEndian.Uint64(last[:]))
	o.Ref = Ref{ID: id, Plain: true, Attempt: plainAttempt(id, stat)}
	return err
}

// plainAttempt lets the time of a plain index's writing stand for its attempt.
func plainAttempt(id ID, index fs.FileInfo) Attempt {
	return xxh3.Hash128(fmt.Append(nil, id, index.ModTime().UnixNano())).Bytes()
}

func (s *Store) openData(o *Output) error {
	o.Data = s.fresh(o.ID, DataSuffix)
	stat, err := o.Data.Stat()
	switch {
	case errors.Is(err, fs.ErrNotExist) && o.Plain && o.Bytes == 0: // Spark writes no empty data file
		return nil
	case err != nil:
		return missing(err)
	case stat.Size() != o.Bytes:
		return fault.Corrupt("%s has %d bytes, and its index says %d", o.Data.Path(), stat.Size(), o.Bytes)
	case !o.Plain: // its blocks' checksums name the attempt
		return nil
	}
	o.Data.Expect(stat)
	// An index goes before its data is replaced. So if it is still there, this is its data.
	return s.checkStands(o)
}

// fresh returns the file that has the name now, which another process may have replaced.
func (s *Store) fresh(id ID, suffix string) *disk.File {
	path := s.Path(id, suffix)
	s.disk.Forget(path)
	return s.disk.File(path)
}

func missing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: %w", fault.ErrMissing, err)
	}
	return err
}

// page returns a verified page of offsets.
func (o *Output) page(number int) ([]byte, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, p := range o.pages {
		if p.number == number && p.offsets != nil {
			return p.offsets, nil
		}
	}
	start, end := int64(number)*pageSize, offsetsSize(o.Partitions)
	offsets := make([]byte, min(pageSize, end-start))
	if err := o.index.ReadFull(offsets, start); err != nil {
		return nil, missing(err)
	}
	if !o.Plain {
		var check [checkSize]byte
		if err := o.index.ReadFull(check[:], end+int64(number)*checkSize); err != nil {
			return nil, missing(err)
		}
		if binary.BigEndian.Uint32(check[:]) != o.pageCheck(number, offsets) {
			return nil, fault.Corrupt("%s: the checksum of the offsets from byte %d does not match", o.index.Path(), start)
		}
	}
	o.pages[o.turn], o.turn = page{number, offsets}, (o.turn+1)%len(o.pages)
	return offsets, nil
}

// A Segment is a partition's bytes in a data file.
type Segment struct {
	Partition      int
	Offset, Length int64
}

// A Scan steps through the segments of a range of partitions.
type Scan struct {
	// Start and End bound the range's bytes in the data file.
	Start, End int64

	output        *Output
	partition, to int
	offset        int64
	rest          []byte // of the page, after offset
}

// Scan starts on the partitions from (inclusive) to (exclusive).
func (o *Output) Scan(from, to int) (s Scan, err error) {
	if from < 0 || from > to || to > o.Partitions {
		return s, fmt.Errorf("partitions %d to %d are not a range within 0 to %d", from, to, o.Partitions)
	}
	s = Scan{output: o, partition: from, to: to}
	if s.End, err = s.seek(to); err != nil {
		return s, err
	}
	if s.Start, err = s.seek(from); err != nil {
		return s, err
	}
	if s.offset = s.Start; s.Start < 0 || s.Start > s.End || s.End > o.Bytes || from == 0 && s.Start != 0 || to == o.Partitions && s.End != o.Bytes {
		return s, s.disorder()
	}
	return s, nil
}

// seek returns the i-th offset, and leaves those after it in rest.
func (s *Scan) seek(i int) (int64, error) {
	offsets, err := s.output.page(i / pageOffsets)
	if err != nil {
		return 0, err
	}
	s.rest = offsets[i%pageOffsets*offsetSize:]
	return s.take(), nil
}

func (s *Scan) take() int64 {
	offset := int64(binary.BigEndian.Uint64(s.rest))
	s.rest = s.rest[offsetSize:]
	return offset
}

// Next returns the next segment that is not empty, or io.EOF.
func (s *Scan) Next() (_ Segment, err error) {
	for s.partition < s.to {
		start := s.offset
		if s.partition++; len(s.rest) > 0 {
			s.offset = s.take()
		} else if s.offset, err = s.seek(s.partition); err != nil {
			return Segment{}, err
		}
		if s.offset < start || s.offset > s.End {
			return Segment{}, s.disorder()
		}
		if s.offset > start {
			return Segment{s.partition - 1, start, s.offset - start}, nil
		}
	}
	return Segment{}, io.EOF
}

func (s *Scan) disorder() error {
	return fault.Corrupt("%s: the offsets near partition %d are out of order", s.output.index.Path(), s.partition)
}

// Each calls f on every segment that is not empty, and so verifies the whole index.
func (o *Output) Each(f func(Segment) error) error {
	scan, err := o.Scan(0, o.Partitions)
	for err == nil {
		var segment Segment
		if segment, err = scan.Next(); fault.IsEnd(err) {
			return nil
		} else if err == nil {
			err = f(segment)
		}
	}
	return err
}
