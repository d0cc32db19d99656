package temporal

import (
	"bytes"
	"encoding/gob"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/dag"
)

// The names by which the workflows and the workers call each other.
const (
	stagesWorkflow = Workflow + ".stages" // takes a packed state, returns Summary
	briefWorkflow  = Workflow + ".brief"  // takes a packed brief, and returns it

	stagesQuery      = Workflow + ".stages"      // of Workflow: returns the ID of its stagesWorkflow
	generationsQuery = Workflow + ".generations" // takes a job's ID, returns those of its stages
	progressQuery    = Workflow + ".progress"    // returns []StageProgress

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
	// Brief is the ID of the workflow that has the stage's brief, which is of Version.
	Brief   string
	Version int
	// From and To are a task's parts, and Generation is its stage's.
	From, To, Generation int
	// Lost is the output that a task replaces, or the one that a survey starts from.
	Lost *shuffle.MapStatus `json:",omitempty"`
}

// An outcome is the result of any activity.
type outcome struct {
	// Again says that the activity was cut short through no fault of its own. It is started anew, which costs no attempt.
	Again bool `json:",omitempty"`
	// Loss is the reason, if that is an output which could not be read.
	Loss *loss `json:",omitempty"`
	// Expired says that the reason is a brief which the server no longer keeps.
	Expired bool `json:",omitempty"`
	// Done counts the parts that a sink's task has finished.
	Done int `json:",omitempty"`

	Shape *shape    `json:",omitempty"`
	Plan  *dag.Plan `json:",omitempty"`
	// Output is the one that stands after a task.
	Output *shuffle.MapStatus `json:",omitempty"`
	// Foreign says that it is another attempt's, with other records than the task wrote. That attempt
	// may be a terminated job's, so the output is not to be read.
	Foreign bool `json:",omitempty"`
	// Missing lists the outputs that a survey could not fetch.
	Missing []index.Ref `json:",omitempty"`
}

// noStage is the stage of a loss that is known only by its location.
const noStage = -1

// A loss is a task's report of an output that it could not read.
type loss struct {
	Stage  int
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
