package temporal

import "github.com/sortshuffle/sortshuffle/shuffle"

// The names by which the workflow and the workers call each other.
const (
	resumeWorkflow = Workflow + ".resume" // takes progress, returns Summary
	tableQuery     = Workflow + ".table"  // returns table

	describeActivity = Workflow + ".describe" // returns shape
	clearActivity    = Workflow + ".clear"
	mapActivity      = Workflow + ".map"    // takes mapTask, returns mapResult
	reduceActivity   = Workflow + ".reduce" // takes reduceTask, returns *loss
	surveyActivity   = Workflow + ".survey" // takes surveyTask, returns map IDs
)

// A shape is how many tasks a worker takes the shuffle to have.
type shape struct{ Maps, Partitions int }

type mapTask struct {
	Shape shape
	Map   int
	// Lost is the output that this task replaces.
	Lost *shuffle.MapStatus `json:",omitempty"`
}

// A mapResult is the output that stands after a map task.
type mapResult struct {
	shuffle.MapStatus
	// Foreign says that it is another attempt's, with other records than the task wrote. That attempt
	// may be a terminated job's, so the output is not to be read.
	Foreign bool `json:",omitempty"`
}

// A reduceTask names its statuses by the table's version, since history would keep a copy of them for each task.
type reduceTask struct{ Partition, Version int }

// A loss is a reducer's report of an output that it could not read.
type loss struct {
	Status  shuffle.MapStatus
	Corrupt bool
	Cause   string
}

// A surveyTask asks which other outputs at a location have gone with one that was lost.
type surveyTask struct {
	reduceTask
	Location string
}
