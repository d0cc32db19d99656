package block

// A Series numbers the blocks of one attempt, across all its files.
type Series struct {
	Format  Format
	Attempt Attempt
	encoder Encoder
	last    uint64
}

// An ordinal is a block's number in its series, above two bits that tie it to the blocks that were written before and after it in its segment.
const (
	fromPrevious = 1 << iota
	intoNext
	ordinalStep
)

func nextOrdinal(last uint64, runsOn bool) uint64 {
	next := last&^(ordinalStep-1) + ordinalStep
	if last&intoNext != 0 {
		next |= fromPrevious
	}
	if runsOn {
		next |= intoNext
	}
	return next
}

// mayFollow reports whether two blocks can be neighbours in a segment. Last is zero at its start.
func mayFollow(last, ordinal uint64) bool {
	if last&intoNext != 0 {
		return ordinal&^intoNext == nextOrdinal(last, false)
	}
	return ordinal/ordinalStep > last/ordinalStep && ordinal&fromPrevious == 0
}

// NewSeries starts a new attempt.
func NewSeries(f Format) (*Series, error) {
	attempt := NewAttempt()
	encoder, err := f.Codec.NewEncoder(attempt)
	return &Series{Format: f, Attempt: attempt, encoder: encoder}, err
}
