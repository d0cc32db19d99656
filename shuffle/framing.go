package shuffle

import (
	"fmt"
	"slices"

	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/spill"
)

// A recordBuffer is how one of the three writers holds records that are not combined.
type recordBuffer interface {
	// add takes framed records while the task has room, and returns how many.
	add(bytes []byte, spans []record.Span) (int, error)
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
	t, spans := f.t, b.spans[:b.count]
	if err := f.frame(b.bytes, spans); err != nil {
		return err
	}
	if t.export == nil {
		tally(&t.totals, b.bytes, spans)
	}
	for {
		n, err := f.add(b.bytes, spans)
		t.buffered += int64(n)
		switch spans = spans[n:]; {
		case err != nil || len(spans) == 0:
			return err
		case t.buffered > 0:
			err = t.spill(false)
		default: // the record is larger than the task's share, and spills alone
			alone := spans[0]
			spans = spans[1:]
			err = t.spillWith(false, func(w *spill.Writer) error {
				if err := f.drain(w); err != nil { // it may hold memory, though no record
					return err
				}
				return t.put(w.Sealer, alone.Partition, alone.In(b.bytes))
			})
		}
		if err != nil {
			return err
		}
	}
}

// frame gives each record its partition and its header.
func (f *framing) frame(bytes []byte, spans []record.Span) error {
	t, layout := f.t, f.t.env.Format.Layout
	for i := range spans {
		if span := &spans[i]; span.Partition == byEncoding {
			if span.Partition = t.keys.partition(span.Key(bytes)); uint(span.Partition) >= uint(t.partitions) {
				return t.outOfRange(span.Partition)
			}
		}
	}
	if layout == record.Sized && slices.ContainsFunc(spans, func(s record.Span) bool { return s.End > s.KeyEnd }) {
		return fmt.Errorf("format %s stores keys alone, and a record has a value", t.shuffle.schema.Compression)
	}
	layout.Frame(bytes, spans)
	return nil
}
