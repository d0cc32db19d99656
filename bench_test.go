// These benchmarks time the library through its public API. docs/performance.md explains them.
package sortshuffle_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/sorter"
)

// A large input spills in the budget, and a small one does not.
const (
	small  = 10_000
	large  = 1_000_000
	budget = 32 << 20
)

// A source makes the i-th of some seeded values.
type source[T any] func(r *rand.Rand, i int) T

func randomKey(r *rand.Rand, _ int) []byte { return noise(r, 10) }
func number(r *rand.Rand, _ int) int64     { return r.Int64N(1 << 40) }
func word(r *rand.Rand, _ int) string      { return "w" + strconv.Itoa(r.IntN(1+r.IntN(1+r.IntN(200_000)))) }
func counter(_ *rand.Rand, i int) []byte   { return binary.BigEndian.AppendUint64(nil, uint64(i)) }

func noise(r *rand.Rand, n int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte(r.Uint32())
	}
	return b
}

// logLine returns about 90 bytes, which compress to half.
func logLine(r *rand.Rand, i int) []byte {
	return fmt.Appendf(nil, "ts=%d level=info path=/items/%d status=200 bytes=%d trace=%016x", 1_700_000_000+i, r.IntN(5000), r.IntN(90_000), r.Uint64())
}

type order struct {
	ID       int64
	Customer string
	Items    int32
	Total    float64
	Paid     bool
}

func anOrder(r *rand.Rand, i int) order {
	return order{int64(i), word(r, i), r.Int32N(20), float64(r.IntN(50_000)) / 100, r.IntN(2) == 0}
}

func generate[T any](n int, seed uint64, next source[T]) []T {
	r, values := rand.New(rand.NewPCG(seed, 0)), make([]T, n)
	for i := range values {
		values[i] = next(r, i)
	}
	return values
}

// A job is a shuffle to time. What it leaves unset is two maps on two goroutines, into 1,000 partitions.
type job[K, V any] struct {
	shuffle.Config
	shuffle.Dependency[K, V]
	key         source[K]
	value       source[V]
	parallelism int
	inSlices    bool // the maps call WriteSlice

	keys   []K
	values []V
	bytes  int64 // of the encoded input
}

func newJob[K, V any](key codec.Serializer[K], keys source[K], value codec.Serializer[V], values source[V]) job[K, V] {
	return job[K, V]{
		Config:     shuffle.Config{MemoryLimit: budget},
		Dependency: shuffle.Dependency[K, V]{Maps: 2, Key: key, Value: value, Partitioner: partitioner.Hash[K](1000)},
		key:        keys, value: values, parallelism: 2,
	}
}

type logJob = job[[]byte, []byte]

func logs() logJob                    { return newJob(codec.Bytes, randomKey, codec.Bytes, logLine) }
func counts() job[string, int64]      { return newJob(codec.String, word, codec.Int64, number) }
func add(a, b int64) int64            { return a + b }
func ignore[K, V any](K, V) error     { return nil }
func (j job[K, V]) sorted() job[K, V] { return j.with(func(j *job[K, V]) { j.Sorted = true }).into(4) }

func (j job[K, V]) with(change func(*job[K, V])) job[K, V] {
	change(&j)
	return j
}

func (j job[K, V]) into(partitions int) job[K, V] {
	j.Partitioner = partitioner.Hash[K](partitions)
	return j
}

// prepare makes n records, and a manager.
func (j *job[K, V]) prepare(b *testing.B, n int) *shuffle.Manager {
	j.keys, j.values = generate(n, 1, j.key), generate(n, 2, j.value)
	value := j.Value.Stream()
	var buf []byte
	for i := range n {
		buf, _ = j.Key.Append(buf[:0], j.keys[i])
		buf, _ = value.Append(buf, j.values[i])
		j.bytes += int64(len(buf))
	}
	j.Dirs = []string{b.TempDir()}
	m, err := shuffle.NewManager(j.Config)
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, m.Close()) })
	return m
}

func (j *job[K, V]) tasks() shuffle.Tasks[K, V] {
	return shuffle.Tasks[K, V]{Parallelism: j.parallelism, Map: func(_ context.Context, id int, w *shuffle.Writer[K, V]) error {
		from, to := id*len(j.keys)/j.Maps, (id+1)*len(j.keys)/j.Maps
		if j.inSlices {
			return w.WriteSlice(j.keys[from:to], j.values[from:to])
		}
		for i := from; i < to; i++ {
			if err := w.Write(j.keys[i], j.values[i]); err != nil {
				return err
			}
		}
		return nil
	}}
}

func (j *job[K, V]) mapStage(b *testing.B, m *shuffle.Manager) (*shuffle.Handle[K, V], []shuffle.MapStatus) {
	h, err := shuffle.Register(m, j.Dependency)
	require.NoError(b, err)
	statuses, err := h.RunMaps(b.Context(), j.tasks())
	require.NoError(b, err)
	return h, statuses
}

func measure(b *testing.B, records int, bytes int64, once func() error) {
	b.SetBytes(bytes)
	for b.Loop() {
		require.NoError(b, once())
	}
	b.ReportMetric(float64(records)*float64(b.N)/b.Elapsed().Seconds(), "records/s")
}

// A bench times something on n records.
type bench func(b *testing.B, n int)

// write times the map stage.
func (j job[K, V]) write(b *testing.B, n int) {
	m := j.prepare(b, n)
	measure(b, n, j.bytes, func() error {
		h, _ := j.mapStage(b, m)
		return h.Remove()
	})
}

// A read is one reduce task.
type read[K, V any] func(ctx context.Context, h *shuffle.Handle[K, V], statuses []shuffle.MapStatus, from, to int) error

// read times the reduce stage on one goroutine, in up to 1,000 tasks.
func (j job[K, V]) read(task read[K, V]) bench {
	return func(b *testing.B, n int) {
		j := j
		h, statuses := j.mapStage(b, j.prepare(b, n))
		step := max(h.Partitions()/1000, 1)
		measure(b, n, j.bytes, func() (err error) {
			for from := 0; from < h.Partitions() && err == nil; from += step {
				err = task(b.Context(), h, statuses, from, from+step)
			}
			return err
		})
	}
}

func typed[K, V any](ctx context.Context, h *shuffle.Handle[K, V], statuses []shuffle.MapStatus, from, to int) error {
	return h.Read(ctx, statuses, from, to, ignore)
}

func raw[K, V any](ctx context.Context, h *shuffle.Handle[K, V], statuses []shuffle.MapStatus, from, to int) error {
	return h.ReadRaw(ctx, statuses, from, to, ignore)
}

func pull[K, V any](ctx context.Context, h *shuffle.Handle[K, V], statuses []shuffle.MapStatus, from, to int) error {
	r, err := h.Open(ctx, statuses, from, to)
	if err != nil {
		return err
	}
	defer r.Close()
	for {
		if _, _, err := r.Next(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func drain[K, V any](_ K, group shuffle.Group[K, V]) (err error) {
	for _, err = range group.Values() { // the last pair holds any error
	}
	return err
}

func grouped[K, V any](ctx context.Context, h *shuffle.Handle[K, V], statuses []shuffle.MapStatus, from, to int) error {
	return h.ReadGroups(ctx, statuses, from, to, drain)
}

// cogrouped joins the shuffle with itself, and so reads twice the records that it reports.
func cogrouped[K, V any](ctx context.Context, h *shuffle.Handle[K, V], statuses []shuffle.MapStatus, from, to int) error {
	return shuffle.CoGroup(ctx, h.Side(statuses), h.Side(statuses), from, to, func(key K, left, right shuffle.Group[K, V]) error {
		return cmp.Or(drain(key, left), drain(key, right))
	})
}

func run(b *testing.B, name string, f bench, sizes ...int) {
	for _, n := range sizes {
		b.Run(fmt.Sprintf("%s/records=%d", name, n), func(b *testing.B) { f(b, n) })
	}
}

// stages times a job's write and its typed read.
func stages[K, V any](b *testing.B, name string, j job[K, V], sizes ...int) {
	run(b, name+"/stage=write", j.write, sizes...)
	run(b, name+"/stage=read", j.read(typed), sizes...)
}

func BenchmarkWriter(b *testing.B) {
	run(b, "kind=bypass", logs().into(200).write, small, large)
	run(b, "kind=serialized", logs().write, small, large)
	run(b, "kind=base", counts().with(func(j *job[string, int64]) { j.Combine = add }).write, small, large)
}

func BenchmarkCompression(b *testing.B) {
	for _, c := range []codec.Compression{codec.LZ4, codec.Snappy, codec.Zstd, codec.None} {
		stages(b, "codec="+c.Name(), logs().with(func(j *logJob) { j.Compression = c }), small, large)
	}
}

func BenchmarkEncryption(b *testing.B) {
	stages(b, "key=none", logs(), large)
	stages(b, "key=aes256", logs().with(func(j *logJob) { j.EncryptionKey = make([]byte, 32) }), small, large)
}

func BenchmarkMerge(b *testing.B) {
	roomy := logs().into(8).with(func(j *logJob) { j.MemoryLimit = 512 << 20 })
	run(b, "strategy=empty", roomy.write, 0)
	for _, n := range []int{small, large} {
		spilling := roomy.with(func(j *logJob) { j.SpillRecords = int64(n / 10) })
		run(b, "strategy=direct", roomy.write, n)
		run(b, "strategy=rename", roomy.with(func(j *logJob) { j.SpillRecords = int64(n / 2) }).write, n)
		if n == large { // small segments never go through the kernel
			run(b, "strategy=kernel-copy", spilling.write, n)
		}
		run(b, "strategy=buffered-copy", spilling.with(func(j *logJob) { j.NoKernelCopy = true }).write, n)
		run(b, "strategy=recompress", spilling.with(func(j *logJob) { j.NoFastMerge = true }).write, n)
		run(b, "strategy=by-key", spilling.with(func(j *logJob) { j.Combine = func(_, last []byte) []byte { return last } }).write, n)
	}
}

func BenchmarkSerializer(b *testing.B) {
	jsonOrders := codec.Funcs("json",
		func(_ []byte, o order) ([]byte, error) { return json.Marshal(o) },
		func(src []byte) (o order, err error) { return o, json.Unmarshal(src, &o) })
	serializer(b, "string", codec.String, word)
	serializer(b, "int64", codec.Int64, number)
	serializer(b, "float64", codec.Float64, func(r *rand.Rand, _ int) float64 { return r.Float64() })
	serializer(b, "bool", codec.Bool, func(r *rand.Rand, _ int) bool { return r.IntN(2) == 0 })
	serializer(b, "time", codec.Time, func(r *rand.Rand, _ int) time.Time { return time.Unix(1_700_000_000, r.Int64N(1e15)).UTC() })
	serializer(b, "empty", codec.Empty, func(*rand.Rand, int) struct{} { return struct{}{} })
	serializer(b, "binary", codec.Binary[netip.Addr](), func(r *rand.Rand, _ int) netip.Addr { return netip.AddrFrom4([4]byte(noise(r, 4))) })
	serializer(b, "struct", codec.Struct[order](), anOrder)
	serializer(b, "gob", codec.Gob[order](), anOrder)
	serializer(b, "json", jsonOrders, anOrder)
}

func serializer[V any](b *testing.B, name string, s codec.Serializer[V], values source[V]) {
	stages(b, "value="+name, newJob(codec.Int64, number, s, values), small, large)
}

func BenchmarkRead(b *testing.B) {
	run(b, "kind=typed", logs().read(typed), small, large)
	run(b, "kind=raw", logs().read(raw), small, large)
	run(b, "kind=pull", logs().read(pull), small, large)
	run(b, "kind=sorted", logs().sorted().read(typed), small, large)
	run(b, "kind=combined", counts().into(8).with(func(j *job[string, int64]) { j.Combine = add }).read(typed), small, large)
	run(b, "kind=grouped", counts().into(8).read(grouped), small, large)
	run(b, "kind=cogrouped", counts().into(8).read(cogrouped), small, large)
}

// BenchmarkAggregate times both stages of collecting each key's values in a list.
func BenchmarkAggregate(b *testing.B) {
	lists := shuffle.Aggregator[int64, []int64]{
		Serializer: codec.Struct[[]int64](),
		Create:     func(v int64) []int64 { return []int64{v} },
		Add:        func(list []int64, v int64) []int64 { return append(list, v) },
		Merge:      func(a, b []int64) []int64 { return append(a, b...) },
	}
	for _, lists.MapSide = range []bool{false, true} {
		run(b, fmt.Sprint("mapside=", lists.MapSide), func(b *testing.B, n int) {
			j := counts().into(8)
			m, tasks := j.prepare(b, n), j.tasks()
			measure(b, n, j.bytes, func() error {
				h, err := shuffle.RegisterAggregate(m, j.Dependency, lists)
				require.NoError(b, err)
				tasks.Reduce = func(ctx context.Context, statuses []shuffle.MapStatus, p int) error {
					return h.Read(ctx, statuses, p, p+1, ignore)
				}
				return h.Run(b.Context(), tasks)
			})
		}, small, large)
	}
}

func BenchmarkRangePartitioning(b *testing.B) {
	sample := generate(999, 3, randomKey)
	slices.SortFunc(sample, bytes.Compare)
	bounds, err := partitioner.NewBounds(codec.Bytes, sample...)
	require.NoError(b, err)
	j := logs()
	j.Partitioner, err = partitioner.Range(codec.Bytes, bounds)
	require.NoError(b, err)
	run(b, "stage=write", j.write, small, large)
}

func BenchmarkSorter(b *testing.B) {
	run(b, "keys=random", func(b *testing.B, n int) {
		j := logs()
		j.prepare(b, n)
		measure(b, n, j.bytes, func() error {
			s, err := sorter.New(b.Context(), sorter.Config{Dirs: j.Dirs, MemoryLimit: budget})
			require.NoError(b, err)
			for i := 0; i < n && err == nil; i++ {
				err = s.Add(j.keys[i], j.values[i])
			}
			return cmp.Or(err, s.Sort(ignore), s.Close())
		})
	}, small, large)
}

// BenchmarkShape times inputs that could make a shuffle fall off a cliff, beside the usual ones.
func BenchmarkShape(b *testing.B) {
	keys := func(key source[[]byte]) logJob { return logs().sorted().with(func(j *logJob) { j.key = key }) }
	values := func(size int) logJob {
		return logs().with(func(j *logJob) { j.value = func(r *rand.Rand, _ int) []byte { return noise(r, size) } })
	}
	tasks := func(maps, parallelism int) logJob {
		return logs().with(func(j *logJob) { j.Maps, j.parallelism = maps, parallelism })
	}
	prefix := bytes.Repeat([]byte("/common"), 14)

	stages(b, "shape=usual", logs(), large)
	stages(b, "shape=incompressible", values(90), large)
	stages(b, "shape=1MiB-values", values(1<<20), 100)
	stages(b, "shape=million-partitions", logs().into(1_000_000), large)
	stages(b, "shape=10000-maps", tasks(10_000, 2).into(4), large)
	stages(b, "shape=64-tasks", tasks(64, 64), large)
	stages(b, "shape=one-task", tasks(1, 1), large)
	stages(b, "shape=one-task-one-partition", tasks(1, 1).into(1), large)
	stages(b, "shape=one-task-zstd", tasks(1, 1).into(8).with(func(j *logJob) { j.Compression = codec.Zstd }), large)
	stages(b, "shape=sorted-random", keys(randomKey), large)
	stages(b, "shape=sorted-long-prefix", keys(func(r *rand.Rand, i int) []byte { return slices.Concat(prefix, randomKey(r, i)) }), large)
	stages(b, "shape=sorted-rising", keys(counter), large)
	stages(b, "shape=sorted-falling", keys(func(r *rand.Rand, i int) []byte { return counter(r, large-i) }), large)
	stages(b, "shape=sorted-equal", keys(func(*rand.Rand, int) []byte { return prefix[:10] }), large)
	stages(b, "shape=sorted-by-comparison", keys(randomKey).with(func(j *logJob) { j.Compare = bytes.Compare }), large)
	run(b, "shape=sorted-gob/stage=read", newJob(codec.Int64, number, codec.Gob[order](), anOrder).sorted().read(typed), large)
}

// BenchmarkFirstTask times a new manager's first small shuffle, with nothing pooled. With -benchtime 1x
// and no other benchmark, the process is cold too.
func BenchmarkFirstTask(b *testing.B) {
	j := logs().into(200)
	j.prepare(b, small)
	measure(b, small, j.bytes, func() error {
		m, err := shuffle.NewManager(j.Config)
		require.NoError(b, err)
		h, statuses := j.mapStage(b, m)
		return cmp.Or(typed(b.Context(), h, statuses, 0, h.Partitions()), m.Close())
	})
}
