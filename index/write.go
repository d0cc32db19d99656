package index

import (
	"encoding/binary"
	"io"
	"slices"
)

// Lengths calls f on each segment of a data file that is not empty, in order, and returns the first error.
type Lengths func(f func(partition int, length int64) error) error

// Write writes the index of a data file. RawSizes are what Output.RawSizes is to return.
func Write(w io.Writer, info Info, lengths Lengths, rawSizes []byte) (err error) {
	const most = 8 * pageSize
	out := offsetWriter{w: w, ref: info.Ref, pending: make([]byte, 0, min(offsetsSize(info.Partitions)+usualInfo, most))}
	err = lengths(func(partition int, length int64) error {
		err := out.fillTo(partition + 1)
		out.offset += length
		return err
	})
	if err != nil {
		return err
	}
	if err := out.fillTo(info.Partitions + 1); err != nil {
		return err
	}
	out.addChecks()
	end := out.pending
	if !info.Plain {
		end = append(end, out.checks...)
		if len(rawSizes) > 0 {
			end = binary.BigEndian.AppendUint32(append(end, rawSizes...), info.rawSizesCheck(rawSizes))
		}
		if end, err = AppendInfo(end, info); err != nil {
			return err
		}
	}
	_, err = w.Write(end)
	return err
}

// An offsetWriter writes offsets in whole pages, and keeps the check of each.
type offsetWriter struct {
	w               io.Writer
	ref             Ref
	pending, checks []byte
	count           int
	offset          int64
}

// fillTo repeats the offset until there are count offsets.
func (o *offsetWriter) fillTo(count int) error {
	for ; o.count < count; o.count++ {
		if len(o.pending) == cap(o.pending) {
			o.addChecks()
			if _, err := o.w.Write(o.pending); err != nil {
				return err
			}
			o.pending = o.pending[:0]
		}
		o.pending = binary.BigEndian.AppendUint64(o.pending, uint64(o.offset))
	}
	return nil
}

func (o *offsetWriter) addChecks() {
	for page := range slices.Chunk(o.pending, pageSize) {
		o.checks = binary.BigEndian.AppendUint32(o.checks, o.ref.pageCheck(len(o.checks)/checkSize, page))
	}
}
