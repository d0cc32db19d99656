package temporal

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"slices"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// maxLocationBytes is what a payload of 2 MiB has to spare beside MaxMaps rows.
const maxLocationBytes = 512 << 10

// A table holds the latest status of every map task, without Sizes, in a form that fits one payload.
type table struct {
	// Version rises with each status that is recorded.
	Version int
	// Common holds the fields that all statuses share.
	Common        shuffle.MapStatus
	Locations     []string
	LocationBytes int
	Rows          rows
	// Formats holds each row's format version, up to the last row that has one.
	Formats []uint8 `json:",omitempty"`
}

type row struct {
	Attempt index.Attempt
	index.Totals
	Location uint16
	Losses   uint8
	// Ready is false until the task has run, and again from a loss until its rerun.
	Ready bool
}

// rows are stored as packed binary, which is a third the size of their JSON.
type rows []row

func (r rows) MarshalText() ([]byte, error) {
	packed, err := binary.Append(nil, binary.BigEndian, []row(r))
	return base64.StdEncoding.AppendEncode(nil, packed), err
}

func (r *rows) UnmarshalText(text []byte) error {
	packed, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return err
	}
	*r = make(rows, len(packed)/binary.Size(row{}))
	_, err = binary.Decode(packed, binary.BigEndian, []row(*r))
	return err
}

// record takes a map task's status, if it is fit to be read with those that came before it.
func (t *table) record(s shuffle.MapStatus) error {
	common := shuffle.MapStatus{Shuffle: s.Shuffle, Fingerprint: s.Fingerprint, KeyID: s.KeyID, Plain: s.Plain}
	if t.Version == 0 {
		t.Common = common
	}
	if common.Ref() != t.Common.Ref() || common.Fingerprint != t.Common.Fingerprint || common.KeyID != t.Common.KeyID {
		return fatal(ErrorInvalid, "the worker that ran map %d has another Dependency or encryption key than the others", s.Map)
	}
	r := &t.Rows[s.Map]
	if r.Losses > 0 && s.Differs(t.status(s.Map)) {
		return fatal(ErrorChanged, "map %d gave other records when it ran again: %d with digest %x, after %d with digest %x",
			s.Map, s.Records, s.Digest, r.Records, r.Digest)
	}
	location, err := t.intern(s.Location)
	if err != nil {
		return err
	}
	*r = row{Attempt: s.Attempt, Totals: s.Totals, Location: location, Losses: r.Losses, Ready: true}
	for len(t.Formats) <= s.Map {
		t.Formats = append(t.Formats, 0)
	}
	t.Formats[s.Map] = s.Version
	t.Version++
	return nil
}

func (t *table) intern(location string) (uint16, error) {
	if i := slices.Index(t.Locations, location); i >= 0 {
		return uint16(i), nil
	}
	quoted, _ := json.Marshal(location)                                               // a string always encodes
	if t.LocationBytes += max(len(quoted)+1, 8); t.LocationBytes > maxLocationBytes { // so at most 2^16 of them
		return 0, fatal(ErrorInvalid, "the locations of the outputs take more than %d bytes", maxLocationBytes)
	}
	t.Locations = append(t.Locations, location)
	return uint16(len(t.Locations) - 1), nil
}

// status is the inverse of record. The task must have run.
func (t *table) status(mapID int) shuffle.MapStatus {
	s, r := t.Common, &t.Rows[mapID]
	s.Map, s.Attempt, s.Totals, s.Location = mapID, r.Attempt, r.Totals, t.Locations[r.Location]
	if mapID < len(t.Formats) {
		s.Version = t.Formats[mapID]
	}
	return s
}

func (t *table) statuses() []shuffle.MapStatus {
	all := make([]shuffle.MapStatus, len(t.Rows))
	for id := range all {
		all[id] = t.status(id)
	}
	return all
}
