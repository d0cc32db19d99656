package pipeline

import (
	"context"
	"errors"
	"math/rand/v2"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// A handle is a shuffle's Handle or AggregateHandle.
type handle[K, V, A any] interface {
	registered
	NewWriter(ctx context.Context, mapID int) (*shuffle.Writer[K, V], error)
	Read(ctx context.Context, statuses []shuffle.MapStatus, from, to int, f func(K, A) error) error
	ReadRaw(ctx context.Context, statuses []shuffle.MapStatus, from, to int, f func(key, value []byte) error) error
	ReadGroups(ctx context.Context, statuses []shuffle.MapStatus, from, to int, f func(K, shuffle.Group[K, A]) error) error
	Plan(statuses []shuffle.MapStatus, target int64) ([]shuffle.Part, error)
	Side(statuses []shuffle.MapStatus) shuffle.Side[K, A]
}

// registered is the part of a handle that does not depend on its types.
type registered interface {
	ID() int
	Partitions() int
	Find(mapID int) (shuffle.MapStatus, error)
	Discard(status shuffle.MapStatus) error
	Remove() error
}

// A stage is one shuffle of a run, which takes records of K and V and gives those of K and A.
type stage[K, V, A any] struct {
	*outputs
	run    *run
	step   *step
	role   string          // tells it from the step's other stages
	handle handle[K, V, A] // once it is registered
	layout[K, V, A]
}

// A layout says how to register a stage.
type layout[K, V, A any] struct {
	dependency shuffle.Dependency[K, V]
	// partitioner is partitioner.Hash by default.
	partitioner func(partitions int) partitioner.Partitioner[K]
	register    func(*shuffle.Manager, shuffle.Dependency[K, V]) (handle[K, V, A], error)
	combines    bool // on the map side
}

// plain returns the layout of a shuffle that folds nothing.
func plain[K, V any](d shuffle.Dependency[K, V]) layout[K, V, V] {
	return layout[K, V, V]{dependency: d, register: func(m *shuffle.Manager, d shuffle.Dependency[K, V]) (handle[K, V, V], error) {
		return shuffle.Register(m, d)
	}}
}

// byHash returns the dependency of a shuffle that brings equal keys together.
func byHash[K, V any](keys codec.Serializer[K], values codec.Serializer[V]) shuffle.Dependency[K, V] {
	return shuffle.Dependency[K, V]{Key: keys, Value: values, HashOrder: true}
}

// newStage plans a shuffle. In a Job or on a cluster it registers it too, so that every process meets a plan's shuffles in the same order.
func newStage[K, V, A any](r *run, s *step, l layout[K, V, A]) *stage[K, V, A] {
	st := &stage[K, V, A]{outputs: new(outputs), run: r, step: s, layout: l}
	st.dependency.Temporary = r.cluster == nil
	if st.partitioner == nil {
		st.partitioner = partitioner.Hash[K]
	}
	r.stages = append(r.stages, st.outputs)
	switch {
	case r.err != nil:
	case r.cluster != nil:
		r.refuse(s, st.registerOnCluster())
	case r.manager.Job() != "":
		r.refuse(s, st.registerInJob())
	}
	return st
}

// firstID is the least ID of a pipeline's shuffle, which leaves the usual ones to a manager's other users.
const firstID = 1 << 30

// open registers the shuffle, unless it is.
func (st *stage[K, V, A]) open(partitions int) (err error) {
	for st.handle == nil && (err == nil || errors.Is(err, fault.ErrInUse)) {
		err = st.registerAs(firstID+rand.IntN(firstID), partitions)
	}
	return st.run.blame(st.step, err)
}

func (st *stage[K, V, A]) registerAs(id, partitions int) error {
	st.dependency.ID, st.dependency.Partitioner = id, st.partitioner(partitions)
	h, err := st.register(st.run.manager, st.dependency)
	if err == nil {
		st.handle, st.shuffle = h, h
	}
	return err
}

const (
	// usualPartitions is for a shuffle of unknown size, and mostUsual keeps a writer's buffers in the cache.
	usualPartitions, mostUsual = 200, 600
	// bytesPerPartition is small enough for a partition's sort to stay in the cache.
	bytesPerPartition = 256 << 10
	// partsPerReader lets the tasks that read a shuffle end at about the same time.
	partsPerReader = 4
)

// partitions returns how many suit so many bytes. They pass mostUsual only where so few would make their readers spill.
func (r *run) partitions(bytes int64) int {
	const most = 2000
	share := r.memory / int64(r.parallelism)
	usual := min(max(bytes/bytesPerPartition, int64(partsPerReader*r.parallelism)), mostUsual)
	return int(min(max(usual, bytes/max(share/4, 4<<20)), most))
}

// partBytes returns how much one task should read, of so many decoded bytes in so many outputs.
func (r *run) partBytes(raw int64, outputs int) int64 {
	if r.cluster != nil {
		return r.cluster.partBytes(raw, outputs)
	}
	return min(max(raw/int64(partsPerReader*r.parallelism), 32<<10), 4*bytesPerPartition)
}

// A recorder returns what turns a task's items into a stage's records.
type recorder[T, K, V any] func(t *task, out *output[K, V]) func(T) error

// fill writes a stage from its input, unless a Job has its outputs already.
func fill[T, K, V, A any](st *stage[K, V, A], input opener[T], record recorder[T, K, V]) error {
	if st.run.cluster != nil {
		return fillOnCluster(st, input, record)
	}
	if st.resume() {
		return nil
	}
	in, err := input()
	if err != nil {
		return err
	}
	return write(st, in, st.run.partitions(in.bytes), record)
}
