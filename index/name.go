// Package index names and opens map outputs: a data file of segments, and an index of their offsets.
//
// Programs that shuffle need only package shuffle. This one is for tools and servers that
// work on the files themselves, which start at [Open].
package index

import (
	"encoding/hex"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/zeebo/xxh3"
)

const (
	// DataSuffix ends the name of a data file.
	DataSuffix = "data"
	// IndexSuffix ends the name of an index.
	IndexSuffix = "index"

	subdirs = 64
)

// An ID names a map task's output.
type ID struct {
	Shuffle int `json:"shuffle"`
	Map     int `json:"map"`
}

// An Attempt is the random name of one run of a task. Its text form is 32 hexadecimal digits.
type Attempt [16]byte

func (a Attempt) String() string { return hex.EncodeToString(a[:]) }

// MarshalText returns 32 hexadecimal digits.
func (a Attempt) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, a[:]), nil }

// UnmarshalText reads what MarshalText wrote.
func (a *Attempt) UnmarshalText(text []byte) error {
	if len(text) != 2*len(a) {
		return fmt.Errorf("an attempt has %d hexadecimal digits, not %d", 2*len(a), len(text))
	}
	_, err := hex.Decode(a[:], text)
	return err
}

// A Ref names one attempt's output.
type Ref struct {
	ID
	Attempt Attempt `json:"attempt"`
	// Plain says that the index holds offsets and nothing else, as Spark's does.
	Plain bool `json:"plain,omitempty"`
}

// PlainRef names a plain output, whose index records no attempt. The time of the index's writing stands for that.
func PlainRef(id ID, written time.Time) Ref {
	return Ref{ID: id, Plain: true, Attempt: xxh3.Hash128(fmt.Append(nil, id, written.UnixNano())).Bytes()}
}

// Name returns the name of one of the output's files.
func (id ID) Name(suffix string) string {
	return "shuffle_" + strconv.Itoa(id.Shuffle) + "_" + strconv.Itoa(id.Map) + "_0." + suffix
}

var fileName = regexp.MustCompile(`^shuffle_(0|[1-9]\d*)_(0|[1-9]\d*)_0\.(.+)$`)

// ParseName is the inverse of Name.
func ParseName(name string) (id ID, suffix string, ok bool) {
	parts := fileName.FindStringSubmatch(name)
	if parts == nil {
		return ID{}, "", false
	}
	shuffle, shuffleErr := strconv.Atoi(parts[1])
	mapID, mapErr := strconv.Atoi(parts[2])
	return ID{shuffle, mapID}, parts[3], shuffleErr == nil && mapErr == nil
}

// Place returns which of a writer's directories takes one of the output's files, and its path in there.
// It goes by the Java hash of the name, as Spark does, so that each can read the other's directories.
func (id ID) Place(suffix string, dirs int) (dir int, path string) {
	name := id.Name(suffix)
	var hash int32
	for _, c := range []byte(name) {
		hash = 31*hash + int32(c)
	}
	h := int(max(hash, -hash, 0)) // the lowest int32 has no opposite, and counts as 0
	return h % dirs, filepath.Join(subdirName(h/dirs%subdirs), name)
}

func subdirName(subdir int) string { return fmt.Sprintf("%02x", subdir) }
