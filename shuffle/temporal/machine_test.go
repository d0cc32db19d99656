package temporal

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/worker"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/remote"
)

const (
	testMaps       = 9
	testPartitions = 4
	testWords      = 100
	testToken      = "the-secret-of-this-test"
)

type (
	writer   = shuffle.Writer[string, int64]
	statuses = []shuffle.MapStatus
)

func words() shuffle.Dependency[string, int64] {
	return shuffle.Dependency[string, int64]{
		ID: 7, Maps: testMaps, Key: codec.String, Value: codec.Int64, Partitioner: partitioner.Hash[string](testPartitions),
	}
}

// A machine is a manager that serves its outputs on loopback.
type machine struct {
	manager *shuffle.Manager
	client  *remote.Client
	server  *httptest.Server
	*activities[string, int64]
	dead bool
}

func newMachine(t *testing.T, config shuffle.Config) *machine {
	t.Helper()
	var err error
	m := &machine{server: httptest.NewUnstartedServer(nil)}
	m.client, err = remote.NewClient(remote.ClientConfig{Token: testToken, Peers: []string{"127.0.0.1/32"}, Tries: 2})
	require.NoError(t, err)
	config.Dirs, config.Location, config.Source = []string{t.TempDir()}, "http://"+m.server.Listener.Addr().String(), m.client
	m.manager, err = shuffle.NewManager(config)
	require.NoError(t, err)
	m.server.Config.Handler, err = remote.NewHandler(m.manager.Store(), remote.HandlerConfig{Token: testToken})
	require.NoError(t, err)
	m.server.Start()
	t.Cleanup(func() {
		m.server.Close()
		require.NoError(t, errors.Join(m.client.Close(), m.manager.Close()))
	})
	return m
}

func (m *machine) path(mapID int, suffix string) string {
	return m.manager.Store().Path(index.ID{Shuffle: words().ID, Map: mapID}, suffix)
}

func (m *machine) outputs(t *testing.T) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(m.path(0, index.DataSuffix), "..", "..", "*", "*."+index.DataSuffix))
	require.NoError(t, err)
	return paths
}

// damage flips a bit of an output's last byte.
func (m *machine) damage(mapID int) error {
	path := m.path(mapID, index.DataSuffix)
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	data[len(data)-1] ^= 1
	return os.WriteFile(path, data, 0o600)
}

// A cluster sums words on three machines. Task n goes to machine n modulo 3, or to the next that is alive.
type cluster struct {
	service
	machines [3]*machine

	// The hooks run at the start of each attempt, which they are told the number of, from 1.
	onMap    func(ctx context.Context, mapID, attempt int, w *writer) error
	onReduce func(ctx context.Context, partition, attempt int) error
	// place, if set, gives the number by which an attempt at a map task finds its machine.
	place func(mapID, attempt int) int

	state   sync.Mutex
	mapped  [testMaps]int
	reduced [testPartitions]int
	sums    map[string]int64
}

// A setup changes what each machine registers. Its zero value changes nothing.
type setup struct {
	manager    func(machine int) shuffle.Config
	dependency func(machine int, d *shuffle.Dependency[string, int64])
	aggregate  bool
	store      Store
}

func newCluster(t *testing.T, s setup) *cluster {
	t.Helper()
	c := &cluster{sums: map[string]int64{}}
	c.register = c.route
	for i := range c.machines {
		var config shuffle.Config
		if s.manager != nil {
			config = s.manager(i)
		}
		m, d := newMachine(t, config), words()
		if s.dependency != nil {
			s.dependency(i, &d)
		}
		h := registerWords(t, m.manager, d, s.aggregate)
		var err error
		m.activities, err = newActivities(c, h, c.tasks(h), Config{Queue: "words", Manager: m.manager, Source: m.client, Store: s.store})
		require.NoError(t, err)
		c.machines[i] = m
	}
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

func (c *cluster) count(counter *int) int {
	c.state.Lock()
	defer c.state.Unlock()
	*counter++
	return *counter
}

// tasks writes each word twice in each map, in an order that differs from attempt to attempt.
func (c *cluster) tasks(h wordsHandle) shuffle.Tasks[string, int64] {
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

func (c *cluster) route(r worker.ActivityRegistry) {
	c.machines[0].register(r)
	for _, m := range c.machines {
		m.cache = newStatusCache(c) // every test environment has the same run ID
	}
	r.RegisterActivityWithOptions(func(ctx context.Context, task mapTask) (mapResult, error) {
		n := task.Map
		if c.place != nil {
			n = c.place(task.Map, c.mapped[task.Map]+1)
		}
		return c.alive(n).runMap(ctx, task)
	}, named(mapActivity))
	r.RegisterActivityWithOptions(func(ctx context.Context, task reduceTask) (*loss, error) {
		return c.alive(task.Partition).runReduce(ctx, task)
	}, named(reduceActivity))
}

func (c *cluster) alive(n int) *machine {
	c.state.Lock()
	defer c.state.Unlock()
	for c.machines[n%3].dead {
		n++
	}
	return c.machines[n%3]
}

func (c *cluster) kill(n int) error {
	c.state.Lock()
	defer c.state.Unlock()
	c.machines[n].dead = true
	c.machines[n].server.Close()
	return nil
}

// before calls f once, as a partition's first attempt begins.
func (c *cluster) before(partition int, f func() error) {
	c.onReduce = func(_ context.Context, p, attempt int) error {
		if p == partition && attempt == 1 {
			return f()
		}
		return nil
	}
}
