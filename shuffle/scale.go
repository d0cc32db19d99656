package shuffle

import "github.com/sortshuffle/sortshuffle/internal/memory"

// A scale follows the heap memory of a table's accumulators, which may grow.
//
// Weighing a large one at every update would take quadratic time. So its weight is guessed from what goes in
// and from how it has grown, and measured again when the guesses reach an eighth of it.
type scale[A any] struct {
	task    *memory.Task
	weigh   func(*A) int64
	weights []weight // by entry number
	total   int64
	charged int64 // a little more than is due, so that few updates reach the budget
}

type weight struct{ measured, guessed, updates int64 }

// update follows a change to an accumulator, and reports false if the task should spill.
func (s *scale[A]) update(number uint32, acc *A, added int64) bool {
	const leastGuess, advance = 16, 16 << 10
	for int(number) >= len(s.weights) {
		s.weights = append(s.weights, weight{})
	}
	w := &s.weights[number]
	s.total -= w.measured + w.guessed
	w.updates++
	if w.guessed += max(added, w.measured/w.updates, leastGuess); w.guessed >= w.measured/8 {
		w.measured, w.guessed = s.weigh(acc), 0
	}
	s.total += w.measured + w.guessed

	// Accumulators that grow fragment the heap, which costs half as much again.
	due := s.total + s.total/2 + memory.SizeOf[weight](cap(s.weights))
	if due <= s.charged {
		return true
	}
	s.charge(due + advance)
	return s.task.Fits(0)
}

func (s *scale[A]) charge(total int64) {
	s.task.Records.Charge(total - s.charged)
	s.charged = total
}

func (s *scale[A]) reset() {
	s.weights, s.total = nil, 0
	s.charge(0)
}
