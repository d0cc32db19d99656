package commit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strconv"

	"github.com/sortshuffle/sortshuffle/index"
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
func (s *Store) Declare(ctx context.Context, files *disk.Scope, shuffle int, schema index.Schema) error {
	if !s.shared {
		return nil
	}
	path := s.schemaPath(shuffle)
	return s.locked(ctx, func() error {
		recorded, err := s.readRecord(path)
		if err == nil && recorded.Use == schema.Use {
			return schema.InVersion(recorded.Version).Match(recorded.Schema)
		}
		if err != nil && !index.Unsound(err) {
			return err
		}
		file, err := files.CreateIn(0)
		if err != nil {
			return err
		}
		if err := writeRecord(appender{ctx, file}, shuffle, schema); err != nil {
			return err
		}
		if err := file.Finish(true); err != nil {
			return err
		}
		return s.publish(shuffle, []move{{file, path}})
	})
}

func writeRecord(w io.Writer, shuffle int, schema index.Schema) error {
	record, err := index.AppendInfo(nil, index.Info{Ref: index.Ref{ID: index.ID{Shuffle: shuffle}}, Schema: schema, Version: index.Version})
	if err == nil {
		_, err = w.Write(record)
	}
	return err
}

// readRecord reads a file that holds only a schema's record.
func (s *Store) readRecord(path string) (index.Info, error) {
	defer s.disk.Forget(path)
	return s.ReadInfo(path)
}

// checkUse returns shuffle.ErrMissing for an output that a job holds from another use of its shuffle's ID.
// A store that only reads takes whichever is there.
func (s *Store) checkUse(o *index.Output, use int) error {
	if !s.shared {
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
