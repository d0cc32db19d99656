package merge

import (
	"bytes"
	"io"

	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/prefix"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// Cursors merges cursors whose records are sorted. Equal keys come in the order of their cursors.
func Cursors(work *memory.Account, order Order, cursors []record.Cursor) record.Cursor {
	if len(cursors) == 1 {
		return cursors[0]
	}
	m := &merged{work: work, order: order, heads: make([]head, len(cursors)), out: record.NewBuilder(work)}
	m.tree.before = m.before
	for i, c := range cursors {
		m.heads[i].Cursor = c
	}
	if order.Comparison != nil {
		m.keys = order.Comparison.NewKeys(len(cursors))
	}
	return m
}

type merged struct {
	work   *memory.Account
	order  Order
	keys   Keys // nil unless the order has a Comparison
	heads  []head
	tree   loserTree
	taken  bool // the winner's record, so that its cursor must move on
	shared prefix.Shared
	out    record.Builder
	large  record.Batch
}

// A head is a cursor and its current record, whose span is nil at the end.
type head struct {
	record.Scanner
	span *record.Span
	// Under a Comparison, the weight of its longest key so far counts against the task.
	longest int
	weight  int64
}

func (m *merged) Next() (*record.Batch, error) {
	if len(m.heads) == 0 {
		return nil, io.EOF
	}
	if m.tree.losers == nil {
		if err := m.start(); err != nil {
			return nil, err
		}
	}
	m.out.Reset(record.BatchSize)
	for full := false; !full; {
		if m.taken {
			if err := m.advance(m.tree.winner.sequence); err != nil {
				return nil, err
			}
			m.tree.replay(m.prefixOf(m.tree.winner.sequence))
			m.taken = false
		}
		h := &m.heads[m.tree.winner.sequence]
		span := h.span
		if span == nil {
			break
		}
		large := span.Size() > record.BatchBytes
		if large && len(m.out.Spans) > 0 {
			break
		}
		m.taken = true
		if large { // it is lent as a batch of its own, and not copied
			m.large.Bytes, m.large.Spans = h.Bytes, append(m.large.Spans[:0], *span)
			return &m.large, nil
		}
		full = m.out.Copy(&h.Batch, span)
	}
	return m.out.Yield()
}

func (m *merged) start() error {
	for i := range m.heads {
		if err := m.advance(i); err != nil {
			return err
		}
	}
	m.tree.start(len(m.heads), m.prefixOf)
	return nil
}

func (m *merged) advance(i int) error {
	h := &m.heads[i]
	if h.Empty() {
		if err := h.Fill(); err != nil {
			h.span = nil
			m.charge(h, 0)
			return record.Ended(err)
		}
	}
	h.span = h.Take()
	key := h.Key(h.span)
	if m.keys != nil {
		if len(key) > h.longest {
			h.longest = len(key)
			m.charge(h, m.order.Comparison.Weight(key))
		}
		return m.keys.Set(i, key)
	}
	if !m.order.Hashed && !m.shared.Starts(key) {
		m.share(key)
	}
	return nil
}

func (m *merged) charge(h *head, weight int64) {
	if weight != h.weight {
		m.work.Charge(weight - h.weight)
		h.weight = weight
	}
}

func (m *merged) prefixOf(i int) uint64 {
	h := &m.heads[i]
	switch {
	case h.span == nil:
		return exhausted
	case m.keys != nil:
		return 0
	case m.order.Hashed:
		return Hash(h.Key(h.span))
	}
	return prefix.Of(h.Bytes[h.span.Start+m.shared.Len() : h.span.KeyEnd])
}

func (m *merged) before(i, j int) bool {
	a, b := &m.heads[i], &m.heads[j]
	if a.span == nil || b.span == nil {
		return a.span != nil
	}
	var order int
	if m.keys != nil {
		order = m.keys.Compare(i, j)
	} else {
		order = bytes.Compare(a.Key(a.span), b.Key(b.span))
	}
	return order < 0 || order == 0 && i < j
}

// share cuts what keys share down to what a new one has too, and takes the prefixes anew.
func (m *merged) share(key []byte) {
	m.shared.Narrow(key)
	for i, loser := range m.tree.losers {
		m.tree.losers[i].prefix = m.prefixOf(loser.sequence)
	}
}
