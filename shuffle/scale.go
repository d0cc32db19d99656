package shuffle

import "github.com/sortshuffle/sortshuffle/internal/memory"

// A scale follows the heap memory of a table's accumulators, which may grow.
//
// Weighing a large one at every update would take quadratic time. So its weight is guessed from what goes in
// and from how it has grown, and measured again when the guesses reach an eighth of it.
type scale[A any] struct {
	weigh          func(*A) int64
	weights        []weight // by entry number
	total, charged int64
}

type weight struct{ measured, guessed, updates int64 }

func (s *scale[A]) update(number uint32, acc *A, added int64) {
	const leastGuess = 16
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
}

// charge brings the task's account up to date. It adds half, since accumulators that grow fragment the heap.
func (s *scale[A]) charge(task *memory.Task) {
	due := s.total + s.total/2 + memory.SizeOf[weight](cap(s.weights))
	task.Records.Charge(due - s.charged)
	s.charged = due
}

func (s *scale[A]) reset(task *memory.Task) {
	s.weights, s.total = nil, 0
	s.charge(task)
}
