package spark

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// A Handle is a registered shuffle of rows. Spark SQL stores no key beside a row, so the row is the key and has no value.
type Handle = shuffle.Handle[Row, struct{}]

// Dependency describes a Spark SQL shuffle, whose ID is 0 until the caller sets it.
// The partitioner is usually a [Schema.Partitioner], and may be nil for [Open].
func Dependency(schema Schema, settings Settings, p partitioner.Partitioner[Row]) (shuffle.Dependency[Row, struct{}], error) {
	format, err := NewFormat(settings)
	return shuffle.Dependency[Row, struct{}]{Key: schema.serializer(), Value: codec.Empty, Partitioner: p, Format: format}, err
}

// Open registers a shuffle that Spark wrote, for reading only, and returns the statuses of all its outputs in dirs:
// all of one executor's blockmgr directories, in any order. Without a partitioner in d, the
// number of partitions is that of the files.
//
// Spark numbers outputs by task attempt, and only its driver knows which of them count. If it ran a
// map task twice, drop the status of the attempt that lost, or its rows are read twice.
func Open(m *shuffle.Manager, d shuffle.Dependency[Row, struct{}], dirs ...string) (*Handle, []shuffle.MapStatus, error) {
	ids, partitions, err := list(d.ID, dirs)
	if err != nil {
		return nil, nil, fmt.Errorf("shuffle %d: %w", d.ID, err)
	}
	if d.ReadFrom = dirs; d.Partitioner == nil {
		d.Partitioner = partitioner.Func(fmt.Sprintf("unknown, of Spark's shuffle %d", d.ID), partitions, func(Row) int { return -1 })
	}
	h, err := shuffle.Register(m, d)
	if err != nil {
		return nil, nil, err
	}
	statuses := make([]shuffle.MapStatus, len(ids))
	for i, id := range ids {
		if statuses[i], err = h.Find(id.Map); err != nil {
			return nil, nil, errors.Join(err, h.Remove()) // which frees the ID, and deletes nothing of Spark's
		}
	}
	return h, statuses, nil
}

// list returns a shuffle's outputs, and how many partitions the first one has.
func list(shuffleID int, dirs []string) (ids []index.ID, partitions int, err error) {
	store, err := index.Open(dirs...)
	if err != nil {
		return nil, 0, err
	}
	defer store.Close()
	if ids, err = store.List(); err != nil {
		return nil, 0, err
	}
	if ids = slices.DeleteFunc(ids, func(id index.ID) bool { return id.Shuffle != shuffleID }); len(ids) == 0 {
		return nil, 0, fmt.Errorf("%w: there is no index in %q", shuffle.ErrMissing, dirs)
	}
	if err := checkOrphans(shuffleID, ids, dirs); err != nil {
		return nil, 0, err
	}
	first, err := store.Stat(ids[0], true)
	if err != nil {
		return nil, 0, err
	}
	return ids, first.Partitions, nil
}

// checkOrphans refuses a data file that has lost its index, since its rows would be left out unseen.
func checkOrphans(shuffleID int, indexed []index.ID, dirs []string) error {
	byMap := func(a, b index.ID) int { return cmp.Compare(a.Map, b.Map) }
	for _, dir := range dirs {
		names, err := fs.Glob(os.DirFS(dir), fmt.Sprintf("??/shuffle_%d_*_0.%s", shuffleID, index.DataSuffix))
		if err != nil {
			return err
		}
		for _, name := range names {
			id, _, ok := index.ParseName(path.Base(name))
			if !ok {
				return fmt.Errorf("the name of %q in %q has no map ID that fits an int", name, dir)
			}
			if _, found := slices.BinarySearchFunc(indexed, id, byMap); !found {
				return fmt.Errorf("%w: map %d has a data file in %q, and no index", shuffle.ErrMissing, id.Map, dir)
			}
		}
	}
	return nil
}
