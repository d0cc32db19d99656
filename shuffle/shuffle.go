package shuffle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/index/commit"
	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/column"
	"github.com/sortshuffle/sortshuffle/internal/task"
)

// A shuffle is the part of a handle that does not depend on its types.
type shuffle struct {
	manager           *Manager
	store             *commit.Store
	id, maps          int
	schema            index.Schema
	fingerprints      [2]string // in format version 1, and since
	format            block.Format
	columns           *column.Schema // of the stored records
	foreign           *Format
	usersCompression  bool
	digestsStored     bool // the digest is of the records as they are stored
	sorted, hashOrder bool
	temporary         bool
	kind              WriterKind
	reason            string

	mu    sync.Mutex
	err   error // once stopped
	tasks map[*task.Task]struct{}

	mapsRan atomic.Bool // RunMaps is under way or has succeeded, and no output was discarded since

	removing sync.Mutex
	removed  bool
}

var (
	errRemoved  = fmt.Errorf("the handle is %w: the shuffle was removed", ErrClosed)
	errReadOnly = errors.New("a dependency with ReadFrom cannot change outputs")
)

// ID returns the dependency's ID.
func (s *shuffle) ID() int { return s.id }

// Maps returns Dependency.Maps.
func (s *shuffle) Maps() int { return s.maps }

// Partitions returns the number of reduce partitions.
func (s *shuffle) Partitions() int { return s.schema.Partitions }

// Kind returns which writer the shuffle's map tasks use.
func (s *shuffle) Kind() WriterKind { return s.kind }

// Reason says, for people, why that writer was chosen.
func (s *shuffle) Reason() string { return s.reason }

// Find returns the status of a map task's committed output, such as one that an earlier process left in the Job.
// Where a program removes a shuffle and registers its ID again, each use of the ID finds only that same use's outputs.
// Its error is ErrMissing or ErrCorrupt if the task has to run. It checks the index, and reads check the data.
func (s *shuffle) Find(mapID int) (MapStatus, error) {
	if err := cmp.Or(s.stopped(), s.checkMapID(mapID)); err != nil {
		return MapStatus{}, annotate(s.id, err)
	}
	o, err := s.store.Find(index.ID{Shuffle: s.id, Map: mapID}, s.schema, s.foreign != nil)
	if err != nil {
		return MapStatus{}, annotate(s.id, err)
	}
	status, err := s.statusOf(o)
	return status, annotate(s.id, err)
}

// Discard deletes the output that a status names, if this manager has it, so that its map task can run again.
// It never deletes a later attempt's sound output.
func (s *shuffle) Discard(status MapStatus) error {
	if err := cmp.Or(s.writable(), s.checkStatus(&status)); err != nil {
		return annotate(s.id, err)
	}
	var others []string
	if s.foreign != nil && s.foreign.Checksum != nil {
		others = append(others, s.foreign.Checksum.Suffix)
	}
	s.mapsRan.Store(false)
	s.manager.readAhead.forget(func(ref index.Ref) bool { return ref == status.Ref() })
	return annotate(s.id, s.store.Discard(context.Background(), status.Ref(), others...))
}

// Remove fails the shuffle's open tasks, deletes its files, a Job's too unless Config.KeepFiles is set, and frees its ID.
// If it fails it can be called again; after that it does nothing.
func (s *shuffle) Remove() error {
	s.removing.Lock()
	defer s.removing.Unlock()
	if s.removed {
		return nil
	}
	s.stop(errRemoved)
	if !s.readOnly() && !s.manager.config.KeepFiles {
		if err := s.store.Remove(context.Background(), s.id); err != nil {
			return annotate(s.id, err)
		}
	}
	s.removed = true
	s.manager.forget(s, true)
	return nil
}

// stop fails the open tasks and all later ones.
func (s *shuffle) stop(cause error) {
	s.mu.Lock()
	tasks := s.tasks
	s.err, s.tasks = cause, nil
	s.mu.Unlock()
	for t := range tasks {
		t.Stop(cause)
	}
	s.manager.readAhead.forget(func(ref index.Ref) bool { return ref.Shuffle == s.id })
}

func (s *shuffle) stopped() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

func (s *shuffle) readOnly() bool { return s.store != s.manager.store }

func (s *shuffle) writable() error {
	if s.readOnly() {
		return errReadOnly
	}
	return s.stopped()
}
