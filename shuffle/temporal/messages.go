package temporal

import (
	"bytes"
	"encoding/gob"

	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/dag"
)

// The names by which the workflows and the workers call each other.
const (
	stagesWorkflow = Workflow + ".stages" // takes a packed state, returns Summary

	stagesQuery   = Workflow + ".stages"   // of Workflow: returns the ID of its stagesWorkflow
	briefQuery    = Workflow + ".brief"    // takes a stage's index, returns a packed brief
	progressQuery = Workflow + ".progress" // returns []StageProgress

	describeActivity = Workflow + ".describe" // takes Job, returns outcome
	planActivity     = Workflow + ".plan"     // takes assignment, returns outcome
	runActivity      = Workflow + ".run"      // takes assignment, returns outcome
	surveyActivity   = Workflow + ".survey"   // takes assignment, returns outcome
	removeActivity   = Workflow + ".remove"   // takes shuffle IDs, returns outcome
)

// A shape is what a worker takes a job's graph to be.
type shape struct {
	FirstID int
	// Fingerprint must be the same on all workers.
	Fingerprint string
	// Published says that outputs go to a Store.
	Published bool
	Stages    []stageShape
}

type stageShape struct {
	Name       string
	Inputs     []int `json:",omitempty"`
	LastReader int
	Sink       bool `json:",omitempty"`
	Shuffle    int  // its ID
}

// An assignment is an activity's work in a stage. History keeps a copy of each, so it only names the brief that has the rest.
type assignment struct {
	JobID string
	Stage int
	// Version is the least that the stage's brief must have.
	Version int
	// From and To are a task's parts, and Generation is its stage's.
	From, To, Generation int
	// Lost is the output that a task replaces, or the one that a survey starts from.
	Lost *shuffle.MapStatus `json:",omitempty"`
}

// A brief is what a worker needs to know for any task of one stage. It asks for it by a query, which leaves nothing in history.
type brief struct {
	JobID       string
	Job         Job
	FirstID     int
	Fingerprint string
	// Generations has each stage's. Outputs of an earlier one are no longer needed.
	Generations []int

	Version   int
	Data      []byte // the plan's
	Inputs    map[int]table
	Locations []string
}

// noStage stands where a message is about no stage in particular.
const noStage = -1

// An outcome is the result of any activity.
type outcome struct {
	// Again says that the activity was cut short through no fault of its own. It is started anew, which costs no attempt.
	Again bool `json:",omitempty"`
	// Loss is the reason, if that is an output which could not be read.
	Loss *loss `json:",omitempty"`
	// Done counts the parts that a sink's task has finished.
	Done int `json:",omitempty"`

	Shape *shape    `json:",omitempty"`
	Plan  *dag.Plan `json:",omitempty"`
	// Output is the one that stands after a task.
	Output *shuffle.MapStatus `json:",omitempty"`
	// Foreign says that it is another attempt's, with other records than the task wrote. That attempt
	// may be a terminated job's, so the output is not to be read.
	Foreign bool `json:",omitempty"`
	// Missing lists the map IDs that a survey could not fetch.
	Missing []int `json:",omitempty"`
}

// A loss is a task's report of an output that it could not read.
type loss struct {
	Stage  int // or noStage, if Status has only a location
	Status shuffle.MapStatus
	// Corrupt says that only this output is harmed, and Unreachable that all at its location are.
	Corrupt, Unreachable bool
	Cause                string
}

// pack encodes a large message in a fifth of the bytes that its JSON would take.
func pack[T any](message *T) ([]byte, error) {
	var packed bytes.Buffer
	err := gob.NewEncoder(&packed).Encode(message)
	return packed.Bytes(), err
}

func unpack[T any](packed []byte) (*T, error) {
	message := new(T)
	return message, gob.NewDecoder(bytes.NewReader(packed)).Decode(message)
}
