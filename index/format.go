package index

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"strings"

	"github.com/sortshuffle/sortshuffle/internal/fault"
)

// An index is
//
//	offsets  int64 for each partition and one more, from 0
//	checks   uint32 for each page of 512 offsets: its CRC32C, continued from the attempt's first four bytes plus the page's number
//	raw      the decoded size of each partition, as a shuffle.Sizes, and its CRC32C, continued from the attempt's first four bytes less one
//	info     an Info, as JSON
//	length   uint32, of info
//	version  uint32
//	check    uint32, the CRC32C of info, length and version
//	magic    "SSHF"
//
// with big-endian integers. A reducer thus verifies one page, not all the offsets.
// Every version ends in the same four fields, so that a newer file can be told from a damaged one. Version 1 lacks raw.
const (
	// Version is the newest format that this release reads, and the one that it writes.
	Version = 2
	// MaxPartitions is the most partitions that an output may have. Its index then takes 512 MiB.
	MaxPartitions = 1 << 26

	offsetSize  = 8
	checkSize   = 4
	pageOffsets = 512
	pageSize    = pageOffsets * offsetSize
	tailSize    = 16
	magic       = "SSHF"
	maxInfo     = 1 << 20
	usualInfo   = 1 << 10 // bytes that hold most infos and their tails
)

// ErrVersion is returned for output that a later release wrote.
var ErrVersion = errors.New("unknown format version")

// A Schema is what the writers and readers of a shuffle must agree on.
type Schema struct {
	// Maps is the number of map tasks, or zero if that was not declared.
	Maps        int    `json:"maps,omitempty"`
	Partitions  int    `json:"partitions"`
	Partitioner string `json:"partitioner"`
	Key         string `json:"key"`
	Value       string `json:"value"`
	Compression string `json:"compression"`
	// Combined says that the values are accumulators. Unless an output is PartlyCombined, each key appears once
	// in a segment, and in byte order.
	Combined bool `json:"combined,omitempty"`
	// KeyID names the encryption key, if there is one, without giving it away.
	KeyID string `json:"keyID,omitempty"`
	// Use counts how often the writer's manager had removed a shuffle of this ID from the job.
	// It tells apart the rounds of a loop that reuses IDs. Readers need not agree on it.
	Use int `json:"use,omitempty"`
}

// InVersion returns the schema as a format version spells it, given an Info.Version.
// Version 1 named the 32-bit words of package math/big as it named the 64-bit ones.
func (s Schema) InVersion(version uint8) Schema {
	if version < 2 {
		s.Key = strings.ReplaceAll(s.Key, "[]big.Word32", "[]uint")
		s.Value = strings.ReplaceAll(s.Value, "[]big.Word32", "[]uint")
	}
	return s
}

// Match returns an error that names the first way in which a stored schema differs from s.
func (s Schema) Match(stored Schema) error {
	if s.KeyID != stored.KeyID {
		return fault.ErrKey
	}
	for _, field := range [][3]string{
		{"map count", fmt.Sprint(cmp.Or(stored.Maps, s.Maps)), fmt.Sprint(cmp.Or(s.Maps, stored.Maps))},
		{"partition count", fmt.Sprint(stored.Partitions), fmt.Sprint(s.Partitions)},
		{"partitioner", stored.Partitioner, s.Partitioner},
		{"key serializer", stored.Key, s.Key},
		{"value serializer", stored.Value, s.Value},
		{"compression", stored.Compression, s.Compression},
		{"map-side combine", fmt.Sprint(stored.Combined), fmt.Sprint(s.Combined)},
	} {
		if field[1] != field[2] {
			return fmt.Errorf("it was written with %s %q, not %q", field[0], field[1], field[2])
		}
	}
	return nil
}

// A Checksum is a third file beside an output, with a big-endian int64 sum of each segment's stored bytes.
type Checksum struct {
	// Suffix ends the file's name.
	Suffix string
	New    func() hash.Hash32
}

// Totals sum up an output.
type Totals struct {
	Records int64 `json:"records"`
	// Bytes is the size of the data file, and RawBytes that of its records before compression.
	Bytes    int64 `json:"bytes"`
	RawBytes int64 `json:"rawBytes"`
	// Digest is the same for any two attempts that wrote the same records to the same partitions, whatever their
	// order, compression and spills, if they have the same format version and the same encryption key or none.
	Digest uint64 `json:"digest,string"`
}

// Info is what an index says of its output. A plain one gives only Ref, Partitions and Bytes.
type Info struct {
	Ref
	Schema
	Totals
	// Version is the format version that the output was written in. It is zero for version 1.
	Version uint8 `json:"version,omitempty"`
	// PartlyCombined says that the task stopped combining for a while, since its keys rarely repeated.
	PartlyCombined bool `json:"partlyCombined,omitempty"`
}

func checksum(seed uint32, p []byte) uint32 {
	return crc32.Update(seed, crc32.MakeTable(crc32.Castagnoli), p)
}

func (r Ref) pageCheck(number int, page []byte) uint32 {
	return checksum(binary.BigEndian.Uint32(r.Attempt[:])+uint32(number), page)
}

func (r Ref) rawSizesCheck(sizes []byte) uint32 { return r.pageCheck(-1, sizes) }

func offsetsSize(partitions int) int64 { return int64(partitions+1) * offsetSize }
func checksSize(partitions int) int64  { return int64(partitions/pageOffsets+1) * checkSize }

// AppendInfo appends the end of an index, from its info on.
func AppendInfo(dst []byte, info Info) ([]byte, error) {
	text, err := json.Marshal(info)
	if err == nil && len(text) > maxInfo {
		err = fmt.Errorf("the names of the serializers and the partitioner take over %d bytes", maxInfo)
	}
	start := len(dst)
	dst = binary.BigEndian.AppendUint32(append(dst, text...), uint32(len(text)))
	dst = binary.BigEndian.AppendUint32(dst, Version)
	return append(binary.BigEndian.AppendUint32(dst, checksum(0, dst[start:])), magic...), err
}

// ReadInfo reads what AppendInfo has put at the end of a file.
func (s *Store) ReadInfo(path string) (Info, error) {
	opened, stat, err := s.config.Files.Open(path, false)
	if err != nil {
		return Info{}, missing(err)
	}
	info, _, err := file{opened, path}.readInfo(stat.Size())
	return info, err
}

// readInfo reads the end of an index of that size, and returns where its info starts.
func (f file) readInfo(size int64) (info Info, start int64, err error) {
	end := make([]byte, max(min(size, usualInfo), tailSize))
	if err := f.readFull(end, max(size-int64(len(end)), 0)); err != nil {
		return info, 0, err
	}
	text, tail := end[:len(end)-tailSize], end[len(end)-tailSize:]
	length, version := int64(binary.BigEndian.Uint32(tail)), binary.BigEndian.Uint32(tail[4:])
	if string(tail[12:]) != magic || length > min(size-tailSize, maxInfo) {
		return info, 0, fault.Corrupt("%s does not end as an index does", f.path)
	}
	if length > int64(len(text)) {
		text = make([]byte, length)
		if err := f.readFull(text, size-tailSize-length); err != nil {
			return info, 0, err
		}
	}
	text = text[len(text)-int(length):]
	switch {
	case checksum(checksum(0, text), tail[:8]) != binary.BigEndian.Uint32(tail[8:]):
		return info, 0, fault.Corrupt("%s: the checksum of its description does not match", f.path)
	case version < 1 || version > Version:
		return info, 0, fmt.Errorf("%w: %s has version %d, and this release reads up to %d", ErrVersion, f.path, version, Version)
	case json.Unmarshal(text, &info) != nil, info.Plain, info.Partitions < 1, info.Partitions > MaxPartitions:
		return info, 0, fault.Corrupt("%s has a malformed description", f.path)
	}
	return info, size - tailSize - length, nil
}
