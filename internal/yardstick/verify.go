package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/maphash"
)

// A ledger tells whether the records that are read are those of the input, in any order.
type ledger struct {
	seed    maphash.Seed
	summed  bool // the values of equal keys may have been added up
	balance uint64
}

func newLedger(input []byte, summed bool) *ledger {
	l := &ledger{seed: maphash.MakeSeed(), summed: summed}
	for len(input) > 0 {
		var key, value []byte
		key, value, input = cut(input)
		l.balance += l.digest(key, value)
	}
	return l
}

// digest is linear in a summed value, so that combining keeps the total.
func (l *ledger) digest(key, value []byte) uint64 {
	if l.summed {
		return maphash.Bytes(l.seed, key) * binary.BigEndian.Uint64(value)
	}
	return (maphash.Bytes(l.seed, key) | 1) * maphash.Bytes(l.seed, value)
}

func (l *ledger) subtract(key, value []byte) { l.balance -= l.digest(key, value) }

func (l *ledger) check() error {
	if l.balance != 0 {
		return errors.New("the records read differ from those written")
	}
	return nil
}

// ascending checks that keys, which may be lent, arrive in byte order.
type ascending struct{ previous []byte }

func (a *ascending) check(key []byte) error {
	if bytes.Compare(a.previous, key) > 0 {
		return fmt.Errorf("key %x is out of order", key)
	}
	a.previous = append(a.previous[:0], key...)
	return nil
}
