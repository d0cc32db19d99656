// Package temporal runs a shuffle's map and reduce tasks on any number of machines, as a Temporal workflow.
//
// Each machine registers the Dependency and builds the shuffle.Tasks that it would run alone, and gives them to
// NewWorker. Start then runs the job on those workers. Temporal hands out the tasks, notices dead workers by their
// heartbeats, and retries. Records never pass through it: reducers fetch them through package remote or objectstore.
//
// When a fetch finds an output lost or corrupt, its map task runs again and no other. The rerun must give the same
// records, in any order, or the job fails. A reduce task may run more than once, and twice at a time, so it should
// publish its result as WriteOnce does.
package temporal
