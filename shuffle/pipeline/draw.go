package pipeline

import (
	"fmt"
	"slices"
	"strings"
)

// String draws the plan as a tree, from its last step down to its sources. A step's deepest input follows it at the same indent,
// so that a long chain stays narrow, and its other inputs branch off. A step that several use is drawn once, with a number.
func (d Dataset[T]) String() string {
	tree := drawing{graph: newGraph(d.step), numbers: map[*step]int{}, placed: map[*step]bool{}}
	if tree.err != nil {
		return tree.err.Error()
	}
	tree.drawChain(d.step, "", "")
	return strings.TrimSuffix(tree.text.String(), "\n")
}

type drawing struct {
	*graph
	text    strings.Builder
	numbers map[*step]int  // of the shared steps
	placed  map[*step]bool // in a chain that is drawn or under way
}

// drawChain draws a step after one prefix, and all else after another.
func (d *drawing) drawChain(last *step, prefix, indent string) {
	var chain []*step
	next := last
	for ; next != nil && !d.placed[next.origin()]; next = next.origin().deepestInput() {
		d.placed[next.origin()], chain = true, append(chain, next)
	}
	for _, s := range chain {
		fmt.Fprintln(&d.text, prefix+strings.TrimSpace(d.number(s)+" "+d.name(s)))
		prefix = indent
		inputs := s.origin().inputs
		deepest := slices.Index(inputs, s.origin().deepestInput())
		for i, input := range inputs {
			if i != deepest {
				d.drawChain(input, indent+"├─ ", indent+"│  ")
			}
		}
	}
	if next != nil {
		fmt.Fprintln(&d.text, prefix+d.number(next))
	}
}

func (s *step) deepestInput() *step {
	if len(s.inputs) == 0 {
		return nil
	}
	return s.inputs[s.deepestFirst()[0]]
}

// number is empty for a step that one other uses.
func (d *drawing) number(s *step) string {
	origin := s.origin()
	for s != origin && d.consumers[s] == 1 {
		s = s.inputs[0]
	}
	if d.consumers[s] == 1 {
		return ""
	}
	if d.numbers[origin] == 0 {
		d.numbers[origin] = len(d.numbers) + 1
	}
	return fmt.Sprint("#", d.numbers[origin])
}
