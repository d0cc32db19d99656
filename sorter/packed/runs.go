package packed

import "bytes"

// ascendingRuns returns where the keys of entries fall, from 0 to their end. Their prefixes follow a start that all keys share.
// It returns nil as soon as the runs are too many or too short for merging them to beat a sort.
func (s Sort) ascendingRuns(entries []Entry) []int {
	const most, minMean = 8, 256
	bounds, limit := []int{0}, min(most, len(entries)/minMean)
	for i := 1; i <= len(entries); i++ {
		if len(bounds) > limit || i%betweenChecks == 0 && s.Ctx.Err() != nil {
			return nil
		}
		if i == len(entries) || s.falls(entries[i-1], entries[i]) {
			bounds = append(bounds, i)
		}
	}
	return bounds
}

func (s Sort) falls(from, to Entry) bool {
	if from.Prefix != to.Prefix {
		return from.Prefix > to.Prefix
	}
	return byte(from.Prefix) > prefixBytes && bytes.Compare(s.Key(from.Ref), s.Key(to.Ref)) > 0
}

// mergeRuns is a stable merge of the ascending runs between some bounds. Scratch is as long as entries.
func (s Sort) mergeRuns(entries, scratch []Entry, bounds []int) error {
	if len(bounds) <= 2 {
		return nil
	}
	half := len(bounds) / 2
	if err := s.mergeRuns(entries, scratch, bounds[:half+1]); err != nil {
		return err
	}
	if err := s.mergeRuns(entries, scratch, bounds[half:]); err != nil {
		return err
	}
	start, middle, end := bounds[0], bounds[half], bounds[len(bounds)-1]
	copy(scratch, entries[start:middle])
	return s.mergeTwo(entries[start:end], scratch[:middle-start])
}

// mergeTwo merges first with the run that entries have after as many places, which are free.
func (s Sort) mergeTwo(entries, first []Entry) error {
	second := entries[len(first):]
	at := 0
	for ; len(first) > 0 && len(second) > 0; at++ {
		if at%betweenChecks == 0 && s.Ctx.Err() != nil {
			return s.Ctx.Err()
		}
		if s.falls(first[0], second[0]) {
			entries[at], second = second[0], second[1:]
		} else {
			entries[at], first = first[0], first[1:]
		}
	}
	copy(entries[at:], first)
	return nil
}
