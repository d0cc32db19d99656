package main

import (
	"iter"
	"slices"

	"github.com/sortshuffle/sortshuffle/index"
)

// A group is the outputs of one shuffle, in one home or several.
type group struct {
	shuffle int
	schema  index.Schema
	homes   []string
	outputs map[int]*output // by map ID
}

// gather divides outputs, which come by home and ID, into shuffles. Two homes hold parts of
// one shuffle if they agree on its ID and schema, and no map task has an output in both.
func gather(outputs []*output) (groups []*group) {
	for batch := range batches(outputs) {
		first := batch[0]
		i := slices.IndexFunc(groups, func(g *group) bool {
			return g.shuffle == first.Shuffle && g.schema == first.Schema &&
				!slices.ContainsFunc(batch, func(o *output) bool { return g.outputs[o.Map] != nil })
		})
		if i < 0 {
			i, groups = len(groups), append(groups, &group{shuffle: first.Shuffle, schema: first.Schema, outputs: map[int]*output{}})
		}
		g := groups[i]
		if !slices.Contains(g.homes, first.files.home) {
			g.homes = append(g.homes, first.files.home)
		}
		for _, o := range batch {
			g.outputs[o.Map] = o
		}
	}
	return groups
}

// batches yields the runs of outputs that share a home, a shuffle ID and a schema.
func batches(outputs []*output) iter.Seq[[]*output] {
	return func(yield func([]*output) bool) {
		for start, end := 0, 1; start < len(outputs); end++ {
			first := outputs[start]
			if end < len(outputs) && outputs[end].files.home == first.files.home &&
				outputs[end].Shuffle == first.Shuffle && outputs[end].Schema == first.Schema {
				continue
			}
			if !yield(outputs[start:end]) {
				return
			}
			start = end
		}
	}
}
