package objectstore

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/sortshuffle/sortshuffle/index"
)

// A data object is a table, and then the output's data file as it was stored. The table has an entry
// for each partition and one more:
//
//	offset  uint64  where the partition starts in the data file
//	sum     uint32  the CRC32C of its bytes if the output is plain; other outputs' blocks have their own
//	check   uint32  CRC32C of the above, continued from the attempt's first four bytes plus the partition
//
// with big-endian integers. An index keeps its checks apart from its offsets, which would cost a reducer
// further requests. Here any run of entries proves itself, and a status tells where the data starts.
const (
	fieldsSize = 8 + 4
	entrySize  = fieldsSize + 4
)

type entry struct {
	offset int64
	sum    uint32
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// entryOffset returns where a partition's entry lies.
func entryOffset(partition int) int64 { return int64(partition) * entrySize }

func tableSize(partitions int) int64 { return entryOffset(partitions + 1) }

func entryCheck(fields []byte, attempt index.Attempt, partition int) uint32 {
	return crc32.Update(binary.BigEndian.Uint32(attempt[:])+uint32(partition), castagnoli, fields[:fieldsSize])
}

func (e entry) append(dst []byte, attempt index.Attempt, partition int) []byte {
	start := len(dst)
	dst = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(dst, uint64(e.offset)), e.sum)
	return binary.BigEndian.AppendUint32(dst, entryCheck(dst[start:], attempt, partition))
}

// A table is a run of entries.
type table []byte

func (t table) len() int { return len(t) / entrySize }

func (t table) at(i int) entry {
	return entry{int64(binary.BigEndian.Uint64(t[i*entrySize:])), binary.BigEndian.Uint32(t[i*entrySize+8:])}
}

// sound reports whether the entries are an attempt's from a partition on, and rise within its size.
func (t table) sound(attempt index.Attempt, first int, size int64) bool {
	var last int64
	for i := range t.len() {
		stored, offset := t[i*entrySize:], t.at(i).offset
		if binary.BigEndian.Uint32(stored[fieldsSize:]) != entryCheck(stored, attempt, first+i) || offset < last || offset > size {
			return false
		}
		last = offset
	}
	return true
}
