package shuffle

import (
	"log/slog"
	"time"

	"github.com/sortshuffle/sortshuffle/merge"
)

// Metrics tell what one task has done so far.
type Metrics struct {
	// Records is how many the caller has written or read.
	Records int64
	// BytesWritten is the size of a map task's data file, and BytesRead what a reduce task has fetched.
	BytesWritten, BytesRead int64
	// Spills counts the times that the task moved its records to disk before its end.
	// ForcedSpills of them were for Config.SpillRecords, and the rest for lack of memory, its own or another task's.
	Spills, ForcedSpills int
	// SpilledMemoryBytes is what the spilled records took in memory, and SpilledDiskBytes what they took on disk.
	SpilledMemoryBytes, SpilledDiskBytes int64
	// Merge is how a map task made its data file: "empty", "direct", "rename", "kernel-copy",
	// "buffered-copy", "recompress" or "by-key".
	Merge merge.Strategy
	// WriteTime is what a map task spent in spills and in Commit.
	WriteTime time.Duration
	// PeakMemory is the most of the budget that the task held.
	PeakMemory int64
}

// An EventKind says what has just happened in a task.
type EventKind string

// The kinds of event.
const (
	EventProgress EventKind = "progress" // another 65,536 records
	EventSpill    EventKind = "spill"
	EventMerge    EventKind = "merge"  // a map task has made its data file
	EventCommit   EventKind = "commit" // and has ended well
	EventFetch    EventKind = "fetch"  // a reduce task has begun on a map output
	EventRead     EventKind = "read"   // a reduce task has ended well
	EventAbort    EventKind = "abort"  // the caller has ended a task early
	EventFailure  EventKind = "failure"
)

// An Event is a step of a task, with the task's metrics after it.
type Event struct {
	Kind    EventKind
	Shuffle int
	// Reduce tells a reduce task's event from a map task's.
	Reduce bool
	// Map is the map task, or the output that a reduce task has reached; -1 before its first.
	Map int
	// From and To are a reduce task's partitions.
	From, To int
	// Err is set for EventFailure.
	Err error
	Metrics
}

// emit tells the manager's observers of the task's latest step.
func (t *shuffleTask) emit(kind EventKind) {
	c := &t.shuffle.manager.config
	if c.OnEvent == nil && c.Logger == nil {
		return
	}
	e := t.event
	e.Kind, e.Metrics = kind, t.metrics()
	if c.OnEvent != nil {
		c.OnEvent(e)
	}
	if c.Logger == nil || !c.Logger.Enabled(t.task.Ctx, slog.LevelDebug) {
		return
	}
	attrs := []slog.Attr{
		slog.Int("shuffle", e.Shuffle), slog.Int("map", e.Map), slog.Int64("records", e.Records),
		slog.Int("spills", e.Spills), slog.Int64("spilled_bytes", e.SpilledDiskBytes), slog.Int64("peak_memory", e.PeakMemory),
	}
	if e.Reduce {
		attrs = append(attrs, slog.Int("from", e.From), slog.Int("to", e.To), slog.Int64("bytes", e.BytesRead))
	}
	if e.Merge != "" {
		attrs = append(attrs, slog.String("merge", string(e.Merge)), slog.Int64("bytes", e.BytesWritten))
	}
	if e.Err != nil {
		attrs = append(attrs, slog.String("error", e.Err.Error()))
	}
	c.Logger.LogAttrs(t.task.Ctx, slog.LevelDebug, "shuffle "+string(kind), attrs...)
}
