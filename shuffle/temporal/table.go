package temporal

import (
	"bytes"
	"slices"
	"sort"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/dag"
)

// A table holds the latest status of each of a stage's tasks, without the sizes of their partitions.
type table struct {
	Parts int
	// Common holds the fields that all statuses share.
	Common shuffle.MapStatus
	Rows   []row
	// RawBytes sums up the outputs by partition, for as long as a later stage is to be planned.
	RawBytes []int64
}

type row struct {
	Attempt  []byte // empty until the task has run
	Totals   index.Totals
	Location int // an index into the job's locations
	Format   uint8
	Losses   int
	// Ready is false until the task has run, and again from when its output is lost or removed until its rerun.
	Ready bool
	// Done counts the parts that a sink's task has finished so far.
	Done int
}

// parts returns the range of parts that a task runs.
func (t *table) parts(task int) (from, to int) {
	return (&dag.Plan{Parts: t.Parts}).Range(task, len(t.Rows))
}

// taskOf returns the task whose output has a map ID.
func (t *table) taskOf(mapID int) int {
	return sort.Search(len(t.Rows), func(task int) bool {
		from, _ := t.parts(task)
		return from >= mapID
	})
}

// has reports whether an output is ready, and is its task's latest.
func (t *table) has(output index.Ref) bool {
	r := &t.Rows[t.taskOf(output.Map)]
	return r.Ready && bytes.Equal(r.Attempt, output.Attempt[:])
}

// check returns why a task's status is not fit to be read with those that came before it, if there is a reason.
func (t *table) check(stage string, task int, s *shuffle.MapStatus, locations []string) error {
	if t.Common.Fingerprint != "" && (s.Shuffle != t.Common.Shuffle || s.Fingerprint != t.Common.Fingerprint || s.KeyID != t.Common.KeyID) {
		return fatal(ErrorInvalid, "in stage %q, the worker that ran map %d has another Dependency or encryption key than the others", stage, s.Map)
	}
	if from, _ := t.parts(task); s.Map != from {
		return fatal(ErrorInvalid, "in stage %q, the task that starts at part %d returned the status of map %d", stage, from, s.Map)
	}
	if r := &t.Rows[task]; len(r.Attempt) > 0 && s.Differs(t.status(task, locations)) {
		return fatal(ErrorChanged, "in stage %q, map %d gave other records when it ran again: %d with digest %x, after %d with digest %x",
			stage, s.Map, s.Records, s.Digest, r.Totals.Records, r.Totals.Digest)
	}
	return nil
}

func (t *table) record(task int, s *shuffle.MapStatus, location int) {
	t.Common = shuffle.MapStatus{Shuffle: s.Shuffle, Fingerprint: s.Fingerprint, KeyID: s.KeyID, Plain: s.Plain}
	r := &t.Rows[task]
	if len(r.Attempt) == 0 {
		t.addSizes(s.RawSizes)
	}
	*r = row{Attempt: slices.Clone(s.Attempt[:]), Totals: s.Totals, Location: location, Format: s.Version, Losses: r.Losses, Ready: true}
}

func (t *table) addSizes(sizes shuffle.Sizes) {
	for partition, size := range sizes.All() {
		for len(t.RawBytes) <= partition {
			t.RawBytes = append(t.RawBytes, 0)
		}
		t.RawBytes[partition] += size
	}
}

// status is the inverse of record. The task must have run.
func (t *table) status(task int, locations []string) shuffle.MapStatus {
	s, r := t.Common, &t.Rows[task]
	from, to := t.parts(task)
	s.Map, s.Merged = from, to-from-1
	s.Attempt, s.Totals, s.Version, s.Location = index.Attempt(r.Attempt), r.Totals, r.Format, locations[r.Location]
	return s
}

func (t *table) statuses(locations []string) []shuffle.MapStatus {
	all := make([]shuffle.MapStatus, len(t.Rows))
	for task := range all {
		all[task] = t.status(task, locations)
	}
	return all
}

// meanSizes returns what an output has in each partition on average, rounded up.
func (t *table) meanSizes() shuffle.Sizes {
	means, outputs := slices.Clone(t.RawBytes), int64(len(t.Rows))
	for partition, sum := range means {
		means[partition] = (sum + outputs - 1) / outputs
	}
	return shuffle.NewSizes(means)
}
