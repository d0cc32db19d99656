package temporal

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/dag"
)

func TestNewWorkerTakesBothHandlesAndRefusesBadSettings(t *testing.T) {
	c, err := client.NewLazyClient(client.Options{HostPort: "127.0.0.1:1"}) // never dialled
	require.NoError(t, err)
	defer c.Close()
	m := newMachine(t, shuffle.Config{})
	config := m.config("words", nil)
	handle := func(id, maps int, aggregate bool) wordsHandle {
		d := words()
		d.ID, d.Maps = id, maps
		return registerWords(t, m.manager, d, aggregate)
	}
	h := handle(0, 1, false)
	tasks := new(wordSum).tasks(h)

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

func TestNewPoolRefusesPipelinesThatItCannotTellApartOrDecode(t *testing.T) {
	c, err := client.NewLazyClient(client.Options{HostPort: "127.0.0.1:1"}) // never dialled
	require.NoError(t, err)
	defer c.Close()
	config := newMachine(t, shuffle.Config{}).config("pool", nil)
	channels := NewPipeline("channels", func(context.Context, chan int) (dag.Builder, error) { return nil, nil })

	_, err = NewPool(c, config, report)
	require.NoError(t, err)
	for text, pipelines := range map[string][]Program{
		"needs a pipeline":                  nil,
		"needs a name":                      {Pipeline[int]{}},
		`two pipelines are named "report"`:  {report, report},
		`parameters of pipeline "channels"`: {channels},
	} {
		_, err = NewPool(c, config, pipelines...)
		assert.ErrorContains(t, err, text)
	}
	_, err = channels.Job(nil)
	assert.ErrorContains(t, err, "chan int")
}
