package index

import (
	"cmp"
	"context"
	"encoding/binary"
	"hash"
	"io"
	"slices"

	"github.com/sortshuffle/sortshuffle/internal/disk"
	"github.com/sortshuffle/sortshuffle/internal/memory"
)

const writeBuffer = 8 * pageSize

// A Checksum asks for a third file beside an output, with a big-endian int64 sum of each segment's stored bytes.
type Checksum struct {
	// Suffix ends the file's name.
	Suffix string
	New    func() hash.Hash32
}

// A Draft is an output in temporary files, on its way to a commit.
type Draft struct {
	Info
	// Data is a temporary file of Files, in the directory that DataDir gives.
	Data *disk.File
	// Segments calls f on each of Data's segments that is not empty, in order.
	Segments func(f func(partition int, length int64) error) error
	Checksum *Checksum

	Files  *disk.Scope
	Memory *memory.Account
}

// A column writes one int64 for each partition, in whole pages.
type column struct {
	ctx     context.Context
	file    *disk.File
	buffer  []byte
	count   int
	onFlush func(pages []byte)
}

// fillTo repeats a value until the column has count of them.
func (c *column) fillTo(count int, value int64) error {
	for ; c.count < count; c.count++ {
		if len(c.buffer) == writeBuffer {
			if err := c.flush(nil); err != nil {
				return err
			}
		}
		c.buffer = binary.BigEndian.AppendUint64(c.buffer, uint64(value))
	}
	return nil
}

// flush writes the buffer, as extend leaves it if there is one.
func (c *column) flush(extend func([]byte) ([]byte, error)) (err error) {
	if err := c.ctx.Err(); err != nil {
		return err
	}
	if c.onFlush != nil {
		c.onFlush(c.buffer)
	}
	if extend != nil {
		if c.buffer, err = extend(c.buffer); err != nil {
			return err
		}
	}
	err = c.file.Append(c.buffer)
	c.buffer = c.buffer[:0]
	return err
}

func (d *Draft) writeIndex(c *column) error {
	var checks []byte
	c.onFlush = func(pages []byte) {
		for page := range slices.Chunk(pages, pageSize) {
			checks = binary.BigEndian.AppendUint32(checks, d.pageCheck(len(checks)/checkSize, page))
		}
	}
	var offset int64
	err := d.Segments(func(partition int, length int64) error {
		offset += length
		return c.fillTo(partition+1, offset-length)
	})
	if err != nil {
		return err
	}
	if err := c.fillTo(d.Partitions+1, offset); err != nil {
		return err
	}
	if d.Plain {
		return c.flush(nil)
	}
	return c.flush(func(offsets []byte) ([]byte, error) { return appendInfo(append(offsets, checks...), d.Info) })
}

func (d *Draft) writeRecord(c *column) error {
	return c.flush(func(empty []byte) ([]byte, error) { return appendRecord(empty, d.Shuffle, d.Schema) })
}

func (d *Draft) writeChecksums(c *column) error {
	buffer := d.Memory.Alloc(writeBuffer)
	defer buffer.Free()
	data, sum := d.Data.Scan(0, d.Data.Size(), nil), d.Checksum.New()
	empty := int64(sum.Sum32())
	err := d.Segments(func(partition int, length int64) error {
		sum.Reset()
		if _, err := io.CopyBuffer(sum, io.LimitReader(&data, length), buffer.Bytes); err != nil {
			return err
		}
		return cmp.Or(c.ctx.Err(), c.fillTo(partition, empty), c.fillTo(partition+1, int64(sum.Sum32())))
	})
	if err != nil {
		return err
	}
	return cmp.Or(c.fillTo(d.Partitions, empty), c.flush(nil))
}
