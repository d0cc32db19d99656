package combine

// A repeatWatch decides whether keys repeat enough to pay for a table. Where they do not, the table stays as it is until
// the next spill, and records pass it by. The reducers combine those, so the answer is the same.
type repeatWatch struct {
	passing bool
	// repeatAgain says that keys which pass are in the table after all. Only a spill can let them in, since they must keep their order.
	repeatAgain bool

	nextCheck        int // the table's entries at the next look
	records, repeats int // since the last one
	total            int // records since the last spill
}

const (
	firstCheck = 1 << 15 // entries; a smaller table stays in the cache, and costs little
	// leastRepeats is the part of all records that a table must absorb, to save what it costs.
	leastRepeats = 0.4
)

// observe takes some records, of which some had keys that the table held. Capacity returns how many entries the task has room for.
func (w *repeatWatch) observe(records, repeats, entries int, capacity func() int) {
	w.records += records
	w.repeats += repeats
	w.total += records
	if w.passing && w.records < firstCheck || !w.passing && entries < max(w.nextCheck, firstCheck) {
		return
	}
	// The chance that a key is known grows with the table. This is its mean until the table is full, if keys are alike in that.
	expected := float64(w.repeats) / float64(w.records) * float64(capacity()) / float64(entries)
	if w.passing {
		w.repeatAgain = expected > 4*leastRepeats || w.repeats > w.records/2
	} else {
		w.passing = expected < leastRepeats
	}
	w.nextCheck, w.records, w.repeats = 2*entries, 0, 0
}

// reset follows a spill. Keys that came round again get the time for another round.
func (w *repeatWatch) reset() {
	patience := 0
	if w.repeatAgain {
		patience = 2 * w.total
	}
	*w = repeatWatch{nextCheck: patience}
}
