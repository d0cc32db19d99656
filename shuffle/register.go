package shuffle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/index/commit"
	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/column"
	"github.com/sortshuffle/sortshuffle/internal/task"
)

// A Handle is a registered shuffle, whose map tasks write and whose reduce tasks read records of K and V.
// It is safe for concurrent use.
type Handle[K, V any] struct {
	*shuffle
	mapSide[K, V]
	reduceSide[K, V]
}

// Register checks a dependency, chooses its writer, and returns its handle.
// In a Job it refuses one that differs from what the job's output was written with.
func Register[K, V any](m *Manager, d Dependency[K, V]) (*Handle[K, V], error) {
	if d.Combine != nil {
		combine := d.Combine
		d.Combine = nil
		h, err := RegisterAggregate(m, d, Aggregator[V, V]{d.Value, identity[V], combine, combine, true})
		if err != nil {
			return nil, err
		}
		return &Handle[K, V]{h.shuffle, h.mapSide, h.reduceSide}, nil
	}
	s, keys, err := register(m, &d, d.Value, false)
	if err != nil {
		return nil, annotate(d.ID, err)
	}
	return &Handle[K, V]{
		s,
		mapSide[K, V]{s: s, keys: keys, value: d.Value},
		reduceSide[K, V]{s: s, keys: keys, value: d.Value, columns: s.columns, ended: new(sync.Pool), steps: func() valueSteps[V] { return keeping(d.Value) }},
	}, nil
}

// register adds a shuffle that stores values of S to the manager.
func register[K, V, S any](m *Manager, d *Dependency[K, V], stored codec.Serializer[S], combined bool) (*shuffle, *keying[K], error) {
	if m == nil || m.store == nil {
		return nil, nil, errors.New("the manager does not come from NewManager")
	}
	keys, err := d.check()
	if err != nil {
		return nil, nil, err
	}
	s := &shuffle{
		manager: m, store: m.store, id: d.ID, maps: d.Maps, foreign: d.Format,
		sorted: d.Sorted || d.Compare != nil, hashOrder: d.HashOrder,
		temporary: d.Temporary && d.Format == nil && m.config.Job == "", tasks: map[*task.Task]struct{}{},
		usersCompression: d.Compression != nil && !block.Builtin(d.Compression), digestsStored: !combined && stored.Relocatable(),
		schema: index.Schema{
			Maps: d.Maps, Partitions: d.Partitioner.Partitions(), Partitioner: d.Partitioner.Fingerprint(),
			Key: d.Key.Name(), Value: stored.Name(), Combined: combined,
		},
	}
	if d.GroupFields > 0 {
		s.schema.Partitioner += fmt.Sprintf(" of %d fields", d.GroupFields)
	}
	if s.format, s.schema.Compression, err = d.storage(m); err != nil {
		return nil, nil, err
	}
	s.columns = &column.Schema{Key: column.TypeOf[K](d.Key.Name()), Value: column.TypeOf[S](stored.Name()), ReadAsRows: s.sorted || combined}
	s.columns = cmp.Or(d.columns, s.columns)
	s.format = s.format.WithColumns(s.columns)
	if s.temporary && m.config.DiskQuota == 0 {
		s.format = s.format.PlainWhile(m.fitsPageCache)
	}
	if combined && d.Format != nil {
		return nil, nil, fmt.Errorf("format %s has no values to combine", d.Format.Name)
	}
	s.fingerprints = [2]string{fingerprint(s.schema.InVersion(1)), fingerprint(s.schema)}
	s.schema.KeyID = m.keyID
	s.kind, s.reason = chooseWriter(combined, stored.Relocatable(), s.schema.Partitions, m.config.BypassThreshold)
	return s, &keys, s.attach(d.ReadFrom)
}

func fingerprint(s index.Schema) string {
	text := fmt.Appendf(nil, "%d %q %q %q %q %t", s.Partitions, s.Partitioner, s.Key, s.Value, s.Compression, s.Combined)
	return strconv.FormatUint(xxh3.Hash(text), 16)
}

// attach claims the shuffle's ID, in the manager and in its job.
func (s *shuffle) attach(readFrom []string) error {
	m := s.manager
	if len(readFrom) > 0 {
		var err error
		if s.store, err = commit.ReadOnly(m.disk, readFrom, m.indexCacheBytes); err != nil {
			return fmt.Errorf("Dependency.ReadFrom: %w", err)
		}
	}
	if err := m.add(s); err != nil || s.readOnly() {
		return err
	}
	files := m.area.NewScope()
	err := m.store.Declare(context.Background(), files, s.id, s.schema)
	if err = errors.Join(err, files.Close()); err != nil {
		m.forget(s, false)
		return fmt.Errorf("job %q: %w", m.config.Job, err)
	}
	return nil
}

func identity[T any](v T) T { return v }

// annotate says which shuffle an error is of.
func annotate(id int, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("shuffle %d: %w", id, err)
}
