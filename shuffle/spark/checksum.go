package spark

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"hash/adler32"
	"hash/crc32"
	"io/fs"
	"os"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/disk"
)

// A Checksum is a value of spark.shuffle.checksum.algorithm, or NoChecksum.
type Checksum string

// The checksums.
const (
	Adler32 Checksum = "ADLER32"
	CRC32   Checksum = "CRC32"
	CRC32C  Checksum = "CRC32C"
	// NoChecksum stands for spark.shuffle.checksum.enabled=false.
	NoChecksum Checksum = "none"
)

// ErrChecksum says that an output disagrees with its checksum file. That alone does not prove damage:
// when Spark recompresses or encrypts spills to merge them, it keeps the sums of the spills.
var ErrChecksum = errors.New("damaged, or recompressed by Spark")

// file describes the checksum file, and is nil if there is none.
func (c Checksum) file() (*index.Checksum, error) {
	file := &index.Checksum{Suffix: "checksum." + string(c)}
	switch c {
	case Adler32:
		file.New = adler32.New
	case CRC32:
		file.New = crc32.NewIEEE
	case CRC32C:
		file.New = func() hash.Hash32 { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) }
	case NoChecksum:
		return nil, nil
	default:
		return nil, fmt.Errorf("spark: checksum %q is none of ADLER32, CRC32, CRC32C and none", c)
	}
	return file, nil
}

// Verify compares an output's stored bytes with its checksum file, and so needs neither codec nor key. It returns
// the algorithm of the file that it found, or NoChecksum if there is none and only the index was checked.
//
// A mismatch is [ErrChecksum]. An index or data file that is lost or malformed is shuffle.ErrMissing or shuffle.ErrCorrupt.
func Verify(ctx context.Context, store *index.Store, id index.ID) (_ Checksum, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("shuffle %d, map %d: %w", id.Shuffle, id.Map, err)
		}
	}()
	output, err := store.Stat(id, true)
	if err == nil {
		err = output.Each(func(index.Segment) error { return ctx.Err() })
	}
	if err != nil {
		return NoChecksum, err
	}
	for _, algorithm := range []Checksum{Adler32, CRC32, CRC32C} {
		file, _ := algorithm.file() // fails only for other names
		sums, err := os.Open(store.Path(id, file.Suffix))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return algorithm, err
		}
		defer sums.Close()
		return algorithm, compareSums(ctx, output, sums, file.New())
	}
	return NoChecksum, nil
}

func compareSums(ctx context.Context, output *index.Output, file *os.File, sum hash.Hash32) error {
	var stored [8]byte
	stat, err := file.Stat()
	if err != nil {
		return err
	}
	if want := int64(output.Partitions) * int64(len(stored)); stat.Size() != want {
		return fmt.Errorf("its checksum file has %d bytes, not %d: %w", stat.Size(), want, ErrChecksum)
	}
	sums, data := bufio.NewReader(file), disk.Scan(disk.Until(ctx, output.Data), 0, output.Bytes, make([]byte, block.MaxSize))
	first, mismatches := output.Partitions, 0
	for partition := range output.Partitions {
		scan, err := output.Scan(partition, partition+1)
		if err != nil {
			return err
		}
		got, err := data.Sum(sum, scan.End-scan.Start)
		if err != nil {
			return err
		}
		if err := block.ReadFull(sums, stored[:]); err != nil {
			return err
		}
		if binary.BigEndian.Uint64(stored[:]) != uint64(got) {
			first = min(first, partition)
			mismatches++
		}
	}
	if mismatches > 0 {
		return fmt.Errorf("%d of %d segments do not match the checksum file, from partition %d on: %w", mismatches, output.Partitions, first, ErrChecksum)
	}
	return nil
}
