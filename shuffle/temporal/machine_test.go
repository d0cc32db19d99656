package temporal

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/worker"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/remote"
)

const testToken = "the-secret-of-this-test"

type statuses = []shuffle.MapStatus

// A machine is a manager that serves its outputs on loopback.
type machine struct {
	manager *shuffle.Manager
	client  *remote.Client
	server  *httptest.Server
	*activities
	handle wordsHandle

	dead, frozen atomic.Bool
	requests     atomic.Int64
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
	handler, err := remote.NewHandler(m.manager.Store(), remote.HandlerConfig{Token: testToken})
	require.NoError(t, err)
	m.server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.requests.Add(1)
		if m.frozen.Load() {
			<-t.Context().Done()
		}
		handler.ServeHTTP(w, r)
	})
	m.server.Start()
	t.Cleanup(func() {
		m.server.Close()
		require.NoError(t, errors.Join(m.client.Close(), m.manager.Close()))
	})
	return m
}

func (m *machine) config(queue string, store Store) Config {
	return Config{Queue: queue, Manager: m.manager, Source: m.client, Store: store}
}

func (m *machine) outputs(t *testing.T) []index.ID {
	t.Helper()
	ids, err := m.manager.Store().List()
	require.NoError(t, err)
	return ids
}

// damage flips a bit of the last byte of an output of the words.
func (m *machine) damage(mapID int) error {
	path := m.manager.Store().Path(index.ID{Shuffle: words().ID, Map: mapID}, index.DataSuffix)
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	data[len(data)-1] ^= 1
	return os.WriteFile(path, data, 0o600)
}

// A cluster is three machines under a fake service. A stage's task n goes to machine n modulo 3, or to the next that is alive.
type cluster struct {
	fakeService
	machines [3]*machine

	// place, if set, gives the number by which an attempt at a map task finds its machine. Attempts count from 1.
	place func(mapID, attempt int) int
	// onTask, if set, runs before each task.
	onTask func(given assignment, attempt int)

	state sync.Mutex
	runs  map[work]int // attempts, by stage and first part
}

// start gives the machines, which the test has made, their activities.
func (c *cluster) start(t *testing.T, store Store, finders func(machine int) finder) {
	t.Helper()
	c.runs, c.register = map[work]int{}, c.route
	for i, m := range c.machines {
		m.activities = newActivities(c, m.config("queue", store), finders(i))
		t.Cleanup(m.leaveJobs)
	}
	c.describe = c.machines[0].describe
}

func (c *cluster) route(r worker.ActivityRegistry) {
	c.machines[0].register(r)
	for name, f := range map[string]func(*assigned, context.Context) (outcome, error){
		planActivity: (*assigned).plan, runActivity: (*assigned).run, surveyActivity: (*assigned).survey,
	} {
		r.RegisterActivityWithOptions(attended(c.machines[0].activities, func(ctx context.Context, given assignment) (outcome, error) {
			return c.choose(given).inStage(f)(ctx, given)
		}), named(name))
	}
}

func (c *cluster) choose(given assignment) *machine {
	n := given.From
	if given.To > given.From {
		n /= given.To - given.From
		c.state.Lock()
		c.runs[work{given.Stage, given.From}]++
		attempt := c.runs[work{given.Stage, given.From}]
		c.state.Unlock()
		if c.onTask != nil {
			c.onTask(given, attempt)
		}
		if c.place != nil && given.Stage == 0 {
			n = c.place(given.From, attempt)
		}
	}
	for c.machines[n%3].dead.Load() {
		n++
	}
	return c.machines[n%3]
}

func (c *cluster) kill(n int) error {
	c.machines[n].dead.Store(true)
	c.machines[n].server.Close()
	return nil
}

// freeze has a machine accept requests and answer none.
func (c *cluster) freeze(n int) error {
	c.machines[n].dead.Store(true)
	c.machines[n].frozen.Store(true)
	return nil
}

// requireClean waits until the machines hold no output.
func requireClean(t *testing.T, machines ...*machine) {
	t.Helper()
	for _, m := range machines {
		eventually(t, "outputs are removed", func() bool { return len(m.outputs(t)) == 0 })
	}
}
