package deep

const (
	// sampleGap is about how many values an Estimator passes between two samples, once it has taken that many.
	sampleGap = 61
	// sampleMemory is about how many of the last samples count.
	sampleMemory = 8
	// encodedBase is added to the length of each encoding, since even an empty one stands for something.
	encodedBase = 8
)

// An Estimator tells what values weigh from the lengths of their encodings. It learns the ratio between the two
// by weighing a sample, in which a value is the likelier the longer its encoding.
type Estimator[T any] struct {
	// Decode is the serializer's.
	Decode func(encoded []byte) (T, error)

	perByte    Weight
	meanLength float64
	passed     float64 // since the last sample, in values of the mean length
	samples    int
}

// Estimate returns about what a value weighs, given its encoding. If value is nil, it stands for the decoded one.
func (e *Estimator[T]) Estimate(value *T, encoded []byte) Weight {
	length := float64(len(encoded) + encodedBase)
	e.meanLength += (length - e.meanLength) / sampleGap
	e.passed += length / e.meanLength
	if e.passed >= float64(min(e.samples, sampleGap)) {
		e.sample(value, encoded, length)
	}
	return Weight{e.perByte.Bytes * length, e.perByte.References * length}
}

// sample learns nothing from an encoding that does not decode. Whoever needs the value meets that error.
func (e *Estimator[T]) sample(value *T, encoded []byte, length float64) {
	twin, err := e.Decode(encoded)
	if err == nil && value == nil {
		value = new(T)
		*value, err = e.Decode(encoded)
	}
	e.passed = 0
	if err != nil {
		return
	}
	e.samples++
	weight, part := Weigh(value, &twin), float64(min(e.samples, sampleMemory))
	e.perByte.Bytes += (weight.Bytes/length - e.perByte.Bytes) / part
	e.perByte.References += (weight.References/length - e.perByte.References) / part
}
