package shuffle

import (
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/spill"
)

// A recordBuffer is how one of the three writers holds records that are not combined.
type recordBuffer interface {
	// add takes a framed record, or reports false if the task has no room for it.
	add(partition int, record []byte) (bool, error)
	drain(w *spill.Writer) error
}

// framing is the buffer that frames a batch's records for a recordBuffer.
type framing struct {
	recordBuffer
	t *mapTask
}

func newFraming(t *mapTask) *framing {
	switch t.shuffle.kind {
	case Bypass:
		return &framing{newBypass(t), t}
	case Serialized:
		return &framing{newSerialized(t), t}
	}
	return &framing{newBase(t), t}
}

func (f *framing) take(b *batch) (err error) {
	t, layout := f.t, f.t.Format.Layout
	var framed [batchSize][]byte
	for i := range b.items[:b.count] {
		item := &b.items[i]
		if item.partition, err = t.partition(item.partition, b.key(i)); err != nil {
			return err
		}
		if layout == record.Sized && item.end > item.keyEnd {
			return fmt.Errorf("format %s stores keys alone, and a record has a value", t.shuffle.schema.Compression)
		}
		framed[i] = layout.Frame(b.bytes[item.key-record.MaxHeader:item.end], item.keyEnd-item.key)
	}
	for i, record := range framed[:b.count] {
		partition := b.items[i].partition
		if t.export == nil {
			t.tally(partition, len(record), xxh3.Hash(record))
		}
		added, err := f.add(partition, record)
		if added {
			t.buffered++
		} else if err == nil {
			err = f.addAfterSpill(partition, record)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *framing) addAfterSpill(partition int, record []byte) error {
	t := f.t
	if err := t.spill(false); err != nil {
		return err
	}
	added, err := f.add(partition, record)
	if added {
		t.buffered++
	}
	if added || err != nil {
		return err
	}
	// The record is larger than the task's share, and spills alone.
	return t.spillWith(false, func(w *spill.Writer) error { return t.put(w.Sealer, partition, record) })
}
