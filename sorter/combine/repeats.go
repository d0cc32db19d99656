package combine

import "math"

// A repeatWatch decides whether keys repeat enough to pay for a table. Where they do not, the table stays as it is until
// the next spill, and records pass it by. The reducers combine those, so the answer is the same.
type repeatWatch struct {
	passing bool
	// repeatAgain says that keys which pass are in the table after all. Only a spill can let them in, since they must keep their order.
	repeatAgain bool

	nextCheck        int     // the table's entries at the next look
	records, repeats int     // since the last one
	lastRate         float64 // of repeats, before the table last doubled
	batches          int     // that have passed
	total            int     // records since the last spill
}

const (
	firstCheck = 1 << 15 // entries; a smaller table stays in the cache, and costs little
	// leastRepeats is the part of all records that a table must absorb, to save what it costs.
	leastRepeats = 0.4
	sampleEvery  = 16 // batches
)

// samples reports whether to look up some records that pass. Most are not, which would cost a cache miss each.
func (w *repeatWatch) samples(records int) bool {
	w.batches++
	if w.batches%sampleEvery == 0 {
		return true
	}
	w.total += records
	return false
}

// observe takes some records, of which some had keys that the table held. Capacity returns how many entries the task has room for.
func (w *repeatWatch) observe(records, repeats, entries int, capacity func() int) {
	w.records += records
	w.repeats += repeats
	w.total += records
	if w.passing && w.records < firstCheck/sampleEvery || !w.passing && entries < max(w.nextCheck, firstCheck) {
		return
	}
	rate := float64(w.repeats) / float64(w.records)
	if w.passing {
		w.repeatAgain = rate > 0.5 || rate*float64(capacity()) > 4*leastRepeats*float64(entries)
	} else {
		w.passing = w.expected(rate, entries, capacity()) < leastRepeats
		w.lastRate = rate
	}
	w.nextCheck, w.records, w.repeats = 2*entries, 0, 0
}

// expected returns about the rate of repeats until the table is full. If keys are equally common, the rate doubles
// as the table does. If a few make most of the repeats, it grows more slowly.
func (w *repeatWatch) expected(rate float64, entries, capacity int) float64 {
	growth := 2.0
	if w.lastRate > 0 {
		growth = min(rate/w.lastRate, 2)
	}
	return rate * math.Pow(max(growth, 1), math.Log2(float64(capacity)/float64(entries)))
}

// reset follows a spill. Keys that came round again get the time for another round.
func (w *repeatWatch) reset() {
	patience := 0
	if w.repeatAgain {
		patience = 2 * w.total
	}
	*w = repeatWatch{nextCheck: patience}
}
