package combine

import (
	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/deep"
	"github.com/sortshuffle/sortshuffle/internal/memory"
)

// A sizeTracker follows the heap memory of a table's accumulators, by the lengths of their encodings.
//
// Encoding a large one at every update would take quadratic time. So its size is guessed from what goes in
// and from how it has grown, and measured again when the guesses reach a quarter of it.
type sizeTracker[A any] struct {
	mem        *memory.Consumer
	serializer codec.Serializer[A]
	estimator  deep.Estimator[A]
	encoded    []byte
	sizes      memory.Array[size] // by entry number
	total      float64
	charged    int64 // a little more than is due, so that few updates reach the budget
}

// A size is in bytes.
type size struct {
	measured, guessed float32
	updates           float32 // since it was measured
	growth            float32 // for each update before that
	input, largest    float32 // of the values that went in
}

func newSizeTracker[A any](mem *memory.Consumer, serializer codec.Serializer[A]) *sizeTracker[A] {
	t := &sizeTracker[A]{mem: mem, serializer: serializer.Private()}
	t.estimator.Decode = func(encoded []byte) (A, error) { return t.serializer.Decode(encoded) }
	return t
}

// update follows a change to an accumulator by a value of some weight, and reports false if the task should spill.
func (t *sizeTracker[A]) update(number uint32, acc *A, added float32) bool {
	const advance = 16 << 10
	if int(number) >= len(t.sizes.Items) {
		t.grow()
	}
	s := &t.sizes.Items[number]
	t.total -= float64(s.measured + s.guessed)
	s.updates++
	s.input, s.largest = s.input+added, max(s.largest, added)
	s.guessed += max(added, s.growth, 1)
	if s.guessed >= s.measured/4 {
		measured := t.measure(acc, s)
		s.growth = (measured - s.measured) / s.updates
		s.measured, s.guessed, s.updates = measured, 0, 0
	}
	t.total += float64(s.measured + s.guessed)

	// Accumulators that grow fragment the heap, which costs half as much again.
	due := int64(1.5*t.total) + int64(cap(t.encoded))
	if due <= t.charged {
		return true
	}
	t.charge(due + advance)
	return t.mem.Fits(0)
}

func (t *sizeTracker[A]) grow() {
	outgrown := t.sizes
	t.sizes = memory.Make[size](&t.mem.Records, len(outgrown.Items)*3/2+256)
	clear(t.sizes.Items[copy(t.sizes.Items, outgrown.Items):])
	outgrown.Free()
}

// measure allows for the worst: that each of the accumulator's references keeps a whole value, as a substring does.
func (t *sizeTracker[A]) measure(acc *A, s *size) float32 {
	var err error
	if t.encoded, err = t.serializer.Append(t.encoded[:0], *acc); err != nil { // that matters only if it is so at a spill
		t.serializer = t.serializer.Private()
		return s.measured + s.guessed
	}
	weight := t.estimator.Estimate(acc, t.encoded)
	return max(float32(weight.Bytes), min(s.input, float32(weight.References)*s.largest))
}

func (t *sizeTracker[A]) charge(total int64) {
	t.mem.Records.Charge(total - t.charged)
	t.charged = total
}

func (t *sizeTracker[A]) reset() {
	t.sizes.Free()
	t.encoded, t.total = nil, 0
	t.charge(0)
}
