package merge

import (
	"math"
	"math/bits"
)

// exhausted is the prefix of a sequence that has ended. One that has not may have it too.
const exhausted = math.MaxUint64

// A loserTree finds the least of the current items of some sequences. Each inner node holds the sequence
// that lost there, so that replacing the winner's item takes one comparison for each level.
type loserTree struct {
	// before orders two sequences whose items have the same prefix.
	before func(i, j int) bool
	winner player
	losers []player
}

// A player is a sequence with a number that sorts as its item does, and so settles most comparisons without a look at that.
type player struct {
	prefix   uint64
	sequence int
}

// start plays all the matches between n sequences.
func (t *loserTree) start(n int, prefixOf func(sequence int) uint64) {
	t.losers = make([]player, n)
	t.winner = t.play(1, prefixOf)
}

// play fills in the losers at and below a node, and returns the winner there. Leaves follow the inner nodes.
func (t *loserTree) play(node int, prefixOf func(int) uint64) player {
	if leaf := node - len(t.losers); leaf >= 0 {
		return player{prefixOf(leaf), leaf}
	}
	won, lost := t.play(2*node, prefixOf), t.play(2*node+1, prefixOf)
	if lost.prefix < won.prefix || lost.prefix == won.prefix && t.before(lost.sequence, won.sequence) {
		won, lost = lost, won
	}
	t.losers[node] = lost
	return won
}

// replay finds the next winner, once the last has moved on to an item with that prefix.
func (t *loserTree) replay(prefix uint64) {
	losers, winner := t.losers, t.winner.sequence
	for node := (winner + len(losers)) >> 1; node > 0; node >>= 1 {
		rival := &losers[node]
		_, swap := bits.Sub64(rival.prefix, prefix, 0) // arithmetic, as no predictor can guess this branch
		if rival.prefix == prefix && t.before(rival.sequence, winner) {
			swap = 1
		}
		sequences, prefixes := int(-swap)&(rival.sequence^winner), -swap&(rival.prefix^prefix)
		rival.sequence, rival.prefix = rival.sequence^sequences, rival.prefix^prefixes
		winner, prefix = winner^sequences, prefix^prefixes
	}
	t.winner = player{prefix, winner}
}
