package main

import (
	"encoding/binary"
	"iter"
	"math/rand/v2"
)

const (
	keySize    = 10
	recordSize = 100
)

// A dataset is a number of random records, shared evenly among map tasks. It is the same in every run.
type dataset struct {
	records int64
	maps    int
}

// generate lends one map task's keys and values.
func (d dataset) generate(mapID int) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		random := rand.NewPCG(uint64(mapID), 0)
		var record [recordSize + 4]byte // a whole number of words
		for i := int64(mapID); i < d.records; i += int64(d.maps) {
			for at := 0; at < recordSize; at += 8 {
				binary.LittleEndian.PutUint64(record[at:], random.Uint64())
			}
			if !yield(record[:keySize], record[keySize:recordSize]) {
				return
			}
		}
	}
}
