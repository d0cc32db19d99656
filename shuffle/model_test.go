package shuffle_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

var (
	modelFirst = flag.Uint64("model.first", 0, "the model test's first seed")
	modelSeeds = flag.Uint64("model.seeds", 100, "how many seeds the model test takes")
)

// Each seed draws a question, and has two different tunings answer it. Both must give exactly
// what sorting a slice does. To repeat one: go test -run Model -model.first N -model.seeds 1
func TestEveryTuningGivesThePlainModelsAnswer(t *testing.T) {
	for seed := *modelFirst; seed < *modelFirst+*modelSeeds; seed += uint64(stride()) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 0))
			if rng.IntN(3) == 0 {
				newModel(t, rng, compositeKeys, drawQuestion(rng, true)).check(t, rng)
			} else {
				newModel(t, rng, stringKeys, drawQuestion(rng, false)).check(t, rng)
			}
		})
	}
}

// Sharing pays only for more records than most seeds draw.
func TestLoneTaskThatSharesItsWorkAmongIdleCoresGivesTheModelsAnswer(t *testing.T) {
	needsManyRecords(t)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	rng := rand.New(rand.NewPCG(*modelFirst, 1))
	for _, q := range []question{
		{Fold: noFold, Order: naturalOrder, Read: readCallback, Encrypted: true},
		{Fold: noFold, Order: userOrder, Read: readPull},
		{Fold: aggregateReduceSide, Order: userOrder, Read: readGroups},
	} {
		q.Maps, q.Partitions, q.Records, q.DistinctKeys, q.LongestValue, q.KeyShape = 1, 3, 110_000, 5000, 8, shortKeys
		newModel(t, rng, stringKeys, q).run(t, rng, tuning{MemoryLimit: 64 << 20, SpillRecords: 70_000, Dirs: 1, Parallelism: 1})
	}
}

func TestTasksThatKeepLosingTheirMemoryGiveTheModelsAnswer(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(16))
	for seed := *modelFirst; seed < *modelFirst+*modelSeeds/5; seed += uint64(stride()) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 2))
			q := drawQuestion(rng, false)
			q.Maps, q.Records, q.LongestValue, q.DistinctKeys = 2, 1500, 3000, oneOf(rng, 400, 3000)
			tuning := drawTuning(rng, q.Records)
			tuning.MemoryLimit, tuning.SpillRecords, tuning.Rivals = 4<<20, 0, 2
			newModel(t, rng, stringKeys, q).run(t, rng, tuning)
		})
	}
}

// startRivals runs that many tasks at a time, each of which wants the whole budget, until stop is called.
func startRivals(t *testing.T, m *shuffle.Manager, n int) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	other := newRival(t, m)
	for range n {
		running.Go(func() {
			for ctx.Err() == nil {
				if _, err := other.claim(ctx, int(m.Stats().MemoryLimit)); ctx.Err() == nil {
					assert.NoError(t, err)
				}
				time.Sleep(time.Millisecond) // in which the others can take more than their shares
			}
		})
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// A model holds a question's input, and answers it in memory.
type model[K comparable] struct {
	question
	keys      keyKind[K]
	encode    func(K) []byte
	partition func(K) int
	inputs    [][]modelRecord[K]
}

type modelRecord[K any] struct {
	key         K
	value       string
	partition   int  // of an input
	startsGroup bool // of a grouped read
}

// A payload and a payloadList are structs, so that gob has to describe them.
type (
	payload     struct{ Body []byte }
	payloadList struct{ Items []payload }
)

func newModel[K comparable](t *testing.T, rng *rand.Rand, keys keyKind[K], q question) *model[K] {
	m := &model[K]{question: q, keys: keys}
	t.Logf("%s keys, %+v", keys.serializer.Name(), m.question)
	serializer, err := keys.serializer.Key()
	require.NoError(t, err)
	leading := slices.Clip[[]byte]
	if m.GroupFields > 0 {
		leading, err = serializer.Leading(m.GroupFields)
		require.NoError(t, err)
	}
	hash := partitioner.Hash[K](m.Partitions)
	m.encode = func(key K) []byte {
		encoded, _ := serializer.Append(nil, key)
		return encoded
	}
	m.partition = func(key K) int { return hash.Partition(key, leading(m.encode(key))) }
	for _, texts := range drawInputs(rng, m.question) {
		input := make([]modelRecord[K], len(texts))
		for i, text := range texts {
			key := keys.make(text.Key, rng)
			input[i] = modelRecord[K]{key: key, value: text.Value, partition: m.partition(key)}
		}
		m.inputs = append(m.inputs, input)
	}
	return m
}

// answer is what a read of some partitions must give.
func (m *model[K]) answer(from, to int) (records []modelRecord[K]) {
	for _, input := range m.inputs {
		own := slices.DeleteFunc(slices.Clone(input), func(r modelRecord[K]) bool { return r.partition < from || r.partition >= to })
		slices.SortStableFunc(own, func(a, b modelRecord[K]) int { return cmp.Compare(a.partition, b.partition) })
		records = append(records, own...)
	}
	gathers := m.Fold != noFold || m.Read == readGroups
	slices.SortStableFunc(records, func(a, b modelRecord[K]) (order int) {
		if m.Order == userOrder {
			order = m.keys.coarse(a.key, b.key)
		}
		if order == 0 && (gathers || m.Order == naturalOrder) {
			order = m.keys.natural(a.key, b.key)
		}
		return order
	})
	if m.Fold != noFold {
		records = foldNeighbours(records)
	}
	for i := range records {
		records[i].partition = 0
		records[i].startsGroup = m.Read == readGroups && (i == 0 || !m.together(records[i-1].key, records[i].key))
	}
	return records
}

func (m *model[K]) together(a, b K) bool {
	return a == b || m.GroupFields > 0 && m.keys.sameGroup(a, b)
}

func foldNeighbours[K comparable](records []modelRecord[K]) (folded []modelRecord[K]) {
	for len(records) > 0 {
		var values []string
		key := records[0].key
		for ; len(records) > 0 && records[0].key == key; records = records[1:] {
			values = append(values, records[0].value)
		}
		folded = append(folded, modelRecord[K]{key: key, value: strings.Join(values, ",")})
	}
	return folded
}

// stored is how many records an input's output must hold.
func (m *model[K]) stored(input []modelRecord[K]) int64 {
	if !m.combinesInMaps() {
		return int64(len(input))
	}
	distinct := map[K]bool{}
	for _, r := range input {
		distinct[r.key] = true
	}
	return int64(len(distinct))
}

func (m *model[K]) combinesInMaps() bool {
	return m.Fold == combineBothSides || m.Fold == aggregateBothSides
}

func (m *model[K]) check(t *testing.T, rng *rand.Rand) {
	var digests [2][]uint64
	var first tuning
	for i := range digests {
		tuning := drawTuning(rng, m.Records)
		if i == 0 {
			first = tuning
		}
		if m.combinesInMaps() { // such a task digests a key's partition only if it works that out for each record
			tuning.TypedPartitioner = first.TypedPartitioner
		}
		t.Logf("%+v", tuning)
		for id, status := range m.run(t, rng, tuning) {
			if !status.PartlyCombined {
				assert.Equal(t, m.stored(m.inputs[id]), status.Records, "records of map %d", id)
			}
			digests[i] = append(digests[i], status.Digest)
		}
	}
	assert.Equal(t, digests[0], digests[1], "digests")
}

func (m *model[K]) run(t *testing.T, rng *rand.Rand, tuning tuning) []shuffle.MapStatus {
	manager := newManager(t, tuning.config(t, m.Encrypted))
	defer startRivals(t, manager, tuning.Rivals)()
	d := shuffle.Dependency[K, payload]{
		Maps: m.Maps, Key: m.keys.serializer, Value: gobIf[payload](m.GobValues), Partitioner: partitioner.Hash[K](m.Partitions),
		Compression: tuning.Compression, Sorted: m.Order == naturalOrder, GroupFields: m.GroupFields,
	}
	if tuning.TypedPartitioner {
		d.Partitioner = partitioner.Func("the same", m.Partitions, m.partition)
	}
	if m.Order == userOrder {
		d.Compare = m.keys.coarse
	}
	if m.Fold == combineBothSides {
		d.Combine = func(a, b payload) payload { return payload{append(append(a.Body, ','), b.Body...)} }
	}
	if m.Fold == noFold || m.Fold == combineBothSides {
		return exercise(t, rng, m, tuning, register(t, manager, d), func(p payload) string { return string(p.Body) })
	}
	h, err := shuffle.RegisterAggregate(manager, d, shuffle.Aggregator[payload, payloadList]{
		Serializer: gobIf[payloadList](m.GobAccumulators),
		Create:     func(p payload) payloadList { return payloadList{[]payload{p}} },
		Add:        func(l payloadList, p payload) payloadList { return payloadList{append(l.Items, p)} },
		Merge:      func(a, b payloadList) payloadList { return payloadList{append(a.Items, b.Items...)} },
		MapSide:    m.Fold == aggregateBothSides,
	})
	require.NoError(t, err)
	return exercise(t, rng, m, tuning, h, func(l payloadList) string {
		var text []byte
		for _, p := range l.Items {
			text = append(append(text, ','), p.Body...)
		}
		return string(text[1:])
	})
}

func gobIf[T any](gob bool) codec.Serializer[T] {
	if gob {
		return codec.Gob[T]()
	}
	return codec.Struct[T]()
}

type modelHandle[K, A any] interface {
	readable[K, A]
	RunMaps(ctx context.Context, tasks shuffle.Tasks[K, payload]) ([]shuffle.MapStatus, error)
	Open(ctx context.Context, statuses []shuffle.MapStatus, from, to int) (*shuffle.Reader[K, A], error)
	ReadGroups(ctx context.Context, statuses []shuffle.MapStatus, from, to int, f func(K, shuffle.Group[K, A]) error) error
}

// write passes every value in the same buffer.
func (m *model[K]) write(w *shuffle.Writer[K, payload], input []modelRecord[K], someRaw bool) (err error) {
	var value payload
	values := codec.Struct[payload]()
	for i := 0; i < len(input) && err == nil; i++ {
		r := input[i]
		if value.Body = append(value.Body[:0], r.value...); someRaw && i%3 == 0 {
			encoded, _ := values.Append(nil, value)
			err = w.WriteRaw(r.partition, m.encode(r.key), encoded)
		} else {
			err = w.Write(r.key, value)
		}
	}
	return err
}

// exercise writes the model's inputs, and reads them back in ranges that cover all partitions.
func exercise[K comparable, A any](t *testing.T, rng *rand.Rand, m *model[K], tuning tuning, h modelHandle[K, A], text func(A) string) []shuffle.MapStatus {
	statuses, err := h.RunMaps(t.Context(), shuffle.Tasks[K, payload]{
		Parallelism: tuning.Parallelism,
		Map: func(_ context.Context, id int, w *shuffle.Writer[K, payload]) error {
			return m.write(w, m.inputs[id], tuning.SomeRaw && !m.GobValues)
		},
	})
	require.NoError(t, err)

	mixed := slices.Clone(statuses)
	rng.Shuffle(len(mixed), func(i, j int) { mixed[i], mixed[j] = mixed[j], mixed[i] })
	cuts := []int{0, m.Partitions}
	for range tuning.Parallelism - 1 {
		cuts = append(cuts, rng.IntN(m.Partitions+1))
	}
	slices.Sort(cuts)
	var readers sync.WaitGroup
	for i, to := range cuts[1:] {
		readers.Go(func() {
			got, err := readAs(t.Context(), m.Read, h, mixed, cuts[i], to, text)
			if assert.NoError(t, err) {
				assertSameSequence(t, m.answer(cuts[i], to), got)
			}
		})
	}
	readers.Wait()
	return statuses
}

// readAs looks at the values only after the read's end, since they are its to keep.
func readAs[K comparable, A any](ctx context.Context, way readWay, h modelHandle[K, A], statuses []shuffle.MapStatus, from, to int, text func(A) string) (records []modelRecord[K], err error) {
	var kept []shuffle.Record[K, A]
	starts := map[int]bool{}
	switch way {
	case readCallback:
		kept, err = tryRead(ctx, h, statuses, from, to)
	case readPull:
		var r *shuffle.Reader[K, A]
		if r, err = h.Open(ctx, statuses, from, to); err == nil {
			kept, err = pullAll(r)
		}
	case readGroups:
		err = h.ReadGroups(ctx, statuses, from, to, func(first K, group shuffle.Group[K, A]) error {
			start := len(kept)
			starts[start] = true
			for r, err := range group.Records() {
				if err != nil {
					return err
				}
				kept = append(kept, r)
			}
			if len(kept) == start || kept[start].Key != first {
				return fmt.Errorf("the group at record %d does not start with its key", start)
			}
			return nil
		})
	}
	for i, r := range kept {
		records = append(records, modelRecord[K]{key: r.Key, value: text(r.Value), startsGroup: starts[i]})
	}
	return records, err
}

// pullAll reads to the end, and closes the reader.
func pullAll[K, V any](r *shuffle.Reader[K, V]) (records []shuffle.Record[K, V], err error) {
	defer r.Close()
	for {
		key, value, err := r.Next()
		if err == io.EOF { //nolint:errorlint // only a bare one is the end
			return records, nil
		} else if err != nil {
			return records, err
		}
		records = append(records, shuffle.Record[K, V]{Key: key, Value: value})
	}
}

// assertSameSequence reports the first difference alone, as a full one could take megabytes.
func assertSameSequence[T comparable](t testing.TB, want, got []T) {
	t.Helper()
	for i := range min(len(want), len(got)) {
		if want[i] != got[i] {
			assert.Failf(t, "the records differ", "at %d of %d:\nwant %.300q\ngot  %.300q", i, len(want), fmt.Sprint(want[i]), fmt.Sprint(got[i]))
			return
		}
	}
	assert.Equal(t, len(want), len(got), "number of records") //nolint:testifylint // Len would print them all
}
