package index

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"

	"github.com/sortshuffle/sortshuffle/internal/disk"
	"github.com/sortshuffle/sortshuffle/internal/fault"
)

const (
	schemaSuffix = ".schema"
	// useSuffix ends the name of the file that holds a plain output's Schema.Use, for which its index has no room.
	// Only a shared store writes one, and none for the first use.
	useSuffix = "use"
)

func (s *Store) schemaPath(shuffle int) string {
	return filepath.Join(s.dirs[0], "shuffle_"+strconv.Itoa(shuffle)+schemaSuffix)
}

// Declare records a shuffle's schema in a shared store, or checks it against the one recorded.
// The record is the end of an index, from its info on, and so is checked and versioned as one.
// A damaged record is replaced, since each output's index repeats it. So is that of another use of the ID.
func (s *Store) Declare(ctx context.Context, files *disk.Scope, shuffle int, schema Schema) error {
	if !s.shared {
		return nil
	}
	path := s.schemaPath(shuffle)
	return s.locked(ctx, func() error {
		recorded, err := s.readRecord(path)
		if err == nil && recorded.Use == schema.Use {
			return schema.InVersion(recorded.Version).Match(recorded.Schema)
		}
		if err != nil && !Unsound(err) {
			return err
		}
		text, err := appendRecord(nil, shuffle, schema)
		if err != nil {
			return err
		}
		file, err := files.CreateIn(0)
		if err != nil {
			return err
		}
		if err := cmp.Or(file.Append(text), file.Finish(true)); err != nil {
			return err
		}
		return s.publish(shuffle, []move{{file, path}})
	})
}

func appendRecord(dst []byte, shuffle int, schema Schema) ([]byte, error) {
	return appendInfo(dst, Info{Ref: Ref{ID: ID{Shuffle: shuffle}}, Schema: schema, Version: Version})
}

// readRecord reads a file that holds only a schema's record.
func (s *Store) readRecord(path string) (Info, error) {
	s.disk.Forget(path)
	defer s.disk.Forget(path)
	file := s.disk.File(path)
	stat, err := file.Stat()
	if err != nil {
		return Info{}, missing(err)
	}
	info, _, err := readInfo(file, stat.Size())
	return info, missing(err)
}

// checkUse returns shuffle.ErrMissing for an output that a job holds from another use of its shuffle's ID.
// A store that only reads takes whichever is there.
func (s *Store) checkUse(o *Output, use int) error {
	if !s.shared || s.readOnly {
		return nil
	}
	stored := o.Info
	if o.Plain {
		var err error
		if stored, err = s.readRecord(s.Path(o.ID, useSuffix)); err != nil && !errors.Is(err, fault.ErrMissing) {
			return err
		}
	}
	if stored.Use != use {
		return fmt.Errorf("%w: the one in the job is from use %d of the shuffle's ID, and this is use %d", fault.ErrMissing, stored.Use+1, use+1)
	}
	return nil
}
