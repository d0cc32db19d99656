package packed

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/sortshuffle/sortshuffle/internal/prefix"
	"github.com/sortshuffle/sortshuffle/merge"
)

const (
	// maxRounds bounds the rounds of prefixes, for keys that branch off one another at every few bytes.
	maxRounds = 32
	// maxCompared is the most entries that are faster to sort by comparing their keys.
	maxCompared = 4
)

// ByKey sorts entries by their keys' bytes, and overwrites their prefixes. Scratch is as long as entries.
func (s Sort) ByKey(entries, scratch []Entry) error { return s.byKey(entries, scratch, 0, 0) }

// byKey sorts keys that agree in their first depth bytes, by prefixes taken past all that they share.
func (s Sort) byKey(entries, scratch []Entry, depth, round int) error {
	if len(entries) <= maxCompared {
		s.insertByKey(entries, depth)
		return nil
	}
	if round == maxRounds {
		return s.stable(entries, func(a, b Entry) int { return bytes.Compare(s.Key(a.Ref)[depth:], s.Key(b.Ref)[depth:]) })
	}
	shared := s.Key(entries[0].Ref)[depth:]
	for i := 1; i < len(entries) && len(shared) > 0; i++ {
		if i%betweenChecks == 0 && s.Ctx.Err() != nil {
			return s.Ctx.Err()
		}
		shared = shared[:prefix.SharedLength(shared, s.Key(entries[i].Ref)[depth:])]
	}
	depth += len(shared)
	if err := s.takePrefixes(entries, depth); err != nil {
		return err
	}
	return s.byKeyPrefix(entries, scratch, depth, round)
}

// insertByKey is an insertion sort of a few entries, by their keys past depth bytes.
func (s Sort) insertByKey(entries []Entry, depth int) {
	var keys [maxCompared][]byte
	for i, e := range entries {
		key := s.Key(e.Ref)[depth:]
		for ; i > 0 && bytes.Compare(keys[i-1], key) > 0; i-- {
			entries[i], keys[i] = entries[i-1], keys[i-1]
		}
		entries[i], keys[i] = e, key
	}
}

// takePrefixes sets the entries' prefixes to those of their keys past depth bytes.
func (s Sort) takePrefixes(entries []Entry, depth int) error {
	for chunk := range slices.Chunk(entries, betweenChecks) {
		if err := s.Ctx.Err(); err != nil {
			return err
		}
		for i := range chunk {
			chunk[i].Prefix = keyPrefix(s.Key(chunk[i].Ref)[depth:])
		}
	}
	return nil
}

// byKeyPrefix sorts entries whose prefixes were taken at depth, and then those that tie by what follows.
func (s Sort) byKeyPrefix(entries, scratch []Entry, depth, round int) error {
	dropSharedBits(entries)
	if err := s.ByPrefix(entries, scratch); err != nil {
		return err
	}
	for start, end := 0, 0; start < len(entries); start = end {
		prefix := entries[start].Prefix
		for end = start + 1; end < len(entries) && entries[end].Prefix == prefix; {
			end++
		}
		if end-start > 1 && byte(prefix) > prefixBytes {
			if err := s.byKey(entries[start:end], scratch[start:end], depth+prefixBytes, round+1); err != nil {
				return err
			}
		}
	}
	return nil
}

// settle orders by their keys the first entries, which have one hash, and returns how many they are. Keys seldom collide.
func (s Sort) settle(entries []Entry) (n int, _ error) {
	first, collide := s.Key(entries[0].Ref), false
	for n = 1; n < len(entries) && entries[n].Prefix == entries[0].Prefix; n++ {
		collide = collide || !bytes.Equal(s.Key(entries[n].Ref), first)
	}
	if !collide {
		return n, nil
	}
	return n, s.stable(entries[:n], func(a, b Entry) int { return bytes.Compare(s.Key(a.Ref), s.Key(b.Ref)) })
}

// byComparison sorts entries by a comparison of their decoded keys.
func (s Sort) byComparison(entries []Entry, comparison merge.Comparison) error {
	keys := comparison.NewKeys(len(entries))
	for i, e := range entries {
		if err := s.Ctx.Err(); err != nil {
			return err
		}
		if err := keys.Set(i, s.Key(e.Ref)); err != nil {
			return err
		}
	}
	return s.stable(entries, func(a, b Entry) int { return keys.Compare(int(a.Prefix), int(b.Prefix)) })
}

// stable sorts by a comparison, which finds each entry's first place in its prefix.
func (s Sort) stable(entries []Entry, compare func(a, b Entry) int) (err error) {
	for i := range entries {
		entries[i].Prefix = uint64(i)
	}
	comparisons := 0
	slices.SortFunc(entries, func(a, b Entry) int {
		comparisons++
		if comparisons%64 == 0 {
			err = s.Ctx.Err()
		}
		if err != nil {
			return 0 // the sort then ends in linear time
		}
		if order := compare(a, b); order != 0 {
			return order
		}
		return cmp.Compare(a.Prefix, b.Prefix)
	})
	return err
}
