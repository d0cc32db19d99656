package temporal

// A demand is one walk from the current stage back through the outputs that it needs and that are not there.
// It starts each task whose own inputs are there, and so makes nothing again that is not needed.
type demand struct {
	*scheduler
	met map[outputRange]bool // the ranges that have been walked, and whether they are ready
}

// An outputRange is the outputs of some neighbouring tasks of a stage.
type outputRange struct{ stage, first, end int }

func newDemand(sc *scheduler) demand { return demand{sc, map[outputRange]bool{}} }

// meetCurrent reports whether the current stage is whole.
func (d demand) meetCurrent() (whole bool) {
	if d.Stages[d.Current].Plan == nil {
		d.produce(work{d.Current, planning})
		return false
	}
	return d.meet(d.all(d.Current))
}

// meet reports whether some outputs are ready, and works towards those that are not.
func (d demand) meet(outputs outputRange) (ready bool) {
	if ready, walked := d.met[outputs]; walked {
		return ready
	}
	ready = true
	rows := d.Stages[outputs.stage].Table.Rows
	for task := outputs.first; task < outputs.end && (ready || d.mayStart()); task++ {
		if !rows[task].Ready {
			ready = false
			d.produce(work{outputs.stage, task})
		}
	}
	d.met[outputs] = ready
	return ready
}

// produce starts a task or a plan, or else what it waits for.
func (d demand) produce(w work) {
	if d.busy[w] || d.busy[work{w.stage, removing}] {
		return
	}
	ready := true
	for _, inputs := range d.inputsOf(w) {
		ready = d.meet(inputs) && ready
	}
	switch {
	case !ready || !d.mayStart():
	case !d.briefed(&d.Stages[w.stage]):
		d.startBrief(w.stage)
	case w.task == planning:
		d.startPlan(w.stage)
	default:
		d.startTask(w)
	}
}

func (s *state) all(stage int) outputRange {
	return outputRange{stage, 0, len(s.Stages[stage].Table.Rows)}
}

// inputsOf returns the outputs that a task or a plan reads.
func (s *state) inputsOf(w work) (inputs []outputRange) {
	stage := &s.Stages[w.stage]
	switch w.task {
	case removing, briefing:
	case planning:
		for _, input := range stage.Shape.Inputs {
			inputs = append(inputs, s.all(input))
		}
	default:
		from, to := stage.Table.parts(w.task)
		for _, read := range stage.Plan.Reads {
			first, end := read.Outputs(from, to, len(s.Stages[read.Input].Table.Rows))
			inputs = append(inputs, outputRange{read.Input, first, end})
		}
	}
	return inputs
}
