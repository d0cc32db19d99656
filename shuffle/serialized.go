package shuffle

import (
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/sorter/packed"
	"github.com/sortshuffle/sortshuffle/spill"
)

// serialized keeps encoded records in pages and sorts packed pointers to them. It never decodes one.
type serialized struct {
	t       *mapTask
	records *packed.Partitioned
}

func newSerialized(t *mapTask) *serialized {
	return &serialized{t, packed.NewPartitioned(t.env.Memory, t.partitions)}
}

func (s *serialized) add(bytes []byte, spans []record.Span) (int, error) {
	return s.records.Add(bytes, spans), nil
}

func (s *serialized) drain(w *spill.Writer) error { return s.records.Drain(s.t.env.Ctx, w.Write) }
