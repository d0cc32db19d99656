package temporal

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

const (
	testMaps       = 9
	testPartitions = 4
	testWords      = 100
)

type writer = shuffle.Writer[string, int64]

func words() shuffle.Dependency[string, int64] {
	return shuffle.Dependency[string, int64]{
		ID: 7, Maps: testMaps, Key: codec.String, Value: codec.Int64, Partitioner: partitioner.Hash[string](testPartitions),
	}
}

// A wordSum is the tasks of one shuffle, and what they have done.
type wordSum struct {
	// The hooks run at the start of each attempt, which they are told the number of, from 1.
	onMap    func(ctx context.Context, mapID, attempt int, w *writer) error
	onReduce func(ctx context.Context, partition, attempt int) error

	state   sync.Mutex
	mapped  [testMaps]int
	reduced [testPartitions]int
	sums    map[string]int64
}

// A wordCluster sums words.
type wordCluster struct {
	cluster
	wordSum
}

// A setup changes what each machine registers. Its zero value changes nothing.
type setup struct {
	manager    func(machine int) shuffle.Config
	dependency func(machine int, d *shuffle.Dependency[string, int64])
	aggregate  bool
	store      Store
}

func newCluster(t *testing.T, s setup) *wordCluster {
	t.Helper()
	c := &wordCluster{wordSum: wordSum{sums: map[string]int64{}}}
	for i := range c.machines {
		var config shuffle.Config
		if s.manager != nil {
			config = s.manager(i)
		}
		m, d := newMachine(t, config), words()
		if s.dependency != nil {
			s.dependency(i, &d)
		}
		m.handle, c.machines[i] = registerWords(t, m.manager, d, s.aggregate), m
	}
	c.start(t, s.store, func(i int) finder {
		find, err := single(c.machines[i].handle, c.tasks(c.machines[i].handle))
		require.NoError(t, err)
		return find
	})
	return c
}

type wordsHandle interface {
	Handle[string, int64]
	Read(ctx context.Context, all statuses, from, to int, f func(string, int64) error) error
	Run(ctx context.Context, tasks shuffle.Tasks[string, int64]) error
}

func registerWords(t *testing.T, m *shuffle.Manager, d shuffle.Dependency[string, int64], aggregate bool) (h wordsHandle) {
	t.Helper()
	var err error
	if add := func(a, b int64) int64 { return a + b }; aggregate {
		h, err = shuffle.RegisterAggregate(m, d, shuffle.Aggregator[int64, int64]{
			Serializer: codec.Int64, Create: func(n int64) int64 { return n }, Add: add, Merge: add, MapSide: true,
		})
	} else {
		h, err = shuffle.Register(m, d)
	}
	require.NoError(t, err)
	return h
}

func (c *wordSum) count(counter *int) int {
	c.state.Lock()
	defer c.state.Unlock()
	*counter++
	return *counter
}

// tasks writes each word twice in each map, in an order that differs from attempt to attempt.
func (c *wordSum) tasks(h wordsHandle) shuffle.Tasks[string, int64] {
	return shuffle.Tasks[string, int64]{
		Map: func(ctx context.Context, mapID int, w *writer) (err error) {
			attempt := c.count(&c.mapped[mapID])
			if c.onMap != nil {
				err = c.onMap(ctx, mapID, attempt, w)
			}
			for i := 0; i < 2*testWords && err == nil; i++ {
				err = w.Write(fmt.Sprint("word", (i+attempt*17)%testWords), int64(mapID))
			}
			return err
		},
		Reduce: func(ctx context.Context, all statuses, partition int) error {
			if attempt := c.count(&c.reduced[partition]); c.onReduce != nil {
				if err := c.onReduce(ctx, partition, attempt); err != nil {
					return err
				}
			}
			sums := map[string]int64{}
			if err := h.Read(ctx, all, partition, partition+1, func(word string, n int64) error {
				sums[word] += n
				return nil
			}); err != nil {
				return fmt.Errorf("summing: %w", err)
			}
			c.state.Lock()
			defer c.state.Unlock()
			maps.Copy(c.sums, sums)
			return nil
		},
	}
}

func rightSums() map[string]int64 {
	sums := map[string]int64{}
	for i := range testWords {
		sums[fmt.Sprint("word", i)] = testMaps * (testMaps - 1)
	}
	return sums
}

// before calls f once, as a partition's first attempt begins.
func (c *wordSum) before(partition int, f func() error) {
	c.onReduce = func(_ context.Context, p, attempt int) error {
		if p == partition && attempt == 1 {
			return f()
		}
		return nil
	}
}
