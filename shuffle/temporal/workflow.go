package temporal

import (
	"cmp"

	"go.temporal.io/sdk/workflow"
)

// progress is all that one run of the workflow hands to the next.
type progress struct {
	Job   Job
	Shape shape
	Table table
	// The partitions that are left are those in Again, whose reducers met a loss, and all from Next on.
	Again []int
	Next  int
}

// begin is the workflow's first run.
func begin(ctx workflow.Context, job Job) (Summary, error) {
	if err := job.check(); err != nil {
		return Summary{}, err
	}
	p := progress{Job: job.withDefaults()}
	ctx = p.Job.configure(ctx)
	if err := workflow.ExecuteActivity(ctx, describeActivity).Get(ctx, &p.Shape); err != nil {
		return Summary{}, err
	}
	// A job that was terminated could not clean up, and its outputs would win over this one's.
	if err := workflow.ExecuteActivity(ctx, clearActivity).Get(ctx, nil); err != nil {
		return Summary{}, err
	}
	p.Table.Rows = make(rows, p.Shape.Maps)
	return resume(ctx, p)
}

// resume runs as many tasks as one history should hold, and then continues as new or ends the job.
func resume(ctx workflow.Context, p progress) (Summary, error) {
	ctx = p.Job.configure(ctx)
	if err := workflow.SetQueryHandler(ctx, tableQuery, func() (table, error) { return p.Table, nil }); err != nil {
		return Summary{}, err
	}
	err := cmp.Or(newRun(ctx, &p).work(), ctx.Err())
	if err == nil && p.partitionsLeft() {
		return Summary{}, workflow.NewContinueAsNewError(ctx, resumeWorkflow, p)
	}
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	if err = cmp.Or(err, workflow.ExecuteActivity(ctx, clearActivity).Get(ctx, nil)); err != nil {
		return Summary{}, err
	}
	return p.summary(), nil
}

func (p *progress) partitionsLeft() bool { return len(p.Again) > 0 || p.Next < p.Shape.Partitions }

func (p *progress) takePartition() (partition int) {
	if len(p.Again) > 0 {
		partition, p.Again = p.Again[0], p.Again[1:]
		return partition
	}
	p.Next++
	return p.Next - 1
}

func (p *progress) summary() Summary {
	s := Summary{Maps: p.Shape.Maps, Partitions: p.Shape.Partitions}
	for _, r := range p.Table.Rows {
		s.Records += r.Records
		s.Bytes += r.Bytes
		s.Reruns += int(r.Losses)
	}
	return s
}
