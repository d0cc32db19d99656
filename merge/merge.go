// Package merge joins a task's runs into one, by the cheapest strategy that gives the right result.
// It is a part of the engine under packages shuffle and sorter.
package merge

import (
	"slices"

	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/spill"
)

// A Strategy is how a map task's data file was made.
type Strategy string

// The strategies, from the cheapest.
const (
	// Empty is for a task with no records.
	Empty Strategy = "empty"
	// Direct writes the data file straight from memory.
	Direct Strategy = "direct"
	// Rename takes the one spill that holds everything.
	Rename Strategy = "rename"
	// KernelCopy has the kernel concatenate the spills' segments.
	KernelCopy Strategy = "kernel-copy"
	// BufferedCopy concatenates them through a buffer, without decompressing.
	BufferedCopy Strategy = "buffered-copy"
	// Recompress decompresses them and compresses them again.
	Recompress Strategy = "recompress"
	// ByKey merges their records in key order.
	ByKey Strategy = "by-key"
)

const (
	maxFanIn = 256
	// minKernelCopy is the mean segment length from which a system call for each beats copying twice.
	minKernelCopy = 64 << 10
)

// Options choose the strategy.
type Options struct {
	NoKernelCopy bool
	NoFastMerge  bool
	// Records, if set, selects ByKey. It writes one partition from the runs' cursors, oldest first.
	Records func(w *spill.Writer, partition int, cursors []record.Cursor) error
	// Last, if set, writes records that are in memory, which follow the runs' in each partition.
	// It is for runs that TakesLast accepts.
	Last func(w *spill.Writer) error
}

// TakesLast reports whether one pass can concatenate the runs, beside what the task holds in memory.
func (o Options) TakesLast(t *spill.Task, runs []*spill.Run) bool {
	return !o.decodes() && len(runs) <= o.fanIn(t, runs)
}

func (o Options) decodes() bool { return o.Records != nil || o.NoFastMerge }

// Runs merges runs into one, in the given directory of the task, and removes them.
// Within each partition, earlier runs come first.
func Runs(t *spill.Task, runs []*spill.Run, dir int, o Options) (*spill.Run, Strategy, error) {
	if o.Last == nil {
		var err error
		if runs, err = Narrow(t, runs, o); err != nil {
			return nil, "", err
		}
	}
	return pass(t, runs, dir, o)
}

// Narrow merges neighbouring runs, as few as it can, until the task has the memory to read the rest at once.
func Narrow(t *spill.Task, runs []*spill.Run, o Options) ([]*spill.Run, error) {
	for at := 0; ; at++ {
		fanIn := o.fanIn(t, runs)
		if len(runs) <= fanIn {
			return runs, nil
		}
		n := min(fanIn, len(runs)-fanIn+1)
		if at+n > len(runs) {
			at = 0
		}
		var err error
		if runs, err = replace(t, runs, at, at+n, o); err != nil {
			return nil, err
		}
	}
}

// Tier bounds the runs of a task that keeps spilling, and so their bookkeeping, by the logarithm of their number.
// Where a level has twice as many as a pass can take, it makes a pass that the final merge would need anyway.
func Tier(t *spill.Task, runs []*spill.Run, o Options) (_ []*spill.Run, err error) {
	for end := len(runs); end > 0; {
		start := end - 1
		for start > 0 && runs[start-1].Level == runs[start].Level {
			start--
		}
		n := o.fanIn(t, runs[start:end])
		if end-start < 2*n {
			break
		}
		if runs, err = replace(t, runs, start, start+n, o); err != nil {
			return nil, err
		}
		end = start + 1
	}
	return runs, nil
}

// replace merges runs[start:end] into one, which takes their place.
func replace(t *spill.Task, runs []*spill.Run, start, end int, o Options) ([]*spill.Run, error) {
	merged, _, err := pass(t, runs[start:end], spill.AnyDir, o)
	if err != nil {
		return nil, err
	}
	merged.Level = runs[start].Level + 1
	return slices.Replace(runs, start, end, merged), merged.Park()
}

func (o Options) fanIn(t *spill.Task, runs []*spill.Run) int {
	if o.decodes() {
		return FanIn(t, runs)
	}
	return fanIn(t, 0)
}

// FanIn returns how many such runs the task can decode at once.
func FanIn(t *spill.Task, runs []*spill.Run) int {
	working := 0
	for _, run := range runs {
		working = max(working, run.Working)
	}
	return fanIn(t, working)
}

func fanIn(t *spill.Task, working int) int {
	return int(min(max(t.Memory.Room()/int64(spill.ReaderMemory+working), 2), maxFanIn))
}

func (o Options) strategy(t *spill.Task, runs []*spill.Run) Strategy {
	var bytes, segments int64
	for _, run := range runs {
		bytes, segments = bytes+run.Size(), segments+int64(run.Segments)
	}
	switch {
	case o.Records != nil:
		return ByKey
	case o.NoFastMerge:
		return Recompress
	case o.NoKernelCopy || t.Format.Cipher != nil || bytes < segments*minKernelCopy:
		return BufferedCopy
	}
	return KernelCopy
}
