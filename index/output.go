package index

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"

	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// An Output is a committed map output. It is safe for concurrent use, and needs no closing.
type Output struct {
	Info
	// Data reads the data file, which lies at DataPath.
	Data     io.ReaderAt
	DataPath string

	index          file
	rawSizesLength int64 // with their check
	mu             sync.Mutex
	pages          [4]page // those verified last
	turn           int
}

type page struct {
	number  int
	offsets []byte
}

// A file is open for reading.
type file struct {
	io.ReaderAt
	path string
}

func (f file) readFull(p []byte, offset int64) error {
	if n, err := f.ReadAt(p, offset); n < len(p) {
		return missing(fault.NotEnd(err))
	}
	return nil
}

// Stat opens whichever attempt's output is committed. Its error is shuffle.ErrMissing if there is none,
// and shuffle.ErrCorrupt if the index is damaged or disagrees with the data file's size.
// If the index can be read, the output comes with the error.
func (s *Store) Stat(id ID, plain bool) (*Output, error) {
	o, err := s.openIndex(id, plain)
	if err != nil {
		return nil, err
	}
	return o, s.openData(o)
}

func (s *Store) openIndex(id ID, plain bool) (*Output, error) {
	path := s.Path(id, IndexSuffix)
	index, stat, err := s.config.Files.Open(path, plain)
	o := &Output{index: file{index, path}}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%w: it has no index: %w", fault.ErrMissing, err)
	case err != nil:
		return nil, err
	case plain:
		return o, o.describePlain(id, stat)
	}
	return o, o.describe(id, stat.Size())
}

func (o *Output) describe(id ID, size int64) error {
	info, start, err := o.index.readInfo(size)
	o.rawSizesLength = start - offsetsSize(info.Partitions) - checksSize(info.Partitions)
	switch {
	case err != nil:
		return err
	case info.ID != id:
		return fault.Corrupt("%s is the index of shuffle %d, map %d", o.index.path, info.Shuffle, info.Map)
	case o.rawSizesLength != 0 && (info.Version < 2 || o.rawSizesLength <= checkSize || o.rawSizesLength > offsetsSize(info.Partitions)):
		return fault.Corrupt("%s is not as long as %d partitions need", o.index.path, info.Partitions)
	}
	o.Info = info
	_, err = o.RawSizes() // only to verify them
	return err
}

// describePlain infers what a plain index does not say.
func (o *Output) describePlain(id ID, stat fs.FileInfo) error {
	size := stat.Size()
	if size%offsetSize != 0 || size < offsetsSize(1) || size > offsetsSize(MaxPartitions) {
		return fault.Corrupt("%s has %d bytes, which no list of offsets has", o.index.path, size)
	}
	var last [offsetSize]byte
	err := o.index.readFull(last[:], size-offsetSize)
	o.Partitions, o.Bytes = int(size/offsetSize-1), int64(binary.BigEndian.Uint64(last[:]))
	o.Ref = PlainRef(id, stat.ModTime())
	return err
}

func (s *Store) openData(o *Output) (err error) {
	var stat fs.FileInfo
	o.DataPath = s.Path(o.ID, DataSuffix)
	o.Data, stat, err = s.config.Files.Open(o.DataPath, o.Plain)
	switch {
	case errors.Is(err, fs.ErrNotExist) && o.Plain && o.Bytes == 0: // Spark writes no empty data file
		return nil
	case err != nil:
		return missing(err)
	case stat.Size() != o.Bytes:
		return fault.Corrupt("%s has %d bytes, and its index says %d", o.DataPath, stat.Size(), o.Bytes)
	case !o.Plain: // its blocks' checksums name the attempt
		return nil
	}
	// An index goes before its data is replaced. So if it is still there, this is its data.
	return s.checkStands(o)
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
	if err := o.index.readFull(offsets, start); err != nil {
		return nil, err
	}
	if !o.Plain {
		var check [checkSize]byte
		if err := o.index.readFull(check[:], end+int64(number)*checkSize); err != nil {
			return nil, err
		}
		if binary.BigEndian.Uint32(check[:]) != o.pageCheck(number, offsets) {
			return nil, fault.Corrupt("%s: the checksum of the offsets from byte %d does not match", o.index.path, start)
		}
	}
	o.pages[o.turn] = page{number, offsets}
	o.turn = (o.turn + 1) % len(o.pages)
	return offsets, nil
}

// RawSizes returns the bytes of a shuffle.Sizes that tells each partition's decoded size, or nil if the index has none.
func (o *Output) RawSizes() ([]byte, error) {
	if o.rawSizesLength == 0 {
		return nil, nil
	}
	stored := make([]byte, o.rawSizesLength)
	if err := o.index.readFull(stored, offsetsSize(o.Partitions)+checksSize(o.Partitions)); err != nil {
		return nil, err
	}
	sizes := stored[:len(stored)-checkSize]
	if binary.BigEndian.Uint32(stored[len(sizes):]) != o.rawSizesCheck(sizes) {
		return nil, fault.Corrupt("%s: the checksum of the decoded sizes does not match", o.index.path)
	}
	return sizes, nil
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
	s.offset = s.Start
	if s.Start < 0 || s.Start > s.End || s.End > o.Bytes || from == 0 && s.Start != 0 || to == o.Partitions && s.End != o.Bytes {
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
		s.partition++
		if len(s.rest) > 0 {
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
	return fault.Corrupt("%s: the offsets near partition %d are out of order", s.output.index.path, s.partition)
}

// Each calls f on every segment that is not empty, and so verifies the whole index.
func (o *Output) Each(f func(Segment) error) error {
	scan, err := o.Scan(0, o.Partitions)
	if err != nil {
		return err
	}
	for {
		segment, err := scan.Next()
		if err != nil {
			return record.Ended(err)
		}
		if err := f(segment); err != nil {
			return err
		}
	}
}
