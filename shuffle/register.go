package shuffle

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// A Handle is a registered shuffle, whose map tasks write and whose reduce tasks read records of K and V.
// It is safe for concurrent use.
type Handle[K, V any] struct {
	*shuffle
	mapSide[K, V]
	reduceSide[K, V]
}

// An AggregateHandle is a Handle whose map tasks write values of V, and whose reduce tasks read one A for each key.
// In the signatures of its reads, V stands for A.
type AggregateHandle[K, V, A any] struct {
	*shuffle
	mapSide[K, V]
	reduceSide[K, A]
}

// An Aggregator folds the values of each key into an accumulator of another type.
// Its functions meet values in the order that Dependency.Combine does, and may modify and return their arguments.
type Aggregator[V, A any] struct {
	// Serializer encodes accumulators.
	Serializer codec.Serializer[A]
	// Create makes an accumulator of a key's first value, and Add adds each later one.
	Create func(V) A
	Add    func(A, V) A
	// Merge appends the second accumulator's values to the first's. Only MapSide needs it.
	Merge func(A, A) A
	// MapSide has map tasks aggregate too. That pays when accumulators are smaller than their values, as sums are and lists are not.
	MapSide bool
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
		reduceSide[K, V]{s: s, keys: keys, value: d.Value, stages: func() stages[V] { return keeping(d.Value) }},
	}, nil
}

// RegisterAggregate is Register for a dependency that an Aggregator folds, in place of Combine.
func RegisterAggregate[K, V, A any](m *Manager, d Dependency[K, V], a Aggregator[V, A]) (*AggregateHandle[K, V, A], error) {
	var err error
	h := new(AggregateHandle[K, V, A])
	var keys *keying[K]
	switch {
	case d.Combine != nil:
		err = errors.New("Dependency.Combine must not be set beside an Aggregator")
	case a.Create == nil || a.Add == nil || a.MapSide && a.Merge == nil:
		err = errors.New("an Aggregator needs Create and Add, and Merge too for MapSide")
	case a.Serializer.Err() != nil && d.Value.Err() == nil:
		err = fmt.Errorf("Aggregator.Serializer: %w", a.Serializer.Err())
	case a.MapSide:
		h.shuffle, keys, err = register(m, &d, a.Serializer, true)
	default:
		h.shuffle, keys, err = register(m, &d, d.Value, false)
	}
	if err != nil {
		return nil, annotate(d.ID, err)
	}
	h.mapSide = mapSide[K, V]{s: h.shuffle, keys: keys, value: d.Value}
	h.reduceSide = reduceSide[K, A]{s: h.shuffle, keys: keys, value: a.Serializer, folds: true}
	if a.MapSide {
		h.combining = planCombining(d.Value, a)
		h.stages = func() stages[A] { return merging(a.Serializer, a.Merge) }
	} else {
		h.stages = func() stages[A] { return aggregating(d.Value, a) }
	}
	return h, nil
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
		sorted: d.Sorted || d.Compare != nil, tasks: map[*task]struct{}{},
		schema: index.Schema{
			Maps: d.Maps, Partitions: d.Partitioner.Partitions(), Partitioner: d.Partitioner.Fingerprint(),
			Key: d.Key.Name(), Value: stored.Name(), Combined: combined,
		},
	}
	if d.GroupFields > 0 {
		s.schema.Partitioner += fmt.Sprintf(" of %d fields", d.GroupFields)
	}
	if s.format, s.schema.Compression, err = d.storage(m.config.EncryptionKey); err != nil {
		return nil, nil, err
	}
	if combined && s.format.Layout == record.Sized {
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
		if s.store, err = index.NewReadOnlyStore(m.disk, readFrom, m.cacheBytes); err != nil {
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
