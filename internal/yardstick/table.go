package main

import (
	"fmt"
	"strings"
)

// The phases that are timed.
const (
	phaseWrite      = "write"
	phaseRead       = "read"
	phaseRaw        = "raw read"
	phaseSort       = "sort"
	phaseJob        = "job"
	phaseArrowWrite = "write against Arrow"
	phaseArrowRead  = "read against Arrow"
)

// A ratio is the other side's time for a phase divided by ours. A zero goal is not checked.
type ratio struct {
	phase       string
	value, goal float64
}

func (r ratio) String() string {
	if r.goal == 0 {
		return fmt.Sprintf("%.1fx", r.value)
	}
	return fmt.Sprintf("%.1fx (goal %g)", r.value, r.goal)
}

// A row is the outcome of one workload.
type row struct {
	name          string
	header, line  string // in Markdown
	ratios        []ratio
	size, maxSize float64 // of our output over the other side's
}

func shuffleRow(w workload, spark, ours result) row {
	write := ratio{phaseWrite, spark.Write / ours.Write, w.goal.write}
	read := ratio{phaseRead, spark.Read / ours.Read, w.goal.read}
	raw := ratio{phaseRaw, spark.Read / ours.Raw, w.goal.raw}
	size := float64(ours.OutputBytes) / float64(spark.OutputBytes)
	return row{
		name:   w.name,
		header: "| workload | Spark write, read (s) | ours write, read, raw (s) | write | read | raw read | size |",
		line: fmt.Sprintf("| %s | %.2f, %.2f | %.2f, %.2f, %.2f | %s | %s | %s | %.2f |",
			w.name, spark.Write, spark.Read, ours.Write, ours.Read, ours.Raw, write, read, raw, size),
		ratios:  []ratio{write, read, raw},
		size:    size,
		maxSize: maxSizeRatio,
	}
}

func exchangeRow(name string, spark, arrow, ours result) row {
	write := ratio{phaseWrite, spark.Write / ours.Write, exchangeSparkWriteGoal}
	read := ratio{phaseRead, spark.Read / ours.Read, exchangeSparkReadGoal}
	arrowWrite := ratio{phaseArrowWrite, arrow.Write / ours.Write, exchangeArrowWriteGoal}
	arrowRead := ratio{phaseArrowRead, arrow.Read / ours.Read, 0}
	size := float64(ours.OutputBytes) / float64(min(spark.OutputBytes, arrow.OutputBytes))
	return row{
		name:   name,
		header: "| workload | Spark write, read (s), MB | Arrow | ours | write, read against Spark | against Arrow | size |",
		line: fmt.Sprintf("| %s | %s | %s | %s | %s, %s | %s, %s | %.2f |",
			name, cell(spark), cell(arrow), cell(ours), write, read, arrowWrite, arrowRead, size),
		ratios:  []ratio{write, read, arrowWrite, arrowRead},
		size:    size,
		maxSize: maxExchangeSizeRatio,
	}
}

// cell spells an exchange's times and size.
func cell(r result) string { return fmt.Sprintf("%.2f, %.2f, %d", r.Write, r.Read, r.OutputBytes/1e6) }

func arrowRow(name string, arrow, byHand, ours result) row {
	write := ratio{phaseArrowWrite, arrow.Write / ours.Write, batchesWriteGoal}
	read := ratio{phaseArrowRead, arrow.Read / ours.Read, batchesReadGoal}
	size := float64(ours.OutputBytes) / float64(arrow.OutputBytes)
	return row{
		name:   name,
		header: "| workload | Arrow write, read (s), MB | arrow-go by hand | ours | write, read against Arrow | against arrow-go | size |",
		line: fmt.Sprintf("| %s | %s | %s | %s | %s, %s | %.1fx, %.1fx | %.2f |",
			name, cell(arrow), cell(byHand), cell(ours), write, read, byHand.Write/ours.Write, byHand.Read/ours.Read, size),
		ratios:  []ratio{write, read},
		size:    size,
		maxSize: maxExchangeSizeRatio,
	}
}

// jobRow is for work that is timed as a whole, in seconds on each side.
func jobRow(name, peer, phase string, theirs, ours, goal float64) row {
	r := ratio{phase, theirs / ours, goal}
	return row{
		name:   name,
		header: fmt.Sprintf("| workload | %s (s) | ours (s) | %s |", peer, phase),
		line:   fmt.Sprintf("| %s | %.2f | %.2f | %s |", name, theirs, ours, r),
		ratios: []ratio{r},
	}
}

// A table holds the rows of one run.
type table []row

// add appends a row and returns its Markdown, under a new header if its columns differ from the last row's.
func (t *table) add(r row) string {
	text := r.header + "\n" + strings.Repeat("| --- ", strings.Count(r.header, "|")-1) + "|\n"
	if n := len(*t); n > 0 && (*t)[n-1].header == r.header {
		text = ""
	} else if n > 0 {
		text = "\n" + text
	}
	*t = append(*t, r)
	return text + r.line + "\n"
}

// shortfalls lists the figures that miss their goal.
func (t table) shortfalls() (short []string) {
	for _, row := range t {
		for _, r := range row.ratios {
			if r.value < r.goal {
				short = append(short, fmt.Sprintf("%s %s %.2fx of %gx", row.name, r.phase, r.value, r.goal))
			}
		}
		if row.size > row.maxSize {
			short = append(short, fmt.Sprintf("%s size %.2f above %g", row.name, row.size, row.maxSize))
		}
	}
	return short
}
