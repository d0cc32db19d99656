// Package merge joins sorted sequences, or a task's runs, into one.
//
// Programs use [Sorted], and read a [Strategy] in a shuffle's metrics. The rest is a part of the engine under
// packages shuffle and sorter, and may change in any release.
package merge

import (
	"slices"

	"github.com/sortshuffle/sortshuffle/internal/block"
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

// Options choose the cheapest strategy that gives the right result.
type Options struct {
	NoKernelCopy bool
	NoFastMerge  bool
	// ByKey, if set, selects that strategy. It merges one partition from the runs' cursors, oldest first.
	ByKey func(cursors []record.Cursor) record.Cursor
	// DecodesKeys says that ByKey holds a decoded key for each run, as it does under a Comparison.
	DecodesKeys bool
}

// TakesLast reports whether one pass can concatenate the runs, beside what the task holds in memory.
func (o Options) TakesLast(s *spill.Set) bool {
	return !o.decodes() && len(s.Runs) <= o.FanIn(s, s.Runs)
}

func (o Options) decodes() bool { return o.ByKey != nil || o.NoFastMerge }

// All merges a set's runs into one, in the given directory of the task, and removes them.
// Within each partition, earlier runs come first. Last may be set if TakesLast allows it:
// it writes records that are in memory, which follow the runs' in each partition.
func (o Options) All(s *spill.Set, dir int, last func(*block.Writer) error) (*spill.Run, Strategy, error) {
	if last == nil {
		if err := o.Narrow(s); err != nil {
			return nil, "", err
		}
	}
	return o.pass(s, s.Runs, dir, last)
}

// Narrow merges neighbouring runs, as few as it can, until the task has the memory to read the rest at once.
func (o Options) Narrow(s *spill.Set) error {
	for at := 0; ; at++ {
		fanIn := o.FanIn(s, s.Runs)
		if len(s.Runs) <= fanIn {
			return nil
		}
		n := min(fanIn, len(s.Runs)-fanIn+1)
		if at+n > len(s.Runs) {
			at = 0
		}
		if err := o.replace(s, at, at+n); err != nil {
			return err
		}
	}
}

// Tier bounds the runs of a task that keeps spilling, and so their bookkeeping, by the logarithm of their number.
// Where a level has twice as many as a pass can take, it makes a pass that the final merge would need anyway.
func (o Options) Tier(s *spill.Set) error {
	for end := len(s.Runs); end > 0; {
		start := end - 1
		for start > 0 && s.Runs[start-1].Level == s.Runs[start].Level {
			start--
		}
		n := o.FanIn(s, s.Runs[start:end])
		if end-start < 2*n {
			break
		}
		if err := o.replace(s, start, start+n); err != nil {
			return err
		}
		end = start + 1
	}
	return nil
}

// replace merges the runs from start to end into one, which takes their place.
func (o Options) replace(s *spill.Set, start, end int) error {
	merged, _, err := o.pass(s, s.Runs[start:end], spill.AnyDir, nil)
	if err != nil {
		return err
	}
	merged.Level = s.Runs[start].Level + 1
	s.Runs = slices.Replace(s.Runs, start, end, merged)
	return merged.Park()
}

// FanIn returns how many such runs the task has the memory to merge at once.
func (o Options) FanIn(s *spill.Set, runs []*spill.Run) int {
	decoding := 0
	for _, run := range runs {
		switch {
		case o.DecodesKeys: // the key, and as much garbage
			decoding = max(decoding, run.DecodeMemory+2*run.Written.Largest)
		case o.decodes():
			decoding = max(decoding, run.DecodeMemory)
		}
	}
	return int(min(max(s.Memory.Room()/int64(spill.ReaderMemory+decoding), 2), maxFanIn))
}

func (o Options) strategy(s *spill.Set, runs []*spill.Run) Strategy {
	var bytes, segments int64
	for _, run := range runs {
		bytes += run.Size()
		segments += int64(run.Segments)
	}
	switch {
	case o.ByKey != nil:
		return ByKey
	case o.NoFastMerge:
		return Recompress
	case o.NoKernelCopy || s.Format.Cipher != nil || bytes < segments*minKernelCopy:
		return BufferedCopy
	}
	return KernelCopy
}
