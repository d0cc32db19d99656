// Package temporal runs pipelines and single shuffles on any number of machines, as Temporal workflows.
//
// For pipelines, [NewPipeline] names a function that builds a plan from a job's parameters, and each machine gives it to [NewPool].
// For one shuffle, each machine gives [NewWorker] the handle and tasks that it would run alone. [Start] runs a job of either kind.
//
// Temporal hands out the tasks, notices dead workers by their heartbeats, and retries. Records never pass through it:
// tasks fetch them through package remote or objectstore. An output that is lost or corrupt is made again, and must then
// have the same records, or the job fails. A sink's task may run more than once, and twice at a time,
// so it should commit its result as [Files] and [WriteOnce] do.
package temporal
