package temporal

import (
	"fmt"
	"slices"

	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/dag"
)

// A state is all that is known of a job. One run of the workflow hands it to the next.
type state struct {
	JobID       string
	Job         Job
	FirstID     int
	Fingerprint string
	Published   bool

	Stages []stageState
	// Current is the first stage that has not been whole yet. Tasks of earlier ones run only if it needs their outputs again.
	Current   int
	Locations []string
	// Version rises with each change that a brief shows, and Briefs counts those that have been published.
	Version, Briefs int
}

type stageState struct {
	Shape stageShape
	Plan  *dag.Plan
	Table table
	// Brief is the ID of the workflow that has the stage's last brief.
	Brief string
	// These are the state's version as of their last changes.
	PlanVersion, TableVersion, BriefVersion int
	// Generation counts how often the stage's outputs were removed.
	Generation int
	Reruns     int
}

func newState(jobID string, job Job, graph *shape) *state {
	job.Tasks = min(job.Tasks, MaxMaps/len(graph.Stages))
	s := &state{JobID: jobID, Job: job, FirstID: graph.FirstID, Fingerprint: graph.Fingerprint, Published: graph.Published}
	for _, stage := range graph.Stages {
		s.Stages = append(s.Stages, stageState{Shape: stage})
	}
	return s
}

func (s *state) setPlan(stage *stageState, plan *dag.Plan) {
	stage.Plan, stage.Table = plan, table{Parts: plan.Parts, Rows: make([]row, min(plan.Parts, s.Job.Tasks))}
	if len(plan.Reads) == 0 {
		for _, input := range stage.Shape.Inputs {
			plan.Reads = append(plan.Reads, dag.Read{Input: input, To: plan.Parts})
		}
	}
	s.Version++
	stage.PlanVersion = s.Version
}

func (s *state) record(stage *stageState, task int, status *shuffle.MapStatus) error {
	if err := stage.Table.check(stage.Shape.Name, task, status, s.Locations); err != nil {
		return err
	}
	location := slices.Index(s.Locations, status.Location)
	if location < 0 {
		location, s.Locations = len(s.Locations), append(s.Locations, status.Location)
	}
	if len(stage.Table.Rows[task].Attempt) > 0 {
		stage.Reruns++
	}
	stage.Table.record(task, status, location)
	s.Version++
	stage.TableVersion = s.Version
	return nil
}

// lose notes that a task's output is gone.
func (s *state) lose(stage *stageState, task int) error {
	output := &stage.Table.Rows[task]
	if !output.Ready {
		return nil
	}
	if output.Losses == s.Job.Reruns {
		from, _ := stage.Table.parts(task)
		return fmt.Errorf("in stage %q, the output of map %d is lost again after %d reruns", stage.Shape.Name, from, output.Losses)
	}
	output.Ready = false
	output.Losses++
	s.Version++
	stage.TableVersion = s.Version
	return nil
}

// spent reports whether a stage's outputs should be removed now. Those that had to be made again after that stay until
// the job ends. Otherwise each loss would start the job over, and a long one on failing machines would never end.
func (s *state) spent(stage *stageState) bool {
	return !s.Job.KeepShuffles && !stage.Shape.Sink && stage.Generation == 0 && stage.Shape.LastReader < s.Current
}

func (stage *stageState) forgetOutputs() {
	stage.Generation++
	stage.Table.RawBytes = nil
	for task := range stage.Table.Rows {
		stage.Table.Rows[task].Ready = false
	}
}

func (s *state) generations() []int {
	all := make([]int, len(s.Stages))
	for i := range all {
		all[i] = s.Stages[i].Generation
	}
	return all
}

// packed returns the state as a workflow's input.
func (s *state) packed() ([]byte, error) {
	const most = 2<<20 - 8<<10 // Temporal's default limit on a payload, less room for the event around it
	packed, err := pack(s)
	if err == nil && len(packed) > most {
		err = fatal(ErrorInvalid, "the job's plans, statuses and locations take %d bytes, more than Temporal's payloads may: lower Job.Tasks", len(packed))
	}
	return packed, err
}

// shuffles returns the IDs of all the job's shuffles.
func (s *state) shuffles() (ids []int) {
	for i := range s.Stages {
		if stage := &s.Stages[i].Shape; !stage.Sink {
			ids = append(ids, stage.Shuffle)
		}
	}
	return ids
}

func (s *state) summary() (sum Summary) {
	for i := range s.Stages {
		stage := &s.Stages[i]
		if stage.Shape.Sink {
			sum.Partitions += stage.Table.Parts
		} else {
			sum.Maps += stage.Table.Parts
		}
		for _, r := range stage.Table.Rows {
			sum.Records += r.Totals.Records
			sum.Bytes += r.Totals.Bytes
		}
		sum.Reruns += stage.Reruns
	}
	return sum
}
