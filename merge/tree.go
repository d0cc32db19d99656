package merge

import (
	"bytes"
	"io"
	"math"
	"math/bits"

	"github.com/sortshuffle/sortshuffle/internal/record"
)

// An Order compares keys other than by their bytes. A nil Order is byte order.
type Order interface {
	// NewKeys returns room for n keys.
	NewKeys(n int) Keys
	// Weight returns about how much memory Keys take for a key of n bytes.
	Weight(n int) int64
}

// Keys hold keys in numbered slots, so that each is decoded once and not at every comparison.
type Keys interface {
	// Set may keep encoded, until the slot is set again.
	Set(slot int, encoded []byte) error
	Compare(a, b int) int
}

// A Tree is a cursor that merges sorted cursors. Equal keys come in the order of their cursors.
//
// It is a tree of losers: each inner node holds the cursor that lost there, so that
// replacing the winner takes one comparison for each level.
type Tree struct {
	order   Order
	keys    Keys
	heads   []head
	losers  []loser
	winner  int
	started bool
	shared  []byte // what all keys so far start with, and so prefixes skip

	sharedSpace [256]byte
}

// A loser repeats its head's prefix, so that a replay's loads do not wait for one another.
type loser struct {
	prefix uint64
	head   int
}

// A head is a cursor and its current record.
type head struct {
	prefix     uint64 // of key past shared, which settles most comparisons; the highest once done
	key, value []byte
	done       bool
	cursor     record.Cursor
}

// NewTree returns an empty tree.
func NewTree(order Order) *Tree { return &Tree{order: order} }

// Merge starts the tree again, on other cursors, and returns the merged cursor.
func (t *Tree) Merge(cursors []record.Cursor) record.Cursor {
	if len(cursors) == 1 {
		return cursors[0]
	}
	t.heads, t.losers, t.started = t.heads[:0], t.losers[:0], false
	for _, c := range cursors {
		t.heads, t.losers = append(t.heads, head{cursor: c}), append(t.losers, loser{})
	}
	if t.order != nil {
		t.keys = t.order.NewKeys(len(cursors))
	}
	return t
}

// Next implements record.Cursor.
func (t *Tree) Next() (key, value []byte, err error) {
	if !t.started {
		err = t.start()
	} else if err = t.advance(t.winner); err == nil {
		t.replay()
	}
	if err != nil {
		return nil, nil, err
	}
	h := &t.heads[t.winner]
	if h.done {
		return nil, nil, io.EOF
	}
	return h.key, h.value, nil
}

func (t *Tree) start() error {
	if len(t.heads) == 0 {
		return io.EOF
	}
	t.shared = nil
	for i := range t.heads {
		if err := t.advance(i); err != nil {
			return err
		}
	}
	t.started, t.winner = true, t.play(1)
	return nil
}

// play fills in the losers at and below a node, and returns the winner there. Leaves follow the inner nodes.
func (t *Tree) play(node int) int {
	if node >= len(t.heads) {
		return node - len(t.heads)
	}
	won, lost := t.play(2*node), t.play(2*node+1)
	if t.before(lost, won) {
		won, lost = lost, won
	}
	t.losers[node] = loser{t.heads[lost].prefix, lost}
	return won
}

func (t *Tree) replay() {
	losers, winner, prefix := t.losers, t.winner, t.heads[t.winner].prefix
	for node := (winner + len(losers)) >> 1; node > 0; node >>= 1 {
		rival := &losers[node]
		_, swap := bits.Sub64(rival.prefix, prefix, 0) // arithmetic, as no predictor can guess this branch
		if rival.prefix == prefix && t.before(rival.head, winner) {
			swap = 1
		}
		heads, prefixes := int(-swap)&(rival.head^winner), -swap&(rival.prefix^prefix)
		rival.head, rival.prefix = rival.head^heads, rival.prefix^prefixes
		winner, prefix = winner^heads, prefix^prefixes
	}
	t.winner = winner
}

func (t *Tree) before(i, j int) bool {
	a, b := &t.heads[i], &t.heads[j]
	if a.done || b.done {
		return !a.done
	}
	var order int
	if t.keys != nil {
		order = t.keys.Compare(i, j)
	} else {
		order = bytes.Compare(a.key, b.key)
	}
	return order < 0 || order == 0 && i < j
}

func (t *Tree) advance(i int) (err error) {
	h := &t.heads[i]
	if h.key, h.value, err = h.cursor.Next(); err != nil {
		h.prefix, h.done = math.MaxUint64, true
		return record.Ended(err)
	}
	if t.keys != nil {
		return t.keys.Set(i, h.key)
	}
	if n := len(t.shared); t.shared == nil || n > 0 && !bytes.HasPrefix(h.key, t.shared) {
		t.share(h.key)
	}
	h.prefix = record.Prefix(h.key[len(t.shared):])
	return nil
}

// share cuts what keys share down to what a new one has too, and takes the prefixes anew.
func (t *Tree) share(key []byte) {
	if t.shared == nil {
		t.shared = t.sharedSpace[:copy(t.sharedSpace[:], key)]
	}
	t.shared = t.shared[:record.SharedLength(t.shared, key)]
	for i := range t.heads {
		if h := &t.heads[i]; !h.done && len(h.key) >= len(t.shared) {
			h.prefix = record.Prefix(h.key[len(t.shared):])
		}
	}
	for i, l := range t.losers {
		t.losers[i].prefix = t.heads[l.head].prefix
	}
}
