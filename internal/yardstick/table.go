package main

import (
	"fmt"
	"strings"
)

// The phases that are timed.
const (
	phaseWrite = "write"
	phaseRead  = "read"
	phaseRaw   = "raw read"
	phaseSort  = "sort"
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
	name         string
	header, line string // in Markdown
	ratios       []ratio
	size         float64 // of our output over Spark's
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
		ratios: []ratio{write, read, raw},
		size:   size,
	}
}

func sorterRow(extsort, ours float64) row {
	sort := ratio{phaseSort, extsort / ours, sorterGoal}
	return row{
		name:   sorterName,
		header: "| workload | extsort (s) | ours (s) | sort |",
		line:   fmt.Sprintf("| %s | %.2f | %.2f | %s |", sorterName, extsort, ours, sort),
		ratios: []ratio{sort},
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
		if row.size > maxSizeRatio {
			short = append(short, fmt.Sprintf("%s size %.2f of Spark's", row.name, row.size))
		}
	}
	return short
}
