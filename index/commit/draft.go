package commit

import (
	"bufio"
	"context"
	"encoding/binary"
	"io"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/disk"
)

// A Draft is an output in temporary files, on its way to a commit.
type Draft struct {
	index.Info
	// Data is a temporary file of Files, in the directory that DataDir gives.
	Data     *disk.File
	Lengths  index.Lengths
	RawSizes []byte
	// Checksum, if set, has a third file written.
	Checksum *index.Checksum
	Files    *disk.Scope
}

// prepare finishes the draft's files, and returns their moves with the index last.
func (s *Store) prepare(ctx context.Context, d *Draft) ([]move, error) {
	moves := []move{{d.Data, s.Path(d.ID, index.DataSuffix)}}
	add := func(suffix string, write func(io.Writer) error) error {
		file, err := d.Files.CreateIn(s.dirOf(d.ID, suffix))
		if err != nil {
			return err
		}
		moves = append(moves, move{file, s.Path(d.ID, suffix)})
		return write(appender{ctx, file})
	}
	if d.Checksum != nil {
		if err := add(d.Checksum.Suffix, func(w io.Writer) error { return d.writeChecksums(ctx, w) }); err != nil {
			return nil, err
		}
	}
	if d.Plain && d.Use > 0 {
		if err := add(useSuffix, func(w io.Writer) error { return writeRecord(w, d.Shuffle, d.Schema) }); err != nil {
			return nil, err
		}
	}
	if err := add(index.IndexSuffix, func(w io.Writer) error { return index.Write(w, d.Info, d.Lengths, d.RawSizes) }); err != nil {
		return nil, err
	}
	if d.Plain {
		if err := s.stamp(d, moves[len(moves)-1].file); err != nil {
			return nil, err
		}
	}
	for _, m := range moves {
		if err := m.file.Finish(s.shared); err != nil {
			return nil, err
		}
	}
	return moves, nil
}

// stamp gives a plain output's files exact times, which are all that tells its attempts apart.
func (s *Store) stamp(d *Draft, indexFile *disk.File) error {
	for _, file := range []*disk.File{d.Data, indexFile} {
		if err := file.Finish(false); err != nil {
			return err
		}
		if err := s.disk.FS.Touch(file.Path()); err != nil {
			return err
		}
	}
	stat, err := indexFile.Stat()
	if err != nil {
		return err
	}
	d.Ref = index.PlainRef(d.ID, stat.ModTime())
	return nil
}

// An appender writes to a file until its context ends.
type appender struct {
	ctx  context.Context
	file *disk.File
}

func (a appender) Write(p []byte) (int, error) {
	if err := a.ctx.Err(); err != nil {
		return 0, err
	}
	return len(p), a.file.Append(p)
}

func (d *Draft) writeChecksums(ctx context.Context, w io.Writer) error {
	out, sum, next := bufio.NewWriter(w), d.Checksum.New(), 0
	data := disk.Scan(disk.Until(ctx, d.Data), 0, d.Data.Size(), make([]byte, min(d.Bytes, 32<<10)))
	// write adds the sum of a segment, and before it those of the empty ones that it follows.
	write := func(partition int, length int64) error {
		for ; next <= partition; next++ {
			var n int64
			if next == partition {
				n = length
			}
			check, err := data.Sum(sum, n)
			if err != nil {
				return err
			}
			if _, err := out.Write(binary.BigEndian.AppendUint64(out.AvailableBuffer(), uint64(check))); err != nil {
				return err
			}
		}
		return nil
	}
	if err := d.Lengths(write); err != nil {
		return err
	}
	if err := write(d.Partitions-1, 0); err != nil {
		return err
	}
	return out.Flush()
}
