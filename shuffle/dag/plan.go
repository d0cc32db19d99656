package dag

import (
	"fmt"
	"slices"
)

// A Plan is how a stage is divided. It is plain data.
type Plan struct {
	Parts int
	// Reads say which outputs the parts need, so that a scheduler makes no others again after a loss.
	// If there are none, every part needs all outputs of all the stage's inputs.
	Reads []Read
	// Data goes to each task. It should take no more than some tens of bytes for each.
	Data []byte
}

// A Read says that a range of parts reads one input.
type Read struct {
	Input    int // the index of its stage
	From, To int
	// OneToOne says that the range's first part reads only the input's first output, and so on.
	OneToOne bool
}

// Outputs returns which of the input's outputs, of so many, a range of parts reads.
func (r Read) Outputs(from, to, outputs int) (first, end int) {
	from, to = max(from, r.From), min(to, r.To)
	switch {
	case from >= to:
		return 0, 0
	case r.OneToOne:
		return min(from-r.From, outputs), min(to-r.From, outputs)
	}
	return 0, outputs
}

// A Task is a range of a stage's parts.
type Task struct {
	From, To int
	// Data is the plan's.
	Data []byte
	// Inputs may lack sizes. The outputs that the plan's Reads leave out may be gone.
	Inputs Statuses
}

// Check returns why a plan does not suit a stage that has some inputs, if there is a reason.
func (p *Plan) Check(inputs []int) error {
	if p.Parts < 0 {
		return fmt.Errorf("the plan has %d parts", p.Parts)
	}
	for _, read := range p.Reads {
		if !slices.Contains(inputs, read.Input) {
			return fmt.Errorf("the plan reads stage %d, which is not among the inputs %v", read.Input, inputs)
		}
	}
	return nil
}

// Range returns the parts that one of so many tasks runs.
func (p *Plan) Range(task, tasks int) (from, to int) {
	start := func(task int) int { return int(int64(p.Parts) * int64(task) / int64(tasks)) }
	return start(task), start(task + 1)
}
