package shuffle

import (
	"fmt"

	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/spill"
)

// A recordBuffer is how one of the three writers holds records that are not combined.
type recordBuffer interface {
	// add takes framed records while the task has room, and returns how many.
	add(bytes []byte, items []item) (int, error)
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

func (f *framing) take(b *batch) error {
	t, items := f.t, b.items[:b.count]
	if err := f.frame(b.bytes, items); err != nil {
		return err
	}
	if t.export == nil {
		tallyAll(&t.totals, b.bytes, items)
	}
	for {
		n, err := f.add(b.bytes, items)
		t.buffered += int64(n)
		switch items = items[n:]; {
		case err != nil || len(items) == 0:
			return err
		case t.buffered > 0:
			err = t.spill(false)
		default: // the record is larger than the task's share, and spills alone
			alone := items[0]
			items = items[1:]
			err = t.spillWith(false, func(w *spill.Writer) error {
				if err := f.drain(w); err != nil { // it may hold memory, though no record
					return err
				}
				return t.put(w.Sealer, alone.partition, alone.record(b.bytes))
			})
		}
		if err != nil {
			return err
		}
	}
}

// frame gives each record its partition and its header.
func (f *framing) frame(bytes []byte, items []item) error {
	t, layout := f.t, f.t.env.Format.Layout
	for i := range items {
		it := &items[i]
		if it.partition == byEncoding {
			if it.partition = t.keys.partition(bytes[it.key:it.keyEnd]); uint(it.partition) >= uint(t.partitions) {
				return t.outOfRange(it.partition)
			}
		}
		keyLen, valueLen := it.keyEnd-it.key, it.end-it.keyEnd
		switch {
		case layout == record.Pair && record.IsShort(keyLen, valueLen):
			it.key--
			bytes[it.key] = record.ShortHeader(keyLen, valueLen)
		case layout == record.Sized && valueLen > 0:
			return fmt.Errorf("format %s stores keys alone, and a record has a value", t.shuffle.schema.Compression)
		default:
			it.key = it.end - len(layout.Frame(bytes[it.key-record.MaxHeader:it.end], keyLen))
		}
	}
	return nil
}
