package objectstore

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"

	"gocloud.dev/blob"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// A commit is the small object that makes a data object a map task's output. A map's commits are numbered from 0,
// and each can be written only once. The last one stands for as long as its data object is whole; after that the
// next number is open. So discarding deletes no commit, and needs no conditional delete to be free of races.
type commit struct {
	Version uint32 `json:"version"`
	// Size is that of the data object.
	Size int64 `json:"size"`
	// Check is the CRC32C of Status, continued from Version, so that a newer commit can be told from a damaged one.
	Check  uint32          `json:"check"`
	Status json.RawMessage `json:"status"`
}

const version = 1

// writeCommit fails with FailedPrecondition if the number is taken, be it by a try of its own whose answer was lost.
func (s *Store) writeCommit(ctx context.Context, number int, status *shuffle.MapStatus, size int64) error {
	text, err := json.Marshal(status)
	if err == nil {
		text, err = json.Marshal(commit{version, size, crc32.Update(version, castagnoli, text), text})
	}
	if err != nil {
		return err
	}
	key := s.commitKey(status.Ref().ID, number)
	_, err = request(ctx, s, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, s.bucket.WriteAll(ctx, key, text, &blob.WriterOptions{ContentType: "application/json", IfNotExist: true})
	})
	return err
}

// Find returns the status of a map task's published output. Its error is shuffle.ErrMissing or
// shuffle.ErrCorrupt if the task has to run. It checks the data's size, and reads check its bytes.
func (s *Store) Find(ctx context.Context, shuffleID, mapID int) (shuffle.MapStatus, error) {
	id := index.ID{Shuffle: shuffleID, Map: mapID}
	status, err := s.findLast(ctx, id)
	return status, annotate("finding", id, err)
}

// findLast is find, with a listing to prove that the commit after the last is absent and was not refused.
func (s *Store) findLast(ctx context.Context, id index.ID) (shuffle.MapStatus, error) {
	for refused := -1; ; {
		status, next, err := s.find(ctx, id)
		if err != nil && !index.Unsound(err) {
			return status, err
		}
		listed, listErr := s.listed(ctx, s.commitKey(id, next))
		switch {
		case listErr != nil:
			return shuffle.MapStatus{}, listErr
		case !listed:
			return status, err
		case next == refused:
			return shuffle.MapStatus{}, fmt.Errorf("the bucket lists %q, and refuses to give it", s.commitKey(id, next))
		}
		refused = next // or it has only just been written
	}
}

// find also returns the number of the next commit. It trusts the bucket that this one is absent, which writing it would prove.
func (s *Store) find(ctx context.Context, id index.ID) (_ shuffle.MapStatus, next int, _ error) {
	var last []byte
	for ; ; next++ {
		text, err := request(ctx, s, func(ctx context.Context) ([]byte, error) {
			return s.bucket.ReadAll(ctx, s.commitKey(id, next))
		})
		if notFound(err) {
			break
		} else if err != nil {
			return shuffle.MapStatus{}, 0, err
		}
		last = text
	}
	if next == 0 {
		return shuffle.MapStatus{}, 0, fmt.Errorf("%w: none is published", shuffle.ErrMissing)
	}
	status, size, err := parseCommit(last, id)
	if err == nil {
		err = s.checkObject(ctx, s.dataKey(status.Ref()), size)
	}
	if err != nil {
		return shuffle.MapStatus{}, next, err
	}
	status.Location = s.config.Location
	return status, next, nil
}

func parseCommit(text []byte, id index.ID) (status shuffle.MapStatus, size int64, err error) {
	var c commit
	sound := json.Unmarshal(text, &c) == nil && crc32.Update(c.Version, castagnoli, c.Status) == c.Check
	switch {
	case sound && c.Version > version:
		err = fmt.Errorf("%w: its commit has version %d, and this release reads up to %d", index.ErrVersion, c.Version, version)
	case !sound, json.Unmarshal(c.Status, &status) != nil, status.Ref().ID != id:
		err = fmt.Errorf("%w: its commit is damaged", shuffle.ErrCorrupt)
	}
	return status, c.Size, err
}
