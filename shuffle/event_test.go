package shuffle_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/shuffle"
)

type eventLog []shuffle.Event

func (l *eventLog) add(e shuffle.Event) { *l = append(*l, e) }

// take spells the events since the last call, as kind, map and records.
func (l *eventLog) take() (steps []string) {
	for _, e := range *l {
		steps = append(steps, fmt.Sprint(e.Kind, " ", e.Map, " ", e.Records))
	}
	*l = nil
	return steps
}

func TestEventsFollowATasksSteps(t *testing.T) {
	var events eventLog
	d := pairs(3)
	d.ID, d.Partitioner = 6, byNumber(3)
	h := register(t, newManager(t, shuffle.Config{OnEvent: events.add, SpillRecords: 100}), d)

	w := openWriter(t, h, 4, numbered("v", 150, 1))
	status, err := w.Commit()
	require.NoError(t, err)
	require.Len(t, events, 3)
	assert.Equal(t, []shuffle.EventKind{shuffle.EventSpill, shuffle.EventMerge, shuffle.EventCommit}, []shuffle.EventKind{events[0].Kind, events[1].Kind, events[2].Kind})
	assert.Equal(t, 1, events[0].Spills)
	assert.Equal(t, w.Metrics().Merge, events[1].Merge)
	assert.Equal(t, w.Metrics(), events[2].Metrics)
	assert.Equal(t, [2]int{6, 4}, [2]int{events[2].Shuffle, events[2].Map})
	assert.False(t, events[2].Reduce)
	statuses := []shuffle.MapStatus{status, writeMap(t, h, 5, spelled("0a 1b 2c"))}

	events = nil
	_, err = tryRead(t.Context(), h, statuses, 0, 2)
	require.NoError(t, err)
	assert.True(t, events[0].Reduce)
	assert.Equal(t, [3]int{6, 0, 2}, [3]int{events[0].Shuffle, events[0].From, events[0].To})
	assert.Equal(t, []string{"fetch 4 0", "fetch 5 150", "read 5 152"}, events.take())

	openWriter(t, h, 7, spelled("0a")).Abort()
	assert.Error(t, h.Read(t.Context(), statuses, 0, 2, func(_, _ string) error { return assert.AnError }))
	assert.Equal(t, []string{"abort 7 1", "fetch 4 0", "abort 4 1"}, events.take())

	w = openWriter(t, h, 8, nil)
	err = w.Write("3", "")
	w.Abort()
	assert.Equal(t, err, events[0].Err)
	assert.Equal(t, []string{"failure 8 0"}, events.take())
}

func TestEachSpillsEventCountsTheRecordsThatItHolds(t *testing.T) {
	var events eventLog
	h := register(t, newManager(t, shuffle.Config{OnEvent: events.add, SpillRecords: 100}), pairs(1))
	openWriter(t, h, 0, numbered("v", 250, 1))
	assert.Equal(t, []string{"spill 0 100", "spill 0 200"}, events.take())
}

func TestProgressComesEvery65536Records(t *testing.T) {
	var events eventLog
	h := register(t, newManager(t, shuffle.Config{OnEvent: events.add}), pairs(1))
	statuses := writeMaps(t, h, make([]pair, 2<<16))
	assert.Equal(t, []string{"progress 0 65536", "progress 0 131072", "merge 0 131072", "commit 0 131072"}, events.take())
	require.NoError(t, h.ReadRaw(t.Context(), statuses, 0, 1, func(_, _ []byte) error { return nil }))
	assert.Equal(t, []string{"fetch 0 0", "progress 0 65536", "progress 0 131072", "read 0 131072"}, events.take())
}

func TestLoggerGetsEachEventAtTheDebugLevel(t *testing.T) {
	var logged bytes.Buffer
	var level slog.LevelVar
	logger := slog.New(slog.NewJSONHandler(&logged, &slog.HandlerOptions{Level: &level}))
	h := register(t, newManager(t, shuffle.Config{Logger: logger}), pairs(2))
	writeMap(t, h, 0, spelled("a1"))
	assert.Empty(t, logged.String())

	level.Set(slog.LevelDebug)
	status := writeMap(t, h, 1, spelled("a1 a2"))
	readAll(t, h, status)
	failure := openWriter(t, h, 2, nil).WriteRaw(9, nil, nil)
	type line struct {
		Msg, Merge, Error string
		Map, Records, To  int
		Bytes             int64
	}
	var lines []line
	for text := range bytes.Lines(logged.Bytes()) {
		lines = append(lines, line{})
		require.NoError(t, json.Unmarshal(text, &lines[len(lines)-1]))
	}
	assert.Equal(t, []line{
		{Msg: "shuffle merge", Map: 1, Records: 2, Merge: "direct", Bytes: status.Bytes},
		{Msg: "shuffle commit", Map: 1, Records: 2, Merge: "direct", Bytes: status.Bytes},
		{Msg: "shuffle fetch", Map: 1, To: 2, Bytes: status.Bytes},
		{Msg: "shuffle read", Map: 1, Records: 2, To: 2, Bytes: status.Bytes},
		{Msg: "shuffle failure", Map: 2, Error: failure.Error()},
	}, lines)
}

func TestStatsShowWhatIsHeldNowAndSumUpEndedTasks(t *testing.T) {
	dir := t.TempDir()
	m := newManager(t, shuffle.Config{Dirs: []string{dir}, MemoryLimit: 8 << 20, SpillRecords: 60})
	assert.Equal(t, shuffle.Stats{MemoryLimit: 8 << 20}, m.Stats())
	h := register(t, m, pairs(2))
	w := openWriter(t, h, 0, numbered("v", 100, 100))
	during := m.Stats()
	assert.Equal(t, [2]int{1, 1}, [2]int{during.Shuffles, during.Tasks})
	assert.Positive(t, during.MemoryReserved)
	assert.Equal(t, w.Metrics().SpilledDiskBytes, during.DiskBytes)
	assert.Zero(t, during.Counters)

	status, err := w.Commit()
	require.NoError(t, err)
	readAll(t, h, status)
	readAll(t, h, status)
	assert.Error(t, openWriter(t, h, 1, nil).WriteRaw(9, nil, nil))
	after := m.Stats()
	assert.Equal(t, shuffle.Counters{
		Commits: 1, Reads: 2, Failures: 1, RecordsWritten: 100, BytesWritten: status.Bytes,
		RecordsRead: 200, BytesRead: 2 * status.Bytes, Spills: 1, SpilledDiskBytes: during.DiskBytes,
	}, after.Counters)
	assert.GreaterOrEqual(t, after.MemoryPeak, w.Metrics().PeakMemory)
	assert.Positive(t, after.MemoryPooled)
	var onDisk int64
	for _, path := range filesIn(t, dir) {
		file, err := os.Stat(path)
		require.NoError(t, err)
		onDisk += file.Size()
	}
	assert.Equal(t, onDisk, after.DiskBytes)

	require.NoError(t, m.Close())
	assert.Equal(t, shuffle.Stats{MemoryLimit: 8 << 20, MemoryPeak: after.MemoryPeak, Counters: after.Counters}, m.Stats())
}
