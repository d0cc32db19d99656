package row

import (
	"cmp"
	"maps"
	"slices"
)

// A Reading says which earlier type each reference of a name stands for.
//
// A name may have several. Its #n is the n-th of the composite types that have a name in Go, and it does not say
// which those are: in {A []int; B {X int}; C #1}, C repeats A if that slice type has a name, and otherwise B.
type Reading map[int]*Shape

// Resolve returns the shape that a reference stands for, and any other as it is.
func (r Reading) Resolve(s *Shape) *Shape {
	if s.Op == OpReference {
		return r[s.Count]
	}
	return s
}

// Plausible reports whether the reading does without a pointer type that has a name, as nearly all programs do.
func (r Reading) Plausible() bool {
	for _, s := range r {
		if s.Op == OpPointer {
			return false
		}
	}
	return true
}

const (
	maxReadings   = 128
	maxReferences = 64 // that differ
	// usualSurprise is that of a struct without a name, or of a slice, array or map with one.
	usualSurprise = 2
)

// A choice gives a composite to one number, after the choices for the lower numbers.
type choice struct {
	number, composite int
	surprise          int // of all those choices
	previous          *choice
}

// likeliestReadings is a beam search over the references in the order of their numbers.
func likeliestReadings(composites []*Shape, firstUse map[int]int) []Reading {
	if len(firstUse) > maxReferences {
		return nil
	}
	beam := []choice{{number: -1, composite: -1}}
	for _, number := range slices.Sorted(maps.Keys(firstUse)) {
		end := len(composites)
		for later, use := range firstUse {
			if later >= number { // each number up to that one needs a composite before its use
				end = min(end, use-(later-number))
			}
		}
		var next []choice
		for i := range beam {
			next = beam[i].appendNext(next, number, composites[:max(end, 0)])
		}
		slices.SortStableFunc(next, func(a, b choice) int { return cmp.Compare(a.surprise, b.surprise) })
		beam = slices.Clone(next[:min(len(next), maxReadings)])
	}
	readings := make([]Reading, len(beam))
	for i := range beam {
		readings[i] = Reading{}
		for c := &beam[i]; c.previous != nil; c = c.previous {
			readings[i][c.number] = composites[c.composite]
		}
	}
	return readings
}

// appendNext appends the choices for a higher number that can follow c.
func (c *choice) appendNext(next []choice, number int, composites []*Shape) []choice {
	named := number - (c.number + 1) // of the composites between the two
	structs := 0
	for i := c.composite + 1; i < len(composites); i++ {
		if between := i - (c.composite + 1); between >= named {
			exceptions := max(named-structs, structs-named)
			next = append(next, choice{number, i, c.surprise + exceptions*usualSurprise + surpriseIfNamed(composites[i]), c})
		}
		if composites[i].Op == OpStruct {
			structs++
		}
	}
	return next
}

func surpriseIfNamed(s *Shape) int {
	switch s.Op {
	case OpStruct:
		return 0
	case OpByteArray: // a UUID or a hash
		return usualSurprise / 2
	case OpPointer:
		return usualSurprise * 2
	default:
		return usualSurprise
	}
}
