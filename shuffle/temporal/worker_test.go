package temporal

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/sortshuffle/sortshuffle/shuffle"
)

func TestNewWorkerTakesBothHandlesAndRefusesBadSettings(t *testing.T) {
	c, err := client.NewLazyClient(client.Options{HostPort: "127.0.0.1:1"}) // never dialled
	require.NoError(t, err)
	defer c.Close()
	m := newMachine(t, shuffle.Config{})
	config := Config{Queue: "words", Manager: m.manager, Source: m.client}
	handle := func(id, maps int, aggregate bool) wordsHandle {
		d := words()
		d.ID, d.Maps = id, maps
		return registerWords(t, m.manager, d, aggregate)
	}
	h := handle(0, 1, false)
	tasks := new(cluster).tasks(h)

	_, err = NewWorker(c, h, tasks, config)
	assert.NoError(t, err)
	_, err = NewWorker(c, handle(1, MaxMaps, true), tasks, config)
	assert.NoError(t, err)

	_, err = NewWorker(c, handle(2, MaxMaps+1, false), tasks, config)
	assert.ErrorContains(t, err, "Dependency.Maps is 20001")
	_, err = NewWorker(c, handle(3, 0, false), tasks, config)
	assert.ErrorContains(t, err, "Dependency.Maps is 0")
	_, err = NewWorker(nil, h, tasks, config)
	assert.ErrorContains(t, err, "needs a client")
	_, err = NewWorker(c, h, tasks, Config{Queue: "words"})
	assert.ErrorContains(t, err, "Source must be set")
	_, err = NewWorker(c, h, shuffle.Tasks[string, int64]{Map: tasks.Map}, config)
	assert.ErrorContains(t, err, "Reduce must be set")
}
