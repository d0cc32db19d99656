package pipeline

import (
	"errors"
	"fmt"
	"path"
	"reflect"
	"runtime"
)

// A graph is what a plan's steps say of one another.
type graph struct {
	consumers   map[*step]int
	names       map[*step]string
	serializers map[reflect.Type]*serializerOf
	err         error // the first reason to refuse the plan
}

var errZero = errors.New("pipeline: a Dataset is the zero value, and not from a source such as FromSlice")

func newGraph(last *step) *graph {
	g := &graph{consumers: map[*step]int{}, names: map[*step]string{}, serializers: map[reflect.Type]*serializerOf{}}
	g.add(last)
	return g
}

// add counts one more use of a step.
func (g *graph) add(s *step) {
	if s == nil {
		g.err = errZero
		return
	}
	g.consumers[s]++
	if g.consumers[s] > 1 {
		return
	}
	for _, input := range s.inputs {
		g.add(input)
	}
	if s.name != "" {
		g.names[s.origin()] = s.name
	}
	if given := s.serializer; given != nil {
		if other := g.serializers[given.of]; other != nil && other.name != given.name {
			g.err = fmt.Errorf("pipeline: Using gives %v two serializers, %s and %s", given.of, other.name, given.name)
		}
		g.serializers[given.of] = given
	}
}

// origin returns the step that makes the items, past those that only tell something of it.
func (s *step) origin() *step {
	for s != nil && s.kind == "" {
		s = s.inputs[0]
	}
	return s
}

// name returns what people know a step by.
func (g *graph) name(s *step) string {
	s = s.origin()
	if name, named := g.names[s]; named {
		return fmt.Sprintf("%s %q", s.kind, name)
	}
	site, _ := runtime.CallersFrames([]uintptr{s.site}).Next()
	return fmt.Sprintf("%s at %s:%d", s.kind, path.Base(site.File), site.Line)
}
